"""The main loop in this process, where a test can slow it, hang it and look inside."""

import threading
import time
from contextlib import closing, contextmanager
from dataclasses import replace
from types import SimpleNamespace

import pytest

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.daemon import reader as reader_module
from edge_summarizer.daemon.metrics import Metrics
from edge_summarizer.daemon.reader import Reader
from edge_summarizer.daemon.service import Service
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.models.loading import load_models
from edge_summarizer.monitoring import health as health_module
from edge_summarizer.monitoring.health import Health
from edge_summarizer.monitoring.server import serving
from edge_summarizer.pipeline import Pipeline
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.video import frozen
from edge_summarizer.video.files import read_samples
from tests.support.clips import sliding_block, write_clip
from tests.support.daemons import Notices, fetch
from tests.support.keyframes import SimulatedClocks, make_config, make_keyframe, wait_for
from tests.support.rtsp import free_port


@pytest.fixture
def notices(monkeypatch):
    notices = Notices()
    monkeypatch.setenv("NOTIFY_SOCKET", notices.address)
    yield notices
    notices.close()


@pytest.fixture
def start(tmp_path, model_config, cleanup):
    @contextmanager
    def running(reader):
        config, health, listen = make_config(tmp_path / "state"), Health(), f"127.0.0.1:{free_port()}"
        with Outbox(config) as outbox:
            metrics = Metrics("gate", reader, outbox)
            service = Service(config, load_models(model_config), reader, outbox, metrics, health)
            thread = threading.Thread(target=service.run, daemon=True)

            def stop():
                service.stop()
                thread.join(30)

            def metric(name):
                return metrics.registry.get_sample_value(f"edge_summarizer_{name}", {"camera": "gate"})

            with serving(listen, metrics.registry, health):
                thread.start()
                try:
                    yield SimpleNamespace(outbox=outbox, listen=listen, stop=stop, metric=metric)
                finally:
                    stop()

    return lambda reader: cleanup(running(reader))


def reader_of(url):
    return Reader(CameraConfig(url=str(url)))


def scripted_reader(monkeypatch):
    """It stays connected, and the test fills its backlog."""
    monkeypatch.setattr(Reader, "_keep_connecting", lambda self: None)
    reader = reader_of("rtsp://127.0.0.1:1/")
    reader.connected = True
    return reader


@pytest.mark.parametrize("ending", ["stop", "stall", "drop"])
def test_waiting_picks_go_out_when_no_more_samples_will_come(start, passing_car, monkeypatch, ending):
    monkeypatch.setattr(reader_module, "LEAST_OVERDUE_SECONDS", 1e9)
    clip, event = passing_car
    reader = scripted_reader(monkeypatch)
    daemon = start(reader)
    for frame in read_samples(clip):
        if frame.time < (event.start + event.end) / 2 + 0.5:
            reader.backlog.put(frame)
            wait_for(lambda: not reader.backlog)
    wait_for(lambda: daemon.outbox.status.sequence == 1)
    if ending == "stop":
        daemon.stop()
    elif ending == "stall":
        reader._cadence.frame_seconds = 0
        monkeypatch.setattr(reader_module, "LEAST_OVERDUE_SECONDS", 0)
    else:
        reader.connected = False
    wait_for(lambda: daemon.outbox.status.sequence >= 2, 20)


@pytest.fixture
def pass_a_minute(monkeypatch):
    """The health check's clock stands still, but for calls to this."""
    clock = SimpleNamespace(now=0.0, monotonic=lambda: clock.now)
    monkeypatch.setattr(health_module, "time", clock)
    return lambda: setattr(clock, "now", clock.now + 60)


def assert_stays_healthy(daemon, notices, pass_a_minute):
    pings = notices.count("WATCHDOG=1")
    pass_a_minute()
    wait_for(lambda: notices.count("WATCHDOG=1") > pings and fetch(daemon.listen, "/healthz")[0] == 200)


def test_a_hung_main_loop_fails_the_watchdog_and_the_probe(
    start, block_clip, monkeypatch, notices, pass_a_minute
):
    release, stuck, push = threading.Event(), threading.Event(), Pipeline.push
    monkeypatch.setattr(
        Pipeline, "push", lambda *arguments: (stuck.set(), release.wait(), push(*arguments))[2]
    )
    reader = scripted_reader(monkeypatch)
    daemon = start(reader)
    assert_stays_healthy(daemon, notices, pass_a_minute)

    for frame in read_samples(block_clip):
        reader.backlog.put(frame)
    assert stuck.wait(30)
    pings = notices.count("WATCHDOG=1")
    pass_a_minute()
    time.sleep(2)  # long enough for a beat from any other thread
    assert (fetch(daemon.listen, "/healthz")[0], notices.count("WATCHDOG=1")) == (503, pings)

    release.set()
    assert_stays_healthy(daemon, notices, pass_a_minute)


