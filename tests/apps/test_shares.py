"""Many files on several processes."""

import logging
import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

import psutil
import pytest

from edge_summarizer.apps.crew import Crew
from edge_summarizer.apps.shares import Share, divide, joined, until_handover
from edge_summarizer.apps.watching import Picked, Place, Report
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import SubjectMessage
from edge_summarizer.samples import Box, Subject
from edge_summarizer.store.index import read_index
from edge_summarizer.video.files import read_samples
from edge_summarizer.video.listing import VideoFile
from edge_summarizer.video.names import read_name
from edge_summarizer.video.recordings import Recording
from tests.apps.test_exports import pictures, story, summarize
from tests.support.clips import write_clip
from tests.support.keyframes import make_keyframe

START = datetime(2024, 5, 21, 17, tzinfo=UTC)


def at(seconds):
    return START + timedelta(seconds=seconds)


def recordings(count, seconds, every):
    paths = (Path(f"{number}.mp4") for number in range(count))
    return [
        Recording(VideoFile(path, read_name(path), path.name, seconds, None), at(number * every), "name")
        for number, path in enumerate(paths)
    ]


def report(second, began=0, **changes):
    """Of files that last 100 s, by a share that began at `began`."""
    quiet = Report(Place(*divmod(second, 100)), second - began, at(second), 0, False, [], [], 0, True)
    return quiet._replace(**changes)


@pytest.mark.parametrize(
    ("files", "workers", "expected"),
    [
        pytest.param((3, 60, 300), 2, [(0, 1, 1), (1, 2, 2), (2, 3, 3)], id="apart"),
        pytest.param((4, 10, 300), 2, [(0, 2, 2), (2, 4, 4)], id="short and apart"),
        pytest.param((10, 60, 60), 2, [(0, 5, 8), (5, 10, 10)], id="following on"),
        pytest.param((3, 3600, 3595), 2, [(0, 1, 2), (1, 2, 3), (2, 3, 3)], id="long and overlapping"),
        pytest.param((15, 10, 10), 8, [(0, 15, 15)], id="too short to learn twice"),
    ],
)
def test_shares_cover_every_file_and_overlap_only_within_a_scene(files, workers, expected):
    shares = divide(recordings(*files), workers)
    assert [(it.first_file, it.next_file, it.first_file + len(it.recordings)) for it in shares] == expected


@pytest.mark.parametrize(("busy", "last"), [(range(0), 160), (range(150, 171), 180), (range(300), 220)])
def test_a_share_reads_on_until_the_next_knows_the_scene_and_nobody_is_there(busy, last):
    reports = (report(second, is_empty=second not in busy) for second in range(300))
    assert list(until_handover(reports, Share([], 0, 1, 120)))[-1].time == last


def test_at_a_busy_cut_nothing_is_told_twice_and_nothing_is_lost():
    def left(arrived, second):
        subject = Subject(1, "person", 0.9, Box(0, 0, 1, 1), ())
        return SubjectMessage.of_passage("left", subject, "gate", at(second), second - arrived)

    def picked(second, began):
        return Picked(make_keyframe(time=at(second)), 1, second - began)

    earlier = [*map(report, range(201)), report(200, news=[picked(198, 0), left(190, 200)], is_end=True)]
    later = {second: report(second, 100) for second in range(100, 300)}
    later[100] = report(100, 100, news=[picked(100, 100)])
    later[203] = report(203, 100, news=[picked(198, 100), picked(199, 100), left(190, 202), left(199, 202)])
    found = list(joined([earlier, later.values()]))
    assert [each.time for each in found if not each.is_end] == list(range(300))
    news = [item for each in found for item in each.news]
    assert [each.time for each in news if isinstance(each, Picked)] == [198, 199]
    assert [each.arrived for each in news if isinstance(each, SubjectMessage)] == [at(190), at(199)]


@pytest.fixture(scope="module")
def exports(tmp_path_factory, passing_car):
    """Ten files that follow on, and two that stand alone. A car passes across each cut."""
    folder = tmp_path_factory.mktemp("exports")
    passing = [frame.rgb(320, 180) for frame in read_samples(passing_car[0])]
    still = [passing[-1]] * 110
    clip = write_clip(folder / "ch01_20240521170030.mp4", passing[20:] + still + passing[:20], fps=5)
    write_clip(folder / "ch01_20240521170000.mp4", [passing[0]] * 130 + passing[:20], fps=5)
    for seconds in (*range(60, 300, 30), 3600, 7200):
        (folder / f"ch01_{at(seconds):%Y%m%d%H%M%S}.mp4").hardlink_to(clip)
    return folder


@pytest.fixture(scope="module")
def on_one_core(tmp_path_factory, exports, model_config):
    out = tmp_path_factory.mktemp("one")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "sched_getaffinity", lambda _: {0})
        summarize(exports, out=out)
    return out


@pytest.fixture
def two_cores(monkeypatch, model_config):
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 1})
    before = set(psutil.Process().children())
    yield
    assert set(psutil.Process().children()) <= before


def summary(folder):
    found, visits = story(folder)
    subjects = {(each.header.series, it.id) for each in pictures(folder) for it in each.header.subjects}
    with read_index(folder) as index:
        [seconds] = index.execute("SELECT round(sum(end - start)) FROM spans").fetchone()
    return [time for _, time, reason in found if reason == "scene"], len(subjects), visits, seconds


def test_two_processes_find_what_one_does(tmp_path, exports, on_one_core, two_cores, monkeypatch):
    reports, given = Crew.reports, []
    monkeypatch.setattr(Crew, "reports", lambda crew, shares: given.extend(shares) or reports(crew, shares))
    headers = summarize(exports, out=tmp_path, flags=["--plot"])
    assert [share.first_file for share in given] == [0, 6, 10, 11]
    views, subjects, *_ = summary(tmp_path)
    assert len(views) == 3 and subjects >= 9
    assert summary(tmp_path) == summary(on_one_core)
    assert [each["time"][:19] for each in headers] == sorted(each["time"][:19] for each in headers)
    assert summarize(exports, out=tmp_path) == []


def test_a_process_that_is_killed_is_named_and_the_run_resumes(tmp_path, exports, two_cores, monkeypatch):
    ask, files = Crew._ask, [min(exports.iterdir()), max(exports.iterdir())]

    def killed_at_the_last(crew, process, share):
        if share.first_file == 1:
            process.kill()
        return ask(crew, process, share)

    with (
        monkeypatch.context() as patch,
        pytest.raises(UserError, match=r"190000\.mp4 on ended with status -9"),
    ):
        patch.setattr(Crew, "_ask", killed_at_the_last)
        summarize(*files, out=tmp_path)
    assert {each.header.file for each in pictures(tmp_path)} == {files[0].name}
    assert {each["file"] for each in summarize(*files, out=tmp_path)} == {files[1].name}


def test_a_process_warns_through_its_parent(tmp_path, exports, two_cores, caplog):
    clip = min(exports.iterdir())
    raw = write_clip(
        tmp_path / "ch01_20240522090000.h264", [next(read_samples(clip)).rgb(64, 36)] * 2100, fps=100
    )
    with caplog.at_level(logging.INFO, "edge_summarizer"):
        summarize(clip, raw, out=tmp_path / "out")
    assert "Reading on 2 processes" in caplog.text
    assert caplog.text.count("claims 100 fps") == 1
