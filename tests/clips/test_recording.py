"""What the daemon keeps of each visit, and what `clip` makes of it, on a simulated clock."""

import errno
import functools
import shutil
from datetime import timedelta
from itertools import pairwise

import av
import numpy as np
import pytest

from edge_summarizer.clips import retention, segments
from edge_summarizer.clips.segments import list_segments
from edge_summarizer.errors import UserError
from edge_summarizer.video.frame import Orientation
from tests.clips.rig import FPS, RecordingCamera, command, decoded, numbered, numbers_in
from tests.support.clips import write_clip
from tests.support.two_streams import read_packets

ENCODINGS = {
    "H.264": ("a.ts", {}),
    "H.264 from MP4": ("a.mp4", {}),
    "B-frames": ("a.ts", {"params": ":bframes=3:b-adapt=0"}),
    "H.265": ("a.ts", {"codec": "libx265", "params": ":bframes=2"}),
    "long GOP": ("a.ts", {"gop": 10_000}),
    "MJPEG": ("a.avi", {"codec": "mjpeg"}),
    "MS-MPEG-4": ("a.avi", {"codec": "msmpeg4"}),
}


@pytest.fixture(scope="module")
def video(tmp_path_factory):
    @functools.cache
    def video(kind="H.264", seconds=70, **pictures):
        name, encoding = ENCODINGS[kind]
        path = tmp_path_factory.mktemp("video") / name
        return write_clip(path, numbered(seconds, **pictures), fps=FPS, **encoding)

    return video


@pytest.fixture
def new_camera(tmp_path, monkeypatch, cleanup):
    return lambda **settings: cleanup(RecordingCamera(tmp_path / "state", monkeypatch, **settings))


def cut(camera, subject=1):
    command("clip", camera.folder, "--subject", subject, "--out", out := camera.folder.parent / "visit.mp4")
    return out


def kept_numbers(camera):
    return [number for each in list_segments(camera.folder) for number in numbers_in(each.path)]


def frames(since, until):
    return list(range(since * FPS, until * FPS + 1))


@pytest.mark.parametrize("kind", ENCODINGS)
def test_a_clip_is_the_visit_with_five_seconds_on_each_side_as_plain_h264(new_camera, video, kind):
    camera = new_camera()
    camera.expect((20, 37))
    camera.play(video(kind))
    shown = numbers_in(out := cut(camera))
    # A copy begins at the I-frame before, and ends with the frames that its last B-frames lean on.
    assert shown == list(range(shown[0], shown[-1] + 1))
    assert {*frames(15, 42)} <= {*shown} <= {*frames(13, 43)}
    assert [time for time, _ in decoded(out)] == pytest.approx(
        [(n - shown[0]) / FPS for n in shown], abs=0.01
    )
    with av.open(str(out)) as container:
        decoder = container.streams.video[0].codec_context
        assert (decoder.name, decoder.pix_fmt, decoder.codec_tag) == ("h264", "yuv420p", "avc1")
    assert out.read_bytes().index(b"moov") < out.read_bytes().index(b"mdat")


@pytest.mark.parametrize("kind", ["H.264 from MP4", "MJPEG"])
def test_the_cameras_packets_are_copied(new_camera, video, kind):
    camera = new_camera()
    camera.expect((20, 37))
    camera.play(video(kind))
    sent = {packet.data for packet, _ in read_packets(video(kind))}
    files = [each.path for each in list_segments(camera.folder)] + [cut(camera)] * (kind != "MJPEG")
    assert len(files) >= 3 and {packet.data for path in files for packet, _ in read_packets(path)} <= sent


def test_nothing_is_written_while_it_is_quiet_or_without_the_key(new_camera, video):
    with new_camera() as quiet:
        quiet.play(video())
    unasked = new_camera(clips=None)
    unasked.expect((20, 30))
    unasked.play(video())
    assert not (unasked.folder / "clips").exists()
    with pytest.raises(UserError, match="only if its config has `clips`"):
        cut(unasked)


@pytest.mark.parametrize("kind", ["H.264", "long GOP"])
def test_overlapping_visits_share_their_video(new_camera, video, kind):
    camera = new_camera()
    camera.expect((10, 25), (15, 20), (28, 32), (52, 55))
    camera.play(video(kind))
    kept = kept_numbers(camera)
    assert len(kept) == len(set(kept)) and {*frames(5, 37), *frames(47, 60)} <= {*kept}
    assert (42 * FPS in kept) == (kind == "long GOP")
    assert {*frames(10, 25)} <= {*numbers_in(cut(camera, 2))} <= {*frames(8, 26)}


