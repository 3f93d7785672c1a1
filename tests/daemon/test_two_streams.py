"""A camera with two streams, over real sockets: the daemon, its readers, `check` and `add`."""

import itertools
import time
from contextlib import contextmanager

import pytest

from edge_summarizer.apps import picture_probe
from edge_summarizer.apps.add import NewCamera, add_camera
from edge_summarizer.config.loading import load_config
from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.daemon.picture_reader import PictureReader
from edge_summarizer.daemon.reader import Reader
from edge_summarizer.daemon.retries import Backoff
from edge_summarizer.errors import UserError
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit, write_video
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import LoginRefusedError
from tests.support.cameras import Pauses
from tests.support.clips import sliding_block, write_clip
from tests.support.daemons import Daemon, run_command, write_config
from tests.support.keyframes import wait_for
from tests.support.rtsp import MEDIAMTX, MediaMtx, Publisher
from tests.support.scripted import HttpCamera, Login, RtspCamera

SCRIPT = Script(16, [ScriptedVisit("person", 2, 7), ScriptedVisit("cyclist", 9, leftward=True)])
needs_server = pytest.mark.skipif(not MEDIAMTX, reason="needs mediamtx on PATH")


@pytest.fixture(scope="module")
def clips(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clips")
    return {
        "sub": write_video(Scene(SCRIPT), folder / "sub.mp4", 320, 180, fps=5),
        "main": write_video(Scene(SCRIPT), folder / "main.mp4", 640, 360, fps=8),
        "other": write_video(Scene(Script(2), seed=1), folder / "other.mp4", 640, 360, fps=5),
    }


@pytest.fixture
def camera(clips, tmp_path):
    """The server, the main stream's publisher, and how much later that one is."""
    with (
        MediaMtx(tmp_path, {"viewer": "hunter2"}) as server,
        Publisher(clips["sub"], server.url("sub")) as sub,
    ):
        time.sleep(1)
        with Publisher(clips["main"], server.url("main")) as main:
            yield server, main, main.started_at - sub.started_at


def urls(server, login="viewer:hunter2@"):
    return {"url": server.url("sub").replace("//", f"//{login}"), "picture_url": server.url("main")}


@needs_server
def test_keyframes_are_full_size_until_the_picture_stream_dies(camera, tmp_path, model_config):
    server, main, offset = camera
    with Daemon(write_config(tmp_path, urls(server), model_config)) as daemon:

        def widths():
            headers = (header for _, header, _ in daemon.messages("keyframe"))
            return [header["width"] for header in headers if header["subjects"]]

        daemon.wait_for(lambda: 640 in widths() and daemon.metric("picture_stream_up"))
        daemon.wait_for(lambda: abs(daemon.metric("picture_offset_seconds") - offset) < 0.4)
        main.stop()
        before = len(widths())
        daemon.wait_for(lambda: 320 in widths()[before:] and not daemon.metric("picture_stream_up"))
        assert daemon.metric("picture_fallbacks_total") and daemon.metric("camera_up")
        assert "Picture stream down" in daemon.log and "hunter2" not in daemon.log


@needs_server
def test_add_takes_both_addresses_and_check_reports_offset_and_saving(camera, tmp_path, model_config):
    server, _, offset = camera
    given = urls(server, "viewer@").values()
    added = run_command("add", "yard", *given, "--backbone", "resnet18", cwd=tmp_path, input="hunter2\n")
    assert added.returncode == 0, added.stderr
    assert load_config(tmp_path / "yard.yaml").camera.picture_url == server.url("main")
    checked = run_command("check", "yard.yaml", cwd=tmp_path)
    found = dict(map(str.strip, line.split(":", 1)) for line in checked.stdout.splitlines())
    assert "640x360" in found["Pictures"] and found["View"] == "the same in both streams"
    assert float(found["Offset"].split()[-3]) == pytest.approx(offset, abs=0.4) and "later" in found["Offset"]
    assert "of a core" in found["Saving"]


def test_add_refuses_another_view_and_writes_nothing(clips, tmp_path):
    added = run_command("add", "yard", clips["sub"], clips["other"], cwd=tmp_path)
    assert added.returncode and "shows another view" in added.stderr
    assert not list(tmp_path.iterdir())


@contextmanager
def reading(url, picture_url):
    config = CameraConfig(url=url, picture_url=picture_url)
    watched = Reader(config)
    readers = [watched, PictureReader(Address.of_picture_stream(config), config, watched)]
    for reader in readers:
        reader._stopping = Pauses()
        reader.start()
    try:
        yield readers
    finally:
        for reader in readers:
            reader.stop()
    assert [reader.crash for reader in readers] == [None, None]


def test_a_wrong_password_is_not_tried_on_the_second_stream(raw_clip, logged):
    with (
        RtspCamera(raw_clip, refuse=(login := Login())) as camera,
        reading(camera.url("/sub", "viewer:wrong"), camera.url("/main")) as (_, second),
    ):
        wait_for(lambda: "Next try in 1 min" in str(logged()))
        second._stopping.seconds.clear()
        wait_for(lambda: sum(second._stopping.seconds) > 10)
        assert login.wrong == 1 and not any("/main" in each.target for each in camera.requests)


def test_a_refused_picture_stream_waits_ten_minutes_and_watching_goes_on(raw_clip, logged):
    with (
        RtspCamera(raw_clip, refuse=(login := Login())) as camera,
        reading(camera.url("/sub", "viewer:hunter2"), camera.url("/main", "admin:wrong")) as readers,
    ):
        wait_for(lambda: "Next try in 10 min" in str(logged()))
        wait_for(lambda: readers[1]._stopping.seconds[-1] == 600)
        assert login.wrong == 1 and readers[0].camera_up


def test_add_asks_for_a_login_that_only_the_picture_stream_wants(raw_clip, tmp_path, monkeypatch):
    monkeypatch.setattr(picture_probe, "LEAST_SECONDS", 2)
    with RtspCamera(raw_clip) as sub, RtspCamera(raw_clip, refuse=(login := Login())) as main:
        request = NewCamera("yard", sub.url(), tmp_path, tmp_path, main.url())
        with pytest.raises(
            UserError, match=r"^camera.picture_url: .* refused the login. Nothing was written"
        ):
            list(add_camera(request, lambda _, is_secret: "wrong" if is_secret else "viewer"))
    assert login.wrong == 1


def test_a_picture_stream_that_changes_its_codec_is_dialled_again(raw_clip, tmp_path, logged):
    other = write_clip(tmp_path / "other.hevc", sliding_block(2), "libx265")
    with RtspCamera(raw_clip) as sub, RtspCamera(raw_clip, speed=30) as main, RtspCamera(other) as changed:
        main._frames += changed._frames * 100
        with reading(sub.url(), main.url()):
            wait_for(lambda: [each.method for each in main.requests].count("PLAY") > 1)
    assert "announces one codec and sends another" in str(logged())


def test_a_failure_of_the_picture_stream_names_its_own_setting(raw_clip, logged):
    with (
        RtspCamera(raw_clip) as sub,
        HttpCamera(None, refuse=lambda _: "302 Found\nLocation: /again") as main,
        reading(sub.url(), main.url()),
    ):
        wait_for(lambda: "redirects again and again" in str(logged()))
    assert "camera.picture_url" in str(logged()) and "camera.url" not in str(logged())


def test_a_refusal_of_the_picture_stream_uses_up_the_early_second_try():
    clock = itertools.count(0, 500)
    recent, old = Backoff(lambda: 0), Backoff(lambda: 2 * next(clock))
    for backoff in (recent, old):
        assert backoff.after_other_streams_refusal() == 600
    assert (recent.after(LoginRefusedError(), 3600), old.after(LoginRefusedError(), 3600)) == (600, 60)


@pytest.mark.parametrize(
    ("given", "login"),
    [("", ("viewer", "a b")), ("viewer@", ("viewer", "a b")), ("admin:c@", ("admin", "c"))],
)
def test_the_picture_stream_has_the_watched_ones_login_unless_it_has_its_own(given, login):
    camera = CameraConfig(
        url="rtsp://viewer:a%20b@192.0.2.1/sub", picture_url=f"rtsp://{given}192.0.2.1/main"
    )
    assert Address.of_picture_stream(camera).login == login and "192.0.2.1" not in repr(camera)
