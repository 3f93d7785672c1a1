"""Clips from end to end: over RTSP, from the real daemon, from `summarize`, and in a browser."""

import io
import shutil
from contextlib import ExitStack
from datetime import UTC, datetime

import pytest
from PIL import Image
from PIL.ExifTags import IFD, Base

from edge_summarizer.clips import segments
from edge_summarizer.clips.recorder import ClipRecorder
from edge_summarizer.clips.segments import list_segments
from edge_summarizer.config.schema import Config
from edge_summarizer.daemon.streams import clip_feed, new_readers
from edge_summarizer.errors import UserError
from edge_summarizer.store.index import read_index
from edge_summarizer.store.state import StateRecorder
from edge_summarizer.video.exif import with_exif
from tests.apps.test_exports import pictures, summarize
from tests.clips.rig import FPS, RecordingCamera, command, decoded, numbered, numbers_in, passage
from tests.support.browser import chromium
from tests.support.clips import write_clip
from tests.support.daemons import Daemon, write_config
from tests.support.keyframes import free_endpoint, make_jpeg, wait_for
from tests.support.rtsp import Publisher


def keep_a_visit(folder, camera, is_ready=lambda readers: True, **sections):
    """Of the daemon's readers and recorder, with a visit of one second in place of the pipeline."""
    config = Config.model_validate({"camera": camera, "state_dir": folder, "clips": {}} | sections)
    readers = new_readers(config)
    with StateRecorder(config) as store, ExitStack() as running:
        clips = ClipRecorder(config, store, lambda: clip_feed(config, *readers))
        for each in filter(None, [*readers, clips]):
            each.start()
            running.callback(each.stop)
        # A connection's first packet has no timestamp, which can cost the B-frames that follow it.
        wait_for(lambda: readers[0].counts.sampled >= 15 and is_ready(readers))
        store.keep_visit(store.note_subject(message := passage("left", 1, datetime.now(UTC), 1)))
        clips.note(message)
        wait_for(lambda: any(each.end > message.time.timestamp() for each in list_segments(folder)))
    command("clip", folder, "--subject", 1, "--out", out := folder / "visit.mp4")
    return out


@pytest.mark.parametrize(
    "encoding",
    [{}, {"params": ":bframes=2:b-adapt=0"}, {"codec": "libx265"}, {"codec": "mjpeg"}, {"gop": 60}],
    ids=["H.264", "B-frames", "H.265", "MJPEG", "long GOP"],
)
def test_over_rtsp_a_clip_has_every_frame_in_its_order(serve, tmp_path, monkeypatch, encoding):
    monkeypatch.setattr(segments, "MARGIN_SECONDS", 0.5)
    server = serve(write_clip(tmp_path / "a.mov", numbered(20, fps=10), **encoding))
    shown = numbers_in(out := keep_a_visit(tmp_path / "state", {"url": server.url()}))
    assert len(shown) >= 18 and shown == list(range(shown[0], shown[-1] + 1))
    assert decoded(out)[-1][0] == pytest.approx(len(shown) / 10, abs=0.3)


@pytest.mark.parametrize(
    ("sections", "width"),
    [
        ({}, 256),
        ({"clips": {"stream": "picture"}}, 512),
        ({"clips": {"stream": "picture"}, "picture": {"hide": [[(0, 0.8), (1, 0.8), (1, 1)]]}}, 256),
    ],
    ids=["by default", "asked", "asked, but with a hidden area"],
)
def test_of_two_streams_the_watched_one_is_kept(new_server, cleanup, tmp_path, monkeypatch, sections, width):
    monkeypatch.setattr(segments, "MARGIN_SECONDS", 0.5)
    server, sizes = cleanup(new_server()), {"url": (256, 144), "picture_url": (512, 288)}
    files = {key: write_clip(tmp_path / f"{key}.mp4", numbered(20, size, 10)) for key, size in sizes.items()}
    for key, file in files.items():
        cleanup(Publisher(file, server.url(key)))

    def has_fit(readers):
        while frame := readers[0].backlog.get(0):
            readers[1].pictures.attend(frame)
        return readers[1].pictures.search.fit

    out = keep_a_visit(tmp_path / "state", {key: server.url(key) for key in sizes}, has_fit, **sections)
    assert {pixels.shape[1] for _, pixels in decoded(out)} == {width}