def test_of_a_long_stay_the_beginning_and_the_leaving_are_kept(new_camera, video, monkeypatch):
    monkeypatch.setattr(segments, "LONGEST_STAY_SECONDS", 10)
    camera = new_camera()
    camera.expect((10, 60))
    camera.play(video())
    assert not {*frames(22, 47)} & {*kept_numbers(camera)}
    assert numbers_in(out := cut(camera)) == frames(5, 20) + frames(50, 65)
    assert max(later[0] - earlier[0] for earlier, later in pairwise(decoded(out))) == pytest.approx(1)


@pytest.mark.parametrize("reconnects", [False, True])
def test_a_clip_plays_across_a_change_of_resolution(new_camera, video, tmp_path, reconnects):
    camera, parts = new_camera(), [video(seconds=20), video(seconds=20, size=(512, 288), first=100)]
    camera.expect((15, 25))
    (both := tmp_path / "both.ts").write_bytes(b"".join(each.read_bytes() for each in parts))
    for each in parts if reconnects else [both]:
        camera.play(each)
        camera.wait_until(camera.clocks.passed_seconds + 1 / FPS)
    assert {decoded(each.path)[0][1].shape[1] for each in list_segments(camera.folder)} == {256, 512}
    assert {*frames(11, 29)} <= {*numbers_in(cut(camera))}


@pytest.mark.parametrize("kind", ["H.264", "H.265"])
def test_no_hidden_pixel_reaches_the_disk(new_camera, video, kind):
    lower_half = [(0, 0.5), (1, 0.5), (1, 1), (0, 1)]
    camera = new_camera(picture={"hide": [lower_half]}, orientation=Orientation(90))
    camera.expect((20, 30))
    camera.play(video(kind))
    files = [*(camera.folder / "clips").rglob("*.*"), cut(camera)]
    pictures = np.stack([pixels for path in files for _, pixels in decoded(path)])
    assert len(pictures) >= 2 * 20 * FPS and pictures.shape[1:3] == (256, 144)
    # The encoder's ringing along the edge comes from what is shown.
    assert pictures[:, 128:].mean() < 1 and pictures[:, 144:].max() < 16 and pictures[:, :120].mean() > 60


@pytest.mark.parametrize(
    ("orientation", "shape"), [(Orientation(90), (256, 144)), (Orientation(0, 2), (144, 512))]
)
@pytest.mark.parametrize("kind", ["H.264", "H.265"])
def test_a_clip_is_upright_with_square_pixels(new_camera, video, kind, orientation, shape):
    camera = new_camera(orientation=orientation)
    camera.expect((20, 22))
    camera.play(video(kind))
    with av.open(str(cut(camera))) as container:
        picture = next(container.decode())
    shown = np.rot90(picture.to_ndarray(format="gray"), round(picture.rotation / 90))
    number_strip = shown[:, -8:] if orientation.clockwise_degrees else shown[:8]
    assert shown.shape == shape and np.median(number_strip) < 20


