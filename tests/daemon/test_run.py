"""The real daemon, in its own process."""

import io
import resource
import signal
import socket
from datetime import UTC, datetime
from pathlib import Path

import pytest
from PIL import Image

from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.daemon.metrics import PREFIX, SCRAPED
from tests.support.daemons import Daemon, fetch, run_command, write_config
from tests.support.relay import Relay
from tests.support.rtsp import Publisher, free_port

PASSWORD = "hunter2 @/#?%+é"
ROOT = Path(__file__).parents[2]


def activity_keyframes(daemon):
    return [message for message in daemon.messages("keyframe") if message[1]["reason"] == "activity"]


def last_status(daemon):
    return [{}, *(header for _, header in daemon.messages("status"))][-1]


def test_a_file_from_start_to_sigterm(tmp_path, passing_car, model_config):
    clip, event = passing_car
    config = write_config(tmp_path, {"url": str(clip), "name": "Einfahrt Süd"}, model_config)
    started = datetime.now(UTC)
    with Daemon(config) as daemon:
        topic, header, jpeg = daemon.wait_for(lambda: activity_keyframes(daemon))[0]
        assert topic == "keyframe/Einfahrt Süd/"
        assert event.visible_start <= header["media_time"] <= event.visible_end
        assert started < datetime.fromisoformat(header["time"]) < datetime.now(UTC)
        assert Image.open(io.BytesIO(jpeg)).size == (header["width"], header["height"]) == (640, 360)
        assert jpeg in [path.read_bytes() for path in (tmp_path / "state").rglob("*.jpg")]

        daemon.wait_for(lambda: [each for _, each in daemon.messages("subject") if each["event"] == "left"])
        arrived, *_, left = (each for _, each in daemon.messages("subject/Einfahrt Süd/"))
        assert (arrived["event"], arrived["id"], left["id"]) == (
            "arrived",
            *[header["subjects"][0]["id"]] * 2,
        )
        assert left["stayed_seconds"] == pytest.approx(event.end - event.start, abs=1)
        assert (
            abs(datetime.fromisoformat(arrived["time"]) - datetime.fromisoformat(header["time"])).seconds < 30
        )

        daemon.wait_for(lambda: "has ended" in daemon.log and daemon.metric("keyframes_total") >= 2)
        assert (daemon.metric("frames_decoded_total"), daemon.metric("frames_sampled_total")) == (80, 40)
        assert 0 < daemon.metric("frames_embedded_total") < 40
        ours = [sample for sample in daemon.samples() if sample.name.startswith(PREFIX)]
        assert {sample.labels["camera"] for sample in ours} == {"Einfahrt Süd"}
        names = {sample.name.removeprefix(PREFIX) for sample in ours}
        assert names >= {name for name in SCRAPED if not name.startswith(("picture_", "model_server_"))}
        manual = (ROOT / "docs/metrics.md").read_text()
        assert [
            name for name in {*names, *SCRAPED} if f"`{name}`" not in manual and "delay" not in name
        ] == []
        assert 'provider="CPUExecutionProvider"' in fetch(daemon.listen, "/metrics")[1]

        libraries = Path(f"/proc/{daemon.process.pid}/maps").read_text()
        assert "onnxruntime" in libraries
        assert "libtorch" not in libraries

        daemon.process.send_signal(signal.SIGTERM)
        assert daemon.process.wait(30) == 0
        assert daemon.notices.count("READY=1") == daemon.notices.count("STOPPING=1") == 1