def test_the_daemon_serves_a_visits_clip_which_also_outlasts_a_kill(
    serve, passing_car, tmp_path, model_config
):
    camera, endpoint = {"url": serve(passing_car[0]).url()}, free_endpoint()
    config = write_config(
        tmp_path, camera, model_config, clips={"remote": True}, publish={"endpoint": endpoint}
    )
    with Daemon(config) as daemon:
        [(_, arrival), *_] = daemon.wait_for(lambda: daemon.messages("subject"))
        until = datetime.fromisoformat(arrival["time"]).timestamp() + 5
        daemon.wait_for(lambda: any(each.end > until for each in list_segments(tmp_path / "state")))
        assert daemon.metric("clips_bytes") and not daemon.metric("clips_unstored_total")
        command("clip", endpoint, "--subject", arrival["id"], "--out", tmp_path / "far.mp4")
    command("clip", tmp_path / "state", "--subject", arrival["id"], "--out", tmp_path / "near.mp4")
    assert all(decoded(each.path) for each in list_segments(tmp_path / "state"))
    assert all(decoded(tmp_path / name)[-1][0] > 5 for name in ("far.mp4", "near.mp4"))


def test_summarize_copies_nothing_and_clip_cuts_the_original(passing_car, tmp_path, model_config):
    video, out = shutil.copy(passing_car[0], tmp_path / "Tor Süd 20240521173000.mp4"), tmp_path / "out"
    (tmp_path / "hide.yaml").write_text("picture: {hide: [[[0, 0], [1, 0], [1, 0.1], [0, 0.1]]]}")
    summarize(video, out=out, flags=["--config", tmp_path / "hide.yaml"])
    with read_index(out) as index:
        [subject] = index.execute("SELECT min(id) FROM visits").fetchone()
    command("clip", out, "--subject", subject, "--out", clip := tmp_path / "visit.mp4")
    assert not list(out.rglob("*.mp4")) and len(decoded(clip)) == len(decoded(video))
    assert all(pixels[: len(pixels) // 10].mean() < 2 < pixels.mean() for _, pixels in decoded(clip))
    video.write_bytes(video.read_bytes()[:-1])
    with pytest.raises(
        UserError, match=r"lies in .*Tor Süd 20240521173000\.mp4, which is gone or has changed"
    ):
        command("clip", out, "--subject", subject, "--out", clip)

    opening = pictures(out)[0]
    with Image.open(opening.path) as picture:
        assert picture.getexif().get_ifd(IFD.Exif)[Base.DateTimeOriginal] == "2024:05:21 17:30:00"
        assert picture.getexif()[Base.Model].encode("latin-1").decode() == opening.header.camera


def test_exif_gives_the_exact_moment_and_changes_no_pixel():
    moment, plain = datetime(2026, 5, 4, 10, 0, 1, 250_000, UTC), make_jpeg()
    picture = Image.open(io.BytesIO(with_exif(plain, "मुख्य द्वार", moment)))
    times = picture.getexif().get_ifd(IFD.Exif)
    text = f"{times[Base.DateTimeOriginal]}.{times[Base.SubsecTimeOriginal]}{times[Base.OffsetTimeOriginal]}"
    assert datetime.strptime(text, "%Y:%m:%d %H:%M:%S.%f%z") == moment
    assert picture.getexif()[Base.Model].encode("latin-1").decode() == "मुख्य द्वार"
    assert picture.tobytes() == Image.open(io.BytesIO(plain)).tobytes()


def test_a_browser_plays_the_clip_of_any_camera_to_its_end(tmp_path, monkeypatch):
    play = """
        const video = document.querySelector("video"), done = arguments[0];
        video.onended = video.onerror = () => done([video.error, video.videoWidth, video.duration]);
        video.muted = true; video.currentTime = 0; video.playbackRate = 16; video.play();
    """
    with chromium() as browser:
        for codec, name, params in (
            ("libx264", "a.ts", ":bframes=2"),
            ("libx265", "b.ts", ""),
            ("mjpeg", "c.avi", ""),
        ):
            with RecordingCamera(tmp_path / codec, monkeypatch) as camera:
                camera.expect((11, 20))
                camera.play(write_clip(tmp_path / name, numbered(30), codec, FPS, params=params))
            command("clip", camera.folder, "--subject", 1, "--out", out := tmp_path / f"{codec}.mp4")
            browser.get(out.as_uri())
            assert browser.execute_async_script(play) == [None, 256, pytest.approx(19.2, abs=0.5)]