def test_the_oldest_video_goes_beyond_its_size(new_camera, video):
    camera = new_camera(clips={"size": (size := video().stat().st_size // 4)})
    camera.expect((6, 8), (25, 60))
    camera.play(video())
    assert 0 < sum(each.path.stat().st_size for each in list_segments(camera.folder)) <= size
    assert max(kept_numbers(camera)) == 65 * FPS
    with pytest.raises(UserError, match=r"no video of subject 1, from 2026-05-04 .*: it was pruned"):
        cut(camera)


@pytest.mark.parametrize(
    "settings",
    [{"clips": {"days": 2}}, {"retention": {"days": 2}}, {"retention": {"days": 2}, "clips": None}],
)
def test_video_goes_at_the_lesser_age_and_not_by_a_wrong_clock(new_camera, video, settings):
    with new_camera() as before:
        before.expect((20, 22))
        before.play(video())
    camera = new_camera(**settings)
    camera.clocks.start += timedelta(days=400)
    for days, is_kept in ((1.99, True), (2.01, False)):
        camera.clocks.passed_seconds = days * 86400
        camera.clips.turn()
        assert bool(list_segments(camera.folder)) == is_kept


def test_video_gives_way_long_before_a_picture_lacks_room(new_camera, video, monkeypatch, caplog):
    camera, usage = new_camera(), shutil.disk_usage("/")
    camera.expect((10, 12), (30, 35), (55, 57))

    def leave_free(megabytes):
        disk = usage._replace(total=10**10, free=megabytes * 10**6)
        monkeypatch.setattr(retention.shutil, "disk_usage", lambda _: disk)

    camera.plan(22, lambda: leave_free(200))
    camera.plan(48, lambda: leave_free(300))
    camera.play(video())
    assert min(kept_numbers(camera)) >= 48 * FPS and camera.clips.unstored
    assert caplog.text.count("there is no room on the disk") == 1


def test_a_write_that_fails_or_is_killed_lists_nothing(new_camera, video, monkeypatch):
    def fail(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    camera = new_camera()
    (folder := camera.folder / "clips" / camera.store.series).mkdir(parents=True)
    (folder / ".1000_1000_0.mp4.partial").write_bytes(b"half")
    assert not list_segments(camera.folder)
    monkeypatch.setattr("os.fsync", fail)
    camera.expect((20, 22))
    camera.play(video())
    assert camera.clips.unstored and not list(folder.iterdir())


@pytest.mark.parametrize("by", ["subject", "time", "camera"])
def test_forget_erases_all_video_that_overlaps(new_camera, video, by):
    camera = new_camera()
    camera.expect((10, 15), (18, 19), (50, 52))
    camera.play(video())
    choice = {
        "subject": ["--subject", 1],
        "time": ["--since", camera.at(5).isoformat(), "--until", camera.at(20).isoformat()],
        "camera": ["--camera", "gate"],
    }
    assert "of video" in command("forget", camera.folder, *choice[by], "--yes")
    kept = {*kept_numbers(camera)}
    assert not kept & {*frames(0, 20)} and ({*frames(45, 57)} <= kept) == (by != "camera")
    with pytest.raises(UserError, match="has no subject 1: `forget` has erased it"):
        cut(camera)


def test_what_forget_erased_is_not_written_later_from_memory(new_camera, video, monkeypatch):
    camera = new_camera()
    camera.expect((10, 40), (60, 62))
    monkeypatch.setattr("edge_summarizer.store.erasure.datetime", StoppedAt(camera.at(22)))
    camera.plan(22, lambda: command("forget", camera.folder, "--subject", 1, "--yes"))
    camera.play(video())
    assert min(kept_numbers(camera)) >= 53 * FPS


class StoppedAt:
    """Stands in for `datetime`."""

    def __init__(self, moment):
        self.now, self.fromtimestamp = lambda zone: moment, moment.fromtimestamp


def test_what_cannot_be_cut_gets_one_line(new_camera, video, tmp_path):
    with new_camera(camera={"url": "", "name": "yard"}) as other:
        other.expect((1, 2))
        other.wait_until(5)
    camera = new_camera()
    camera.expect((20, 22))
    camera.play(video())
    out = tmp_path / "visit.mp4"
    faults = {
        (camera.folder, 7, out): "has no subject 7: there never was one",
        (camera.folder, 1, out): r"Several series have a subject 1: .*'yard' at 2026-05-04 .*Add --camera",
        (camera.folder, 1, out, "--camera", "shed"): "no such camera or series. There are: '",
        (tmp_path, 1, out): "has no index.sqlite",
        (camera.folder, 1, tmp_path, "--camera", "gate"): "is a folder",
        (
            camera.folder,
            1,
            tmp_path / "no/visit.mp4",
            "--camera",
            "gate",
        ): "Cannot write .*there is no folder",
    }
    for (folder, subject, file, *more), message in faults.items():
        with pytest.raises(UserError, match=message) as error:
            command("clip", folder, "--subject", subject, "--out", file, *more)
        assert "\n" not in str(error.value)
    list_segments(camera.folder)[0].path.write_bytes(b"rot")
    with pytest.raises(UserError, match="is damaged"):
        command("clip", camera.folder, "--subject", 1, "--camera", "gate", "--out", out)
    assert [each.name for each in tmp_path.iterdir()] == ["state"]
