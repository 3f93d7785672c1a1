"""When the reader connects again, and what it says about it."""

import itertools
import logging
import time

import pytest

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.daemon import reader as reader_module
from edge_summarizer.daemon.reader import Reader
from edge_summarizer.daemon.retries import Backoff, StateLog
from edge_summarizer.video import timeline
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import LoginRefusedError, RedirectLoopError, VideoError
from tests.support.cameras import Pauses
from tests.support.keyframes import wait_for
from tests.support.scripted import Login, RtspCamera


@pytest.fixture
def read(logged):
    readers = []

    def read(url):
        readers.append(Reader(CameraConfig(url=url)))
        readers[-1]._stopping = Pauses()
        readers[-1].start()
        return readers[-1]

    yield read
    for reader in readers:
        reader.stop()
        assert reader.crash is None


@pytest.mark.parametrize("between", [[], [(VideoError(), 0)], [(VideoError(), 5)]])
def test_at_most_three_wrong_logins_in_any_ten_minutes(between):
    backoff, now, wrong = Backoff(), 0, []
    for problem, watched in [(LoginRefusedError(), 0), *between] * 20:
        wrong += [now] * isinstance(problem, LoginRefusedError)
        now += watched + backoff.after(problem, watched)
    assert all(fourth - first > 600 for first, fourth in zip(wrong, wrong[3:], strict=False))


def test_only_a_connection_that_lasted_shortens_the_pause():
    backoff = Backoff()
    assert min([backoff.after(VideoError(), 0.1) for _ in range(10)][5:]) >= 5
    assert backoff.after(VideoError(), 60) <= 0.5


def test_a_redirect_loop_is_not_entered_again_soon():
    assert Backoff().after(RedirectLoopError(Address("", "rtsp://host", is_file=False)), 0) >= 60


def test_a_wrong_password_is_tried_once_and_the_pause_is_no_hang(read, raw_clip, logged, monkeypatch):
    with RtspCamera(raw_clip, refuse=(login := Login())) as camera:
        reader = read(camera.url(login="viewer:wrong"))
        wait_for(lambda: "Next try in 1 min" in str(logged()))
        assert wait_for(lambda: reader._stopping.seconds) == [60]
        monkeypatch.setattr(reader_module, "HUNG_AFTER_SECONDS", 0)
        assert (login.wrong, reader.hung) == (1, False)


def test_a_camera_that_drops_each_session_is_left_in_peace(read, raw_clip, logged):
    with RtspCamera(raw_clip, frames=3) as camera:
        reader = read(camera.url())
        wait_for(lambda: reader.reconnects >= 3)
        assert all(
            pause >= least for pause, least in zip(reader._stopping.seconds, (0.25, 0.5, 1), strict=False)
        )
        assert [line.split()[0] for line in logged()] == ["Watching", "Camera"] * 2


def test_the_log_catches_up_with_a_camera_that_has_stopped_flapping(logged):
    now = 0
    log = StateLog(lambda: now)
    states = itertools.cycle([(logging.INFO, "up"), (logging.WARNING, "down")])
    for now in range(5000):
        log.say(
            *(
                next(states)
                if now < 100
                else (logging.INFO, "up")
                if now < 4000
                else (logging.WARNING, "down")
            )
        )
    assert logged() == ["up", "down", "up", "down", "up", "down", "down"]


def test_a_slow_camera_is_neither_down_nor_overdue_until_it_stops(read, raw_clip, monkeypatch):
    """Each limit is a fifth of the time between frames, so only the learnt pace can keep it up."""
    monkeypatch.setattr(reader_module, "LEAST_OVERDUE_SECONDS", 0.2)
    monkeypatch.setattr(timeline, "LEAST_STALL_SECONDS", 0.2)
    with RtspCamera(raw_clip, fps=1, speed=1) as camera:
        camera.before_frame = lambda index: time.sleep(60 * (index == 7))
        reader = read(camera.url())
        wait_for(lambda: reader.connected)
        while reader.counts.sampled < 6:
            assert reader.camera_up and not reader.is_overdue
            time.sleep(0.05)
        assert reader.reconnects == 0
        wait_for(lambda: reader.is_overdue, 10)
