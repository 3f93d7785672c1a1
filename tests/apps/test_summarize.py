import json
import re
from dataclasses import replace
from datetime import datetime

import pytest
from click.testing import CliRunner
from PIL import Image

from edge_summarizer.cli import cli
from edge_summarizer.errors import UserError
from edge_summarizer.samples import Box, Subject
from edge_summarizer.store.index import read_index
from edge_summarizer.summarizer import Summarizer
from tests.support.clips import sliding_block, write_clip
from tests.support.daemons import run_command


def summarize(*arguments):
    return CliRunner().invoke(cli, ["summarize", *map(str, arguments)], catch_exceptions=False)


def test_keyframes_sheet_and_plot(tmp_path, passing_car, model_config):
    clip, event = passing_car
    arguments = [clip, "--out", tmp_path, "--backbone", "resnet18", "--json", "--plot"]
    result = summarize(*arguments)
    opening, *rest = headers = [json.loads(line) for line in result.stdout.splitlines()]
    assert (opening["reason"], opening["sequence"], opening["camera"]) == ("scene", 1, "yard")
    assert rest
    assert all(event.visible_start <= header["media_time"] <= event.visible_end for header in rest)
    assert "100%" in result.stderr
    assert len(list(tmp_path.glob("pictures/**/*.jpg"))) == len(headers)
    for name in ("contact-sheet.jpg", "plot.png"):
        assert len(Image.open(tmp_path / name).convert("L").getcolors()) > 20

    before = {path: path.read_bytes() for path in tmp_path.rglob("*") if path.suffix in (".jpg", ".png")}
    again = [json.loads(line) for line in summarize(*arguments).stdout.splitlines()]
    assert [header["media_time"] for header in again] == [header["media_time"] for header in headers]
    assert {path: path.read_bytes() for path in before} == before


def test_a_visit_is_kept_with_its_times_and_the_zones_that_it_entered(tmp_path, passing_car, model_config):
    clip, event = passing_car
    zones = "{all: [[0,0], [1,0], [1,1], [0,1]], sky: [[0,0], [1,0], [1,0.01]]}"
    (config := tmp_path / "settings.yaml").write_text(
        f"model: {{backbone: resnet18}}\nselect: {{zones: {zones}}}"
    )
    opening, picture, *_ = map(
        json.loads, summarize(clip, "--out", tmp_path, "--config", config, "--json").stdout.splitlines()
    )
    with read_index(tmp_path) as index:
        (visit,) = index.execute("SELECT * FROM visits")
    began = datetime.fromisoformat(opening["time"]).timestamp()
    assert (visit["id"], visit["zones"]) == (picture["subjects"][0]["id"], '["all"]')
    assert (visit["arrived"] - began, visit["left"] - began) == pytest.approx(
        (event.start, event.end), abs=0.7
    )


def test_a_config_without_a_camera_sets_pictures_and_ignored_areas(tmp_path, passing_car, model_config):
    config = tmp_path / "settings.yaml"
    config.write_text(
        "model: {backbone: resnet18}\npicture: {max_side: 320}\n"
        "select: {ignore: [[[0,0], [1,0], [1,1], [0,1]]]}\n"
    )
    result = summarize(passing_car[0], "--out", tmp_path / "out", "--config", config, "--json")
    [header] = map(json.loads, result.stdout.splitlines())
    [picture] = tmp_path.glob("out/pictures/**/*.jpg")
    assert Image.open(picture).size == (header["width"], header["height"]) == (320, 180)


def test_a_missing_file_gives_one_line_and_leaves_nothing(tmp_path):
    result = run_command("summarize", tmp_path / "absent.mp4", "--out", tmp_path / "out")
    assert result.returncode == 1
    assert result.stderr == f"Error: Cannot read {tmp_path}/absent.mp4: No such file or directory\n"
    assert not (tmp_path / "out").exists()


def test_a_url_is_refused_and_not_repeated(tmp_path):
    with pytest.raises(UserError, match="takes a file") as error:
        summarize("rtsp://admin:hunter2@127.0.0.1:1/", "--out", tmp_path)
    assert "hunter2" not in str(error.value)


def test_a_recording_that_was_cut_short_is_summarized_with_a_warning(tmp_path, model_config, caplog):
    clip = write_clip(tmp_path / "clip.mkv", sliding_block(10))
    clip.write_bytes(clip.read_bytes()[: clip.stat().st_size // 2])
    assert summarize(clip, "--out", tmp_path / "out", "--backbone", "resnet18").exit_code == 0
    assert "in a file that claims 10 s" in caplog.text
    assert (tmp_path / "out/contact-sheet.jpg").exists()


def test_subjects_and_a_blind_view_reach_the_output(tmp_path, model_config, monkeypatch):
    subject, push = Subject(1, "animal", 0.8, Box(0.1, 0.2, 0.3, 0.4), ("gate",)), Summarizer.push

    def with_subject(summarizer, sample, lag_seconds):
        results = push(summarizer, sample)
        picks = [replace(pick, subjects=(subject,)) for pick in results.picks]
        return replace(results, picks=picks, is_blind=sample.time >= 6)

    monkeypatch.setattr(Summarizer, "push", with_subject)
    clip = write_clip(tmp_path / "clip.mp4", sliding_block(8, moving=False))
    result = summarize(clip, "--out", tmp_path / "out", "--backbone", "resnet18", "--json")
    listed = {"id": 1, "kind": "animal", "confidence": 0.8, "box": [0.1, 0.2, 0.3, 0.4], "zones": ["gate"]}
    assert json.loads(result.stdout)["subjects"] == [listed | {"inside": [], "crossed": []}]
    with read_index(tmp_path / "out") as index:
        assert [blind for (blind,) in index.execute("SELECT blind FROM spans")] == [0, 1]


def test_explain_says_what_each_track_was_taken_for_and_why_it_was_sent(tmp_path, passing_car, model_config):
    result = run_command(
        "summarize", passing_car[0], "--out", tmp_path, "--backbone", "resnet18", "--explain"
    )
    assert re.search(r"Track \d+ at .* is subject 1 \(\w+ [\d.]+\): \w+", result.stderr)
    assert re.search(r"Subject 1 is sent, worth [\d.]+: first picture", result.stderr)