def test_a_hung_reader_fails_the_probe(start, monkeypatch, notices, pass_a_minute):
    monkeypatch.setattr(reader_module, "HUNG_AFTER_SECONDS", 1e9)
    verdicts, hung = [], Reader.hung.fget
    monkeypatch.setattr(Reader, "hung", property(lambda self: (verdicts.append(hung(self)), verdicts[-1])[1]))
    reader = scripted_reader(monkeypatch)
    daemon = start(reader)
    assert_stays_healthy(daemon, notices, pass_a_minute)

    monkeypatch.setattr(reader_module, "HUNG_AFTER_SECONDS", 0)
    wait_for(lambda: True in verdicts)
    pass_a_minute()
    turns = len(verdicts)
    wait_for(lambda: len(verdicts) >= turns + 2)
    assert fetch(daemon.listen, "/healthz")[0] == 503


def test_a_long_start_asks_systemd_for_time(notices):
    health = Health()
    with health.starting(lambda: None):
        wait_for(lambda: notices.count("EXTEND_TIMEOUT_USEC="))
        assert (health.is_alive, health.is_ready, notices.count("READY=1")) == (True, False, 0)
    assert (health.is_ready, notices.count("READY=1")) == (True, 1)


def test_slow_inference_drops_samples_and_says_so(start, block_clip, monkeypatch, caplog):
    push = Pipeline.push
    monkeypatch.setattr(Pipeline, "push", lambda *arguments: (time.sleep(1), push(*arguments))[1])
    daemon = start(reader_of(block_clip))
    wait_for(lambda: daemon.metric("frames_dropped_total") and "Falling behind" in caplog.text)
    wait_for(lambda: daemon.metric("frames_sampled_total") == 20)


def test_a_frozen_picture_is_reported_and_watching_goes_on(start, tmp_path, monkeypatch, caplog):
    monkeypatch.setattr(frozen, "FROZEN_AFTER_SECONDS", 1)
    pictures = [next(sliding_block(1))] * 35 + list(sliding_block(3))
    daemon = start(reader_of(write_clip(tmp_path / "clip.mov", pictures, "mjpeg")))
    wait_for(lambda: daemon.metric("camera_frozen") and daemon.outbox.status.frozen)
    assert daemon.metric("camera_up")
    assert "The picture is frozen" in caplog.text
    wait_for(lambda: not daemon.metric("camera_frozen") and daemon.metric("keyframes_total") >= 2)


def test_a_blind_view_lasts_in_the_status_and_the_metrics(start, block_clip, monkeypatch, caplog):
    is_blind, push = True, Pipeline.push
    monkeypatch.setattr(Pipeline, "push", lambda *arguments: replace(push(*arguments), is_blind=is_blind))
    monkeypatch.setattr(Reader, "camera_up", True)
    reader, frames = scripted_reader(monkeypatch), read_samples(block_clip)
    daemon = start(reader)
    reader.backlog.put(next(frames))
    wait_for(lambda: daemon.metric("camera_blind") and daemon.outbox.status.span.blind)
    assert "The view is blind" in caplog.text
    is_blind = False
    reader.backlog.put(next(frames))
    wait_for(lambda: not daemon.metric("camera_blind"))


def test_a_withheld_view_is_taken_again_when_the_budget_has_room(tmp_path, model_config, monkeypatch):
    config, clocks = make_config(tmp_path / "state", budget={"keyframes_per_hour": 1}), SimulatedClocks()
    reader = scripted_reader(monkeypatch)
    frames = list(read_samples(write_clip(tmp_path / "wall.mp4", sliding_block(8, moving=False))))
    with Outbox(config, clocks) as outbox:
        outbox.send(make_keyframe())
        metrics = Metrics("gate", reader, outbox)
        service = Service(config, load_models(model_config), reader, outbox, metrics, Health())
        with closing(service._tuning):
            for frame in frames:
                clocks.passed_seconds = 4000 if frame.time >= 7 else 0
                reader.backlog.put(frame)
                service._turn()
    with read_catalog(config.state_dir) as catalog:
        _, withheld, sent = (picture.header for picture in catalog.pictures(catalog.ids_of_series(None)))
    assert (withheld.reason, withheld.sequence) == ("scene", 0)
    assert (sent.reason, sent.sequence, sent.media_time) == ("scene", 2, 7)


def test_time_rises_across_reconnects_while_media_time_starts_again(relayed, block_clip):
    relay = relayed(block_clip, speed=5)
    reader, frames = reader_of(relay.url()), []
    reader.start()
    try:
        while sum(frame.media_time == 0 for frame in frames) < 3:
            frames.append(reader.backlog.get(60))
            if frames[-1].media_time > 0.5 and len(frames) % 4 == 0:
                relay.cut()
    finally:
        reader.stop()
    times = [frame.time for frame in frames]
    assert times == sorted(set(times))
    assert reader.reconnects >= 2
