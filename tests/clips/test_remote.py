"""`clip` over ZeroMQ and through a real broker."""

import json
import shutil
import threading
from contextlib import contextmanager
from functools import partial

import pytest

from edge_summarizer.apps import clip_fetching
from edge_summarizer.clips import serving
from edge_summarizer.clips.serving import answer_video
from edge_summarizer.delivery.keys import KeyPair
from edge_summarizer.delivery.subscriber import Keyframe, Subscriber
from edge_summarizer.errors import UserError
from tests.clips.rig import FPS, RecordingCamera, command, numbered
from tests.support.clips import write_clip
from tests.support.keyframes import free_endpoint, make_keyframe
from tests.support.site import Mosquitto, Notify, running_camera


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """A state folder with one visit, and that visit's clip."""
    folder = tmp_path_factory.mktemp("recorded")
    with pytest.MonkeyPatch.context() as patch, RecordingCamera(folder / "state", patch) as camera:
        camera.expect((10, 30))
        camera.play(write_clip(folder / "a.ts", numbered(45), fps=FPS))
    command("clip", camera.folder, "--subject", 1, "--out", folder / "visit.mp4")
    return camera.folder, (folder / "visit.mp4").read_bytes()


@pytest.fixture
def serve(recorded, tmp_path, monkeypatch):
    """Its outbox has `asked`, the queries so far, and calls `before` ahead of each answer."""
    monkeypatch.setattr(serving, "PIECE_BYTES", 8000)
    monkeypatch.setattr(clip_fetching, "FIRST_REPEAT_SECONDS", 1)
    folder = shutil.copytree(recorded[0], tmp_path / "state")

    @contextmanager
    def serve(is_allowed=True, **publish):
        with running_camera(folder, publish=publish) as outbox:

            def answer(body):
                if query := json.loads(body).get("video"):
                    outbox.asked.append(query)
                    outbox.before(len(outbox.asked))
                return answer_video(body, folder, is_allowed)

            outbox.asked, outbox.before, outbox.answer_video = [], lambda count: None, answer
            yield outbox

    return serve


def fetch(source, folder, *options, subject=1):
    command("clip", source, "--subject", subject, "--out", folder / "visit.mp4", *options)
    assert not list(folder.glob(".*"))
    return (folder / "visit.mp4").read_bytes()


def test_a_clip_crosses_an_encrypted_link_only_for_an_allowed_key(serve, recorded, tmp_path, monkeypatch):
    for name in ("camera", "office", "stranger"):
        command("keys", tmp_path / name)
    public = {name: KeyPair.read(tmp_path / name).public.decode() for name in ("camera", "office")}
    publish = {"secret_key_file": tmp_path / "camera", "allowed_keys": [public["office"]]}
    with serve(endpoint=(endpoint := free_endpoint()), **publish) as outbox:
        with_key = partial(fetch, endpoint, tmp_path, f"--server-key={public['camera']}", "--key")
        with monkeypatch.context() as patch, pytest.raises(UserError, match="does not answer"):
            patch.setattr(clip_fetching, "FIRST_ANSWER_SECONDS", 1)
            with_key(tmp_path / "stranger")
        assert not outbox.asked
        assert with_key(tmp_path / "office") == recorded[1]


def test_refusals_come_back_as_one_line(serve, tmp_path):
    with (
        serve(False, endpoint=(endpoint := free_endpoint())),
        pytest.raises(UserError, match=r"clips\.remote"),
    ):
        fetch(endpoint, tmp_path)
    with serve(endpoint=endpoint) as outbox:
        with pytest.raises(UserError, match=r"\d: The camera has no subject 9: there never was one"):
            fetch(endpoint, tmp_path, subject=9)
        outbox.answer_video = lambda body: None
        with pytest.raises(UserError, match="Upgrade the camera's host"):
            fetch(endpoint, tmp_path)


@pytest.mark.parametrize("name", ["../../index.sqlite", "/etc/hostname", "1_1_1.mp4\n", "files.jsonl"])
def test_nothing_but_a_segment_can_be_asked_for(recorded, name):
    [series] = (recorded[0] / "clips").iterdir()
    request = {"video": {"series": series.name, "name": name, "offset": 0}}
    assert answer_video(json.dumps(request).encode(), recorded[0], True) is None


def test_live_keyframes_pass_a_transfer_which_resumes_after_a_break(serve, recorded, tmp_path, monkeypatch):
    mended = threading.Event()
    with serve(endpoint=(endpoint := free_endpoint())) as outbox, Subscriber([endpoint]) as subscriber:
        outbox.send(make_keyframe(1))
        assert next(each for each in subscriber if isinstance(each, Keyframe))
        outbox.before = lambda count: count > 5 and mended.wait(60)
        with monkeypatch.context() as patch, pytest.raises(UserError, match="Run this again"):
            patch.setattr(clip_fetching, "LATER_ANSWER_SECONDS", 3)
            fetch(endpoint, tmp_path)
        # The thread that serves video is still held, in the middle of the transfer.
        outbox.send(make_keyframe(2))
        assert next(each for each in subscriber if isinstance(each, Keyframe)).header.sequence == 2
        arrived = outbox.asked[1:5]
        mended.set()
    with serve(endpoint=endpoint) as outbox:
        assert fetch(endpoint, tmp_path) == recorded[1]
    assert not any(query in arrived for query in outbox.asked)


def test_a_clip_crosses_a_small_broker_that_restarts_meanwhile(serve, recorded, tmp_path, monkeypatch):
    settings = "listener PORT 127.0.0.1\nallow_anonymous true\nmax_packet_size 5000"
    with (
        serve() as outbox,
        Mosquitto(tmp_path, settings) as broker,
        Notify(
            tmp_path / "site", cameras=[str(tmp_path / "state")], mqtt={"url": broker.url, "site": "farm"}
        ) as notify,
    ):
        notify.wait_for_cameras()
        with pytest.raises(UserError, match=r"Choose one camera .* has: 'gate' at 'farm'"):
            fetch(broker.url, tmp_path, "--camera", "shed")
        outbox.before = lambda count: count == 4 and (broker.kill(), broker.start())
        assert fetch(f"{broker.url}/farm", tmp_path) == recorded[1]
        assert outbox.asked[3] == outbox.asked[4]
