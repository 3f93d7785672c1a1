import os
import shutil
import time
from contextlib import closing
from datetime import UTC, datetime
from itertools import pairwise
from pathlib import Path

import pytest

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.errors import UserError
from edge_summarizer.video.listing import VideoFile, list_videos, one_channel
from edge_summarizer.video.names import read_name
from edge_summarizer.video.playback import play
from edge_summarizer.video.recordings import date_videos
from tests.support.clips import sliding_block, write_clip

CAMERA = CameraConfig(url="")
LOCAL = "2024-05-21T17:30:05"


@pytest.fixture(autouse=True)
def in_berlin(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setenv("TZ", "Europe/Berlin")
        time.tzset()
        yield
    time.tzset()


def named(*names, tagged=None):
    return [VideoFile(Path(name), read_name(Path(name)), name, 60, tagged) for name in names]


def starts(recordings):
    return [f"{each.start.astimezone():%Y-%m-%d %H:%M}" for each in recordings]


def clip(path, seconds=4, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    return write_clip(path, sliding_block(seconds, size=(64, 36)), **options)


def played(folder, **options):
    recordings = date_videos(list_videos([folder], CAMERA, folder / "out"), **options)
    with closing(play(recordings, CAMERA)) as samples:
        return list(samples)


@pytest.mark.parametrize(
    ("name", "start", "channel"),
    [
        ("ch01_20240521173005.mp4", LOCAL, "ch01"),
        ("D03_20240521173005_20240521180000_0.mp4", LOCAL, "D03"),
        ("192.0.2.64_01_20240521173005123.mp4", LOCAL, "192.0.2.64_01"),
        ("NVR_ch1_main_20240521173005_20240521183000.dav", LOCAL, "NVR_ch1_main"),
        ("2024-05-21/001/dav/17/17.30.05-17.35.00[M][0@0][0].dav", LOCAL, "ch001"),
        ("RecM02_DST20240521_173005_173034_2B1E808_0.mp4", LOCAL, "RecM"),
        ("Yard_00_20240521173005.mp4", LOCAL, "Yard_00"),
        ("Front Door - 5-21-2024, 5.30.05pm.mp4", LOCAL, "Front Door"),
        ("G4 Pro 5-21-2024, 17.30.05 GMT+2 - 5-21-2024, 17.31.00 GMT+2.mp4", f"{LOCAL}+02:00", "G4 Pro"),
        ("Door (a1b2) - 2024-05-21 - 17.30.05-0700.mp4", f"{LOCAL}-07:00", "Door (a1b2)"),
        ("recordings/2024-05-21/17/porch/30.05.mp4", f"{LOCAL}+00:00", "porch"),
        ("porch-1716312605.272411-0lbwng.mp4", f"{LOCAL}+00:00", "porch"),
        ("drive.20240521_173005Z.mp4", f"{LOCAL}+00:00", "drive"),
        ("Front Wide 2024-05-21 05.30.05 PM.mp4", LOCAL, "Front Wide"),
        ("Front Wide 2024-05-21 12.30.05 AM.mp4", "2024-05-21T00:30:05", "Front Wide"),
        ("20240521PM/Gate-20240521-173005-1716305405123-1.mp4", f"{LOCAL}+02:00", "Gate"),
        ("Gate-20240521-173005-1716327005.mp4", f"{LOCAL}-04:00", "Gate"),
        ("Gate-20240521-173005-1716327777.mp4", LOCAL, "Gate"),
        ("0820240521173005.mp4", LOCAL, "ch08"),
        ("Yard-2020240521173005-173105.mp4", LOCAL, "Yard-ch20"),
        ("Door 5-21-2024, 5.30.05pm EDT - 5-21-2024, 5.31.00pm EDT.mp4", f"{LOCAL}-04:00", "Door"),
        ("Hof_20240521_173005_CEST.mp4", f"{LOCAL}+02:00", "Hof"),
        ("Hof_20240521_173005_WEST-2.mp4", LOCAL, "Hof"),
        ("30M05S_1716312605.mp4", f"{LOCAL}+00:00", ""),
        ("20240521_173005_857A_ACCC8E000001/20240521_17/20240521_173005_5E30.mkv", LOCAL, "ACCC8E000001"),
        ("20240521-173005-174000_192.0.2.11-CH2.avi", LOCAL, "CH2"),
        ("cam2/2024-05-21T17_30_05+00_00.mp4", f"{LOCAL}+00:00", "cam2"),
        ("Hof 21.05.2024 17-30.mp4", "2024-05-21T17:30:00", "Hof"),
        ("20240521_1730-1400.mp4", "2024-05-21T17:30:00", ""),
        ("ch01_00000000123000000.mp4", None, "ch01"),
        ("ch01_20241341250000.mp4", None, "ch01"),
        ("yard 1920x1080 part 2.mp4", None, ""),
    ],
)
def test_names_as_recorders_write_them(name, start, channel):
    found = read_name(Path("/exports", name))
    assert [each.isoformat() for each in found.readings.values()] == ([start] if start else [])
    assert found.channel == channel


def test_an_ambiguous_date_is_refused_unless_something_settles_it():
    doubtful = "Door - 5-4-2024, 5.30.00pm.mp4"
    with pytest.raises(UserError, match="ambiguous: 05 April 2024 or 04 May 2024"):
        date_videos(named(doubtful), refuses_doubt=True)
    assert starts(date_videos(named(doubtful, "Door - 13-4-2024, 1.00.00am.mp4")))[0] == "2024-04-05 17:30"
    tagged = datetime(2024, 5, 4, 17, 30, tzinfo=UTC)
    assert starts(date_videos(named(doubtful, tagged=tagged))) == ["2024-05-04 17:30"]
    both = named(doubtful, "Door - 5-6-2024, 5.30.00pm.mp4")
    assert starts(date_videos(both, tagged)) == ["2024-05-04 19:30", "2024-05-06 19:30"]


@pytest.mark.parametrize("hint", ["tag", "change", None])
def test_a_name_in_the_repeated_hour_is_settled_or_doubted_aloud(tmp_path, caplog, hint):
    second = datetime(2024, 10, 27, 1, 30, tzinfo=UTC)
    (path := tmp_path / "ch01_20241027023000.mp4").touch()
    if hint == "change":
        os.utime(path, (second.timestamp() + 60,) * 2)
    [recording] = date_videos(named(path, tagged=second if hint == "tag" else None))
    assert recording.start == (second if hint else second.replace(hour=0))
    assert ("--start 2024-10-27T02:30:00+01:00" in caplog.text) == (not hint)


def test_1970_is_not_believed_but_spaces_the_files_after_a_given_start(caplog):
    tagged = datetime(2024, 5, 4, 10, tzinfo=UTC)
    [recording] = date_videos(named("ch01_19700101000500.mp4", tagged=tagged))
    assert (recording.start, recording.basis) == (tagged, "tags")
    assert "says 1970, which is not believed" in caplog.text
    unset = named("ch01_19700101020500.mp4", "ch01_19700101000500.mp4")
    assert starts(date_videos(unset, tagged)) == ["2024-05-04 12:00", "2024-05-04 14:00"]


def test_channels_are_not_mixed_in_silence(caplog):
    files = named("NVR_ch1_main_20240521173005.dav", "NVR_ch12_main_20240521183005.dav")
    for camera in (None, "gate"):
        with pytest.raises(UserError, match=r"several channels: NVR_ch1_main \(1 file\), NVR_ch12_main"):
            one_channel(files, camera)
    assert one_channel(files, "CH1") == files[:1]
    renamed = named("morning_20240521_080000.mp4", "evening_20240521_200000.mp4")
    assert one_channel(renamed, "gate") == renamed
    assert "may be several channels" in caplog.text


@pytest.mark.parametrize(
    ("names", "is_doubted"),
    [
        (("front_1.mp4", "back_1.mp4"), True),
        (("front/20240521_173005.mp4", "back/20240521_183005.mp4"), True),
        (("day1/part1.mp4", "day2/part2.mp4"), False),
        (("20240521_173005_5E30.mkv", "20240521_183005_FACE.mkv"), False),
    ],
)
def test_names_that_differ_in_words_get_a_warning(caplog, names, is_doubted):
    assert len(one_channel(named(*names), None)) == 2
    assert ("may be several channels" in caplog.text) == is_doubted


def test_copies_strays_and_broken_files_are_named_and_left_out(tmp_path, caplog):
    original = clip(tmp_path / "day/ch01_20240521173005.mp4")
    for name in ("a copy.mp4", "ch01_20240521173005 (1).mp4", "Copy of ch01_20240521173005.mp4"):
        shutil.copy(original, tmp_path / name)
    clip(tmp_path / "out/kept.mp4", 1)
    (tmp_path / "notes.txt").write_text("The gate\n" * 500)
    (tmp_path / "cut.mp4").write_bytes(original.read_bytes()[:300])
    os.mkfifo(tmp_path / "pipe")
    [video] = list_videos([tmp_path, original, tmp_path / "absent.mp4"], CAMERA, tmp_path / "out")
    assert (video.stamp, video.name.channel) == (LOCAL, "ch01")
    assert all(name in caplog.text for name in ("notes.txt", "cut.mp4", "pipe", "absent.mp4"))


def test_undated_files_go_end_to_end_in_the_order_of_their_numbers(tmp_path):
    for number, seconds in ((10, 2), (2, 3), (1, 4)):
        clip(tmp_path / f"part{number}.h264", seconds)
    for start in (None, datetime(2024, 5, 4, tzinfo=UTC)):
        samples = played(tmp_path, start=start)
        assert [each.recording.file.path.stem for each in samples if not each.frame.media_time] == [
            *("part1", "part2", "part10")
        ]
        assert [each.follows_on for each in samples].count(False) == 1
    assert (samples[-1].frame.captured - start).total_seconds() == pytest.approx(8.8)


def test_an_overlap_is_read_once_and_a_break_is_marked(tmp_path):
    for clock in ("173000", "173004", "174000"):
        clip(tmp_path / f"ch01_20240521{clock}.mp4", 8)
    samples = played(tmp_path)
    steps = [round(after.frame.time - before.frame.time, 3) for before, after in pairwise(samples)]
    assert steps == [0.2] * 59 + [588.2] + [0.2] * 39
    assert [place for place, each in enumerate(samples) if not each.follows_on] == [0, 60]


@pytest.mark.parametrize(
    "names",
    [("front/20240521_173000", "back/20240521_173004"), ("ch01_20241027023000", "ch01_20241027023004")],
    ids=["two folders", "summer time ends"],
)
def test_an_overlap_that_may_show_something_else_is_read_whole(tmp_path, caplog, names):
    for name in names:
        clip(tmp_path / f"{name}.mp4", 8)
    samples = played(tmp_path)
    assert len(samples) == 80
    assert all(before.frame.time < after.frame.time for before, after in pairwise(samples))
    assert "Both are read" in caplog.text
