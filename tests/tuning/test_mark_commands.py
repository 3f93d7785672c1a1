"""`mark` and `similar`, on stored keyframes."""

import json
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest
from click.testing import CliRunner

from edge_summarizer.cli import cli
from edge_summarizer.errors import UserError
from edge_summarizer.models.loading import load_encoder
from edge_summarizer.store.damage import damage_count
from edge_summarizer.store.state import StateRecorder
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.mark_file import feature_kind_of, marks_in_effect
from tests.support.keyframes import fill_folder, make_config, make_embedding, make_keyframe
from tests.tuning.test_idle_tuning import WALKERS_AND_A_FLAG, Camera

KIND = feature_kind_of("resnet")


def command(*arguments):
    return CliRunner().invoke(cli, [*map(str, arguments)], catch_exceptions=False).stdout


def keyframe(subject, kinds=("other",), unlike=0.0, feature_kind=KIND):
    embedding = make_embedding(0) + unlike * make_embedding(100 + subject)
    time = datetime.now(UTC) - timedelta(minutes=60 - subject)
    return make_keyframe(subject, None, embedding, kinds, subject, feature_kind=feature_kind, time=time)


@pytest.fixture
def state(tmp_path):
    with closing(StateRecorder(make_config(tmp_path / "state"))) as recorder:
        for each in (keyframe(1), keyframe(2, ["person"]), keyframe(3, ["vehicle", "other"])):
            recorder.record(each, 0)
    return tmp_path / "state"


def test_marks_are_listed_replaced_and_taken_back(state):
    for arguments in (["1", "--wrong"], ["3", "--matters"], ["1", "--kind", "animal"]):
        command("mark", state, "--subject", *arguments)
    matters, renamed = command("mark", state).splitlines()
    assert matters.startswith("subject 3 (vehicle") and renamed.endswith("is of the kind animal")
    command("mark", state, "--subject", 1, "--undo")
    assert command("mark", state, "--list").splitlines() == [matters]


def test_a_running_camera_follows_a_mark_and_learns_again_and_forget_erases_it(state):
    with closing(Camera(state)) as camera:
        camera.see(WALKERS_AND_A_FLAG[:5], now=1)
        camera.tuning._history.mark_used()
        command("mark", state, "--subject", 1, "--wrong")
        camera.tick(2)
        assert camera.summarizer.watcher.visit_filter.routine.marks and camera.tuning._history.new_visits == 5
    with closing(Camera(state)) as restarted:
        assert restarted.summarizer.watcher.visit_filter.routine.marks
        command("forget", state, "--subject", 1, "--yes")
        restarted.tick(1)
        assert not restarted.summarizer.watcher.visit_filter.routine.marks
    assert keyframe(1).header.feature not in LearningFolder(state).marks_file.read_text()


def test_a_mark_counts_only_under_its_own_backbone(state, model_config):
    command("mark", state, "--subject", 1, "--wrong")
    assert marks_in_effect(LearningFolder(state), "resnet") and not marks_in_effect(
        LearningFolder(state), "new"
    )
    encoder = load_encoder(model_config)
    assert feature_kind_of(encoder.identity) == encoder.feature_kind


def test_a_damaged_file_of_marks_is_counted_and_has_no_effect(state):
    command("mark", state, "--subject", 1, "--wrong")
    LearningFolder(state).marks_file.write_text("{")
    assert not marks_in_effect(LearningFolder(state), "resnet") and damage_count(state) == 1


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("--subject 2 --wrong", "sure that subject 2 is a person"),
        ("--subject 2 --kind animal", "sure that subject 2 is a person"),
        ("--subject 4 --wrong", "another leads"),
        ("--subject 9 --wrong", "no picture of a subject 9"),
        ("--subject 1 --wrong --matters", "one of"),
        ("--wrong", "Give --subject"),
        ("--subject 1 --undo", "has no mark"),
    ],
)
def test_a_mark_that_cannot_be_made_says_why(state, arguments, words):
    with pytest.raises(UserError, match=words):
        command("mark", state, *arguments.split())


def test_a_subscribers_copies_take_no_mark(tmp_path):
    fill_folder(tmp_path, [keyframe(1)])
    with pytest.raises(UserError, match="holds copies"):
        command("mark", tmp_path, "--subject", 1, "--wrong")


def test_similar_lists_each_other_visit_once_best_first_and_never_another_kind_of_feature(tmp_path):
    gate = [keyframe(1), keyframe(1), keyframe(2, unlike=3), keyframe(3, unlike=1), keyframe(3, unlike=2)]
    fill_folder(tmp_path / "a", [*gate, keyframe(4, feature_kind="other"), keyframe(5, feature_kind="")])
    fill_folder(tmp_path / "b", [keyframe(1, unlike=0.3)], camera="yard")
    folders = tmp_path / "a", tmp_path / "b", tmp_path / "a"
    with pytest.raises(UserError, match=r"'gate' at 20.*'yard' at 20.*Add --camera"):
        command("similar", *folders, "--subject", 1)
    printed = command("similar", *folders, "--subject", 1, "--camera", "gate", "--json")
    found = [json.loads(line) for line in printed.splitlines()]
    assert [(each["camera"], each["subject"]) for each in found] == [("yard", 1), ("gate", 3), ("gate", 2)]
    assert found[1]["likeness"] == pytest.approx(0.71, abs=0.1)
    assert "subject 1" in command("similar", *folders, "--subject", 3, "--count", 1)
    with pytest.raises(UserError, match="earlier release"):
        command("similar", *folders, "--subject", 5)
