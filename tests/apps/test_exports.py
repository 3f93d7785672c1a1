"""`summarize` and `learn` over a recorder's folder."""

import json
import shutil
from contextlib import closing
from datetime import datetime

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from edge_summarizer.apps.learn import learn
from edge_summarizer.apps.progress import Finished
from edge_summarizer.cli import cli
from edge_summarizer.config.loading import load_settings
from edge_summarizer.errors import UserError
from edge_summarizer.pipeline import Pipeline
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.store.index import read_index
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.history_file import connect
from edge_summarizer.video.files import read_samples
from tests.support.clips import write_clip

CLOCKS = ("173000", "173004", "173008", "173012", "180000", "180004")


@pytest.fixture(scope="module")
def exports(tmp_path_factory, passing_car):
    """Four files that follow on and two more after a break. A car passes across every second cut."""
    folder = tmp_path_factory.mktemp("exports")
    pictures = [frame.rgb(320, 180) for frame in read_samples(passing_car[0])]
    for place, clock in enumerate(CLOCKS):
        half = pictures[20:] if place % 2 else pictures[:20]
        write_clip(folder / f"ch01_20240521{clock}.mp4", half, fps=5)
    (folder / "player.exe").write_bytes(b"MZ" + bytes(100))
    return folder


@pytest.fixture(scope="module")
def whole(tmp_path_factory, exports, model_config):
    out = tmp_path_factory.mktemp("whole")
    summarize(exports, out=out, flags=["--plot"])
    return out


def summarize(*videos, out, flags=()):
    arguments = ["summarize", *videos, "--out", out, "--backbone", "resnet18", "--json", *flags]
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    return [json.loads(line) for line in result.stdout.splitlines()]


def pictures(folder):
    with read_catalog(folder) as catalog:
        return catalog.pictures(catalog.ids_of_series(None))


def story(folder):
    with read_index(folder) as index:
        [visits] = index.execute("SELECT count(*) FROM visits").fetchone()
    return [(each.header.camera, each.header.time, each.header.reason) for each in pictures(folder)], visits


def test_a_folder_is_one_timeline_with_an_opening_view_only_after_a_break(whole):
    found = pictures(whole)
    assert {each.header.camera for each in found} == {"ch01"}
    assert [each.moment for each in found if each.header.reason == "scene"] == ["17:30:00", "18:00:00"]
    assert [each.header.time for each in found] == sorted(each.header.time for each in found)
    before, after = (
        {subject.id for each in found if each.local_time.hour == hour for subject in each.header.subjects}
        for hour in (17, 18)
    )
    assert before and after and not before & after
    assert (found[0].header.file, found[0].header.dated_by) == ("ch01_20240521173000.mp4", "name")
    assert (whole / "contact-sheet.jpg").exists() and (whole / "plot.png").exists()


def test_files_that_were_summarized_add_nothing_even_as_copies(tmp_path, exports, whole):
    out = shutil.copytree(whole, tmp_path / "out")
    assert summarize(exports, shutil.copytree(exports, tmp_path / "again"), out=out) == []
    assert story(out) == story(whole)


@pytest.mark.parametrize(("seconds", "pushes_left"), [(13, 120), (1801, 40)])
def test_an_interrupted_run_resumes(tmp_path, exports, whole, monkeypatch, seconds, pushes_left):
    push, pushed, limit = Pipeline.push, [], [seconds]

    def until_interrupted(pipeline, frame):
        if limit and frame.time >= limit[0]:
            raise KeyboardInterrupt
        pushed.append(frame.time)
        return push(pipeline, frame)

    monkeypatch.setattr(Pipeline, "push", until_interrupted)
    assert 0 < len(summarize(exports, out=tmp_path)) < len(pictures(whole))
    limit.clear()
    pushed.clear()
    summarize(exports, out=tmp_path)
    assert story(tmp_path) == story(whole)
    assert len(pushed) == pushes_left


def test_a_loop_over_files_with_one_camera_opens_the_view_once(tmp_path, exports, model_config):
    first, second, *_ = sorted(exports.iterdir())
    runs = [summarize(each, out=tmp_path, flags=["--camera", "gate"]) for each in (first, second, second)]
    assert [header["reason"] for run in runs for header in run].count("scene") == 1
    assert runs[2] == []


def test_start_overrides_the_name_and_only_a_known_time_is_shown(tmp_path, exports, model_config):
    first = min(exports.iterdir())
    summarize(first, out=tmp_path / "a", flags=["--start", "2025-01-02 03:04", "--camera", "gate"])
    opening = pictures(tmp_path / "a")[0]
    assert opening.local_time == datetime.fromisoformat("2025-01-02 03:04").astimezone()
    assert (opening.header.camera, opening.moment) == ("gate", "03:04:00")
    summarize(shutil.copy(first, tmp_path / "clip.mp4"), out=tmp_path / "b")
    assert pictures(tmp_path / "b")[0].moment == "0:00:00.0"


def test_a_file_given_twice_teaches_nothing_twice(tmp_path, exports, model_config, monkeypatch):
    def stop(*_):
        raise UserError("watched")

    monkeypatch.setattr("edge_summarizer.training.finetune.tune", stop)
    config = load_settings(None).model_copy(update={"model": model_config})

    def remembered(videos):
        with pytest.raises(UserError, match="watched"):
            learn(config, videos, tmp_path)
        with closing(connect(LearningFolder(tmp_path).visits_file)) as db:
            return db.execute("SELECT first FROM memories").fetchall()

    last_two = sorted(exports.glob("*.mp4"))[-2:]
    [(first,)] = once = remembered(last_two * 2)
    assert 2 < first - datetime.fromisoformat("2024-05-21 18:00").timestamp() < 5
    assert remembered(last_two) == once


def test_a_finished_file_has_its_whole_timeline_even_if_the_run_is_killed(
    tmp_path, exports, model_config, monkeypatch
):
    add, saved = Finished.add, []

    def add_and_look(finished, recording):
        add(finished, recording)
        with read_index(tmp_path) as index:
            saved.append(
                index.execute("SELECT max(end) FROM spans").fetchone()[0] - recording.end.timestamp()
            )

    monkeypatch.setattr(Finished, "add", add_and_look)
    summarize(exports, out=tmp_path)
    assert len(saved) == len(CLOCKS) and min(saved) > -0.3


def test_what_passes_behind_a_hidden_area_is_neither_found_nor_shown(tmp_path, exports, model_config):
    (tmp_path / "hide.yaml").write_text("picture: {hide: [[[0, 0.3], [1, 0.3], [1, 1], [0, 1]]]}")
    headers = summarize(exports, out=tmp_path / "out", flags=["--config", tmp_path / "hide.yaml"])
    assert [each["reason"] for each in headers] == ["scene", "scene"]
    for each in pictures(tmp_path / "out"):
        with Image.open(each.path) as picture:
            grey = np.asarray(picture.convert("L"))
        assert grey[64:].max() < 8 < grey[:48].mean()
