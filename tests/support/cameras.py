"""Fixtures that serve RTSP on loopback."""

from contextlib import ExitStack

import pytest

from edge_summarizer.scene import Scene, Script, Visit, write_video
from tests.support.clips import sliding_block, write_clip
from tests.support.relay import Relay
from tests.support.rtsp import MEDIAMTX, MediaMtx, Publisher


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
    scene = Scene(Script(8, [Visit("car", 3, seconds=3)]))
    path = write_video(scene, tmp_path_factory.mktemp("clips") / "yard.mp4", i_frame_seconds=0.5)
    return path, scene.events[0]
