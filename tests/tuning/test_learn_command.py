import json
from contextlib import closing
from datetime import datetime

import pytest
from click.testing import CliRunner

from edge_summarizer.cli import cli
from edge_summarizer.errors import UserError
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit, write_video
from edge_summarizer.training import finetune
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.history_file import connect


def command(*arguments):
    return (
        CliRunner()
        .invoke(cli, [*map(str, arguments), "--backbone", "resnet18"], catch_exceptions=False)
        .stdout
    )


def recording(path, visits):
    return write_video(Scene(Script(visits[-1].end + 1, visits)), path, 320, 180, fps=5)


def test_a_camera_learns_from_a_recording_and_summarize_uses_that_without_changing_it(
    tmp_path, model_config, monkeypatch
):
    monkeypatch.setattr(finetune, "ROUNDS", 2)
    monkeypatch.setattr(finetune, "VISITS_PER_ROUND", 200)
    state = tmp_path / "state"
    cars = recording(
        tmp_path / "cars.mp4",
        [ScriptedVisit("car", 2 + 4 * number, 2.5, look=number) for number in range(40)],
    )
    assert "Routine here: vehicles" in command("learn", cars, "--state", state)

    before = {path: path.read_bytes() for path in state.rglob("*") if path.is_file()}
    later = recording(
        tmp_path / "later.mp4", [ScriptedVisit("car", 2, 2.5), ScriptedVisit("person", 7, 8, leftward=True)]
    )
    printed = command("summarize", later, "--out", tmp_path / "out", "--state", state, "--json")
    _, *headers = map(json.loads, printed.splitlines())
    car, walker = (
        max(each["score"] for each in headers if (each["media_time"] > 6) == is_later)
        for is_later in (False, True)
    )
    assert {each["policy"] for each in headers} == {LearningFolder(state).run_log().entries[-1].version}
    assert walker > max(0.6, car + 0.2)
    assert {path: path.read_bytes() for path in state.rglob("*") if path.is_file()} == before


def test_too_little_to_learn_from_is_said_plainly(tmp_path, model_config, passing_car):
    with pytest.raises(UserError, match="too few to learn from"):
        command("learn", passing_car[0], "--state", tmp_path)


def test_start_gives_an_undated_file_its_time_of_day(tmp_path, model_config, passing_car):
    start = datetime.fromisoformat("2024-05-21 03:10+02:00")
    with pytest.raises(UserError, match="too few to learn from"):
        command("learn", passing_car[0], "--state", tmp_path, "--start", start)
    with closing(connect(LearningFolder(tmp_path).visits_file)) as db:
        [(first,)] = db.execute("SELECT first FROM memories")
        [(hours_watched,)] = db.execute("SELECT count(*) FROM hours")
    assert 2 < first - start.timestamp() < 5
    assert hours_watched == 1