def test_a_camera_that_is_down_stalls_and_restarts(tmp_path, new_server, cleanup, passing_car, model_config):
    server = new_server(logins={"viewer": PASSWORD})
    relay = cleanup(Relay(server.port))
    (tmp_path / "password").write_text(PASSWORD)
    camera = {"url": relay.url("cam?password=hunter2"), "username": "viewer"}
    daemon = cleanup(
        Daemon(write_config(tmp_path, camera, model_config), {"CREDENTIALS_DIRECTORY": str(tmp_path)})
    )

    daemon.wait_for(
        lambda: daemon.metric("reconnects_total") >= 1 and daemon.notices.count("WATCHDOG=1") >= 2
    )
    assert daemon.metric("camera_up") == 0
    assert fetch(daemon.listen, "/healthz")[0] == fetch(daemon.listen, "/readyz")[0] == 200

    with server, Publisher(passing_car[0], server.url()):
        daemon.wait_for(lambda: daemon.metric("keyframes_total") and last_status(daemon).get("camera_up"))
        pass_all, relay.edit = relay.edit, lambda channel, packet: None
        daemon.wait_for(lambda: not daemon.metric("camera_up") and not last_status(daemon)["camera_up"])
        daemon.wait_for(lambda: "has stalled" in daemon.log)
        before = len(activity_keyframes(daemon))
        relay.edit = pass_all
    with server, Publisher(passing_car[0], server.url()):
        daemon.wait_for(lambda: len(activity_keyframes(daemon)) > before and daemon.metric("camera_up"))
        everything = fetch(daemon.listen, "/metrics")[1] + repr(daemon.messages(""))
        # The reader is now blocked in a read, which must not hold up the exit.
        relay.edit = lambda channel, packet: None
        daemon.process.send_signal(signal.SIGTERM)
        assert daemon.process.wait(30) == 0

    assert daemon.log.count("has stalled") == 1
    sequences = [header["sequence"] for _, header, _ in daemon.messages("keyframe")]
    assert sequences == list(range(sequences[0], sequences[-1] + 1))
    assert "hunter2" not in everything + daemon.log
    assert not any(
        b"hunter2" in path.read_bytes() for path in (tmp_path / "state").rglob("*") if path.is_file()
    )


def test_sighup_is_an_orderly_stop_and_a_crash_could_dump_no_memory(tmp_path, block_clip, model_config):
    with Daemon(write_config(tmp_path, {"url": str(block_clip)}, model_config)) as daemon:
        daemon.wait_for(lambda: "Watching" in daemon.log)
        assert resource.prlimit(daemon.process.pid, resource.RLIMIT_CORE) == (0, 0)
        assert int(Path(f"/proc/{daemon.process.pid}/coredump_filter").read_text(), 16) == 0
        daemon.process.send_signal(signal.SIGHUP)
        assert daemon.process.wait(30) == 0
        assert daemon.log.endswith("Stopped\n")


def test_a_redirected_log_gets_no_progress_bar(tmp_path, block_clip, model_config):
    config = write_config(tmp_path, {}, model_config)
    log = run_command("summarize", block_clip, "--out", tmp_path / "out", "--config", config).stderr
    assert "keyframe" in log
    assert all(line.startswith(("INFO", "WARNING")) for line in log.splitlines())


@pytest.mark.parametrize("section", ["metrics", "publish"])
def test_a_port_in_use_is_reported_before_the_model_is_prepared(tmp_path, section):
    model = ModelConfig(weights=tmp_path / "absent.safetensors", cache_dir=tmp_path / "cache")
    with socket.create_server(("127.0.0.1", port := free_port())):
        taken = {"listen" if section == "metrics" else "endpoint": f"127.0.0.1:{port}"}
        result = run_command(
            "run", write_config(tmp_path, {"url": "rtsp://127.0.0.1:1/"}, model, **{section: taken})
        )
    assert result.returncode == 1
    [line] = result.stderr.splitlines()
    assert f"127.0.0.1:{port}" in line
    assert "in use" in line


def test_a_bad_config_exits_with_the_code_that_stops_restarts(tmp_path):
    (tmp_path / "gate.yaml").write_text("camera:\n  url: rtsp://127.0.0.1:1/\n  usrname: viewer\n")
    result = run_command("run", tmp_path / "gate.yaml")
    assert result.returncode == 78
    [line] = result.stderr.splitlines()
    assert line.endswith("unknown key camera.usrname. Did you mean camera.username?")
