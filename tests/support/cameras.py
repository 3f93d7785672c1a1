"""Fixtures that serve RTSP on loopback, and ways to read a camera."""

import logging
import threading
import traceback
from contextlib import ExitStack, contextmanager
from itertools import islice

import pytest

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.tools.scene import Scene, Script, ScriptedVisit, write_video
from edge_summarizer.video import opening, timeline
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.source import VideoSource
from tests.support.clips import sliding_block, write_clip
from tests.support.relay import Relay
from tests.support.rtsp import MEDIAMTX, MediaMtx, Publisher


@contextmanager
def connect(url, counts=None, **settings):
    camera = CameraConfig(url=url, **settings)
    with VideoSource(Address.of_camera(camera), camera, counts) as source:
        yield source


def take(count, url, **settings):
    with connect(url, **settings) as source:
        return list(islice(source.samples(), count))


def failure(url, **settings):
    """The message, after checking that even a full traceback holds no password."""
    with pytest.raises(VideoError) as error:
        take(2000, url, **settings)
    assert error.value.__context__ is None
    assert "hunter2" not in "".join(traceback.format_exception(error.value)[-2:]) + repr(error.value)
    return str(error.value)


class Pauses(threading.Event):
    """A reader's stop signal that notes each pause, skips a short one, and never ends a long one."""

    def __init__(self):
        super().__init__()
        self.seconds = []

    def wait(self, seconds):
        self.seconds.append(seconds)
        return super().wait(None if seconds >= 60 else 0.001)


@pytest.fixture
def logged(caplog):
    """Returns the lines logged so far, without FFmpeg's."""
    caplog.set_level(logging.INFO, "edge_summarizer")
    return lambda: [record.getMessage() for record in caplog.records if record.name.startswith("edge_")]


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(opening, "OPEN_TIMEOUT_SECONDS", 1.5)
    monkeypatch.setattr(opening, "READ_TIMEOUT_SECONDS", 1.0)
    monkeypatch.setattr(timeline, "LEAST_STALL_SECONDS", 2.0)
    monkeypatch.setattr(timeline, "SLOW_FRAME_SECONDS", 1.0)


@pytest.fixture(scope="session")
def raw_clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clips") / "block.h264", sliding_block(2))


@pytest.fixture
def cleanup():
    with ExitStack() as stack:
        yield stack.enter_context


@pytest.fixture
def new_server(tmp_path):
    """Makes a MediaMTX that is not started yet."""
    if not MEDIAMTX:
        pytest.skip("needs MediaMTX: no mediamtx on PATH")
    return lambda **options: MediaMtx(tmp_path, **options)


@pytest.fixture
def serve(new_server, cleanup):
    """Loops a clip on a new MediaMTX, and returns that server."""

    def serve(clip, speed=1.0, **options):
        server = cleanup(new_server(**options))
        cleanup(Publisher(clip, server.url(), speed=speed))
        return server

    return serve


@pytest.fixture
def relayed(serve, cleanup):
    """Loops a clip on a new MediaMTX, and returns a relay in front of it."""
    return lambda clip, **options: cleanup(Relay(serve(clip, **options).port))


@pytest.fixture(scope="session")
def block_clip(tmp_path_factory):
    return write_clip(tmp_path_factory.mktemp("clips") / "block.mp4", sliding_block(4), gop=5)


@pytest.fixture(scope="session")
def passing_car(tmp_path_factory):
    """Eight seconds of the drawn yard, and the one event in them."""
    scene = Scene(Script(8, [ScriptedVisit("car", 3, seconds=3)]))
    path = write_video(scene, tmp_path_factory.mktemp("clips") / "yard.mp4", i_frame_seconds=0.5)
    return path, scene.events[0]
