import socket

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image

from edge_summarizer.apps import check as check_module
from edge_summarizer.apps.load import BUSY, Load, measure_load
from edge_summarizer.cli import cli
from edge_summarizer.config.loading import load_settings
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.errors import UserError
from edge_summarizer.models.loading import Models, load_models
from edge_summarizer.video.files import read_samples
from tests.support.daemons import write_config
from tests.support.rtsp import free_port


def check(config, *options):
    arguments = ["check", config, "--snapshot", config.with_name("view.png"), "--seconds", 2, *options]
    result = CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False)
    return {line[:12].strip(": "): line[12:] for line in result.stdout.splitlines()}


def test_a_camera_is_described_and_its_areas_drawn(tmp_path, serve, block_clip, model_config):
    camera = {"url": serve(block_clip).url("cam?password=hunter2")}
    select = {
        "ignore": [[[0, 0.7], [0.5, 0.7], [0.5, 1], [0, 1]]],
        "zones": {"Tür": [[0.5, 0.7], [1, 0.7], [1, 1], [0.5, 1]]},
    }
    found = check(write_config(tmp_path, camera, model_config, select=select), "--seconds", 3)
    assert found["Codec"].startswith("h264")
    assert found["Size"] == "320x180"
    assert float(found["Frame rate"].split()[0]) == pytest.approx(10, rel=0.3)
    assert float(found["I-frames"].split()[1]) == pytest.approx(0.5, abs=0.11)
    assert found["Provider"].startswith("CPUExecutionProvider")
    assert "hunter2" not in repr(found)
    bottom = np.asarray(Image.open(tmp_path / "view.png"), float)[540:]
    redness = bottom[..., 0] - bottom[..., 1]
    assert redness[:, :600].mean() > redness[:, 680:].mean() + 50
    assert (bottom[..., 2] - bottom[..., 0])[:, 680:].mean() > 50
    assert not (tmp_path / "state").exists()


def test_a_slow_host_and_a_taken_port_are_named(tmp_path, block_clip, model_config, monkeypatch):
    monkeypatch.setattr(check_module, "measure_load", lambda *arguments: (Load(0.1, 0.1), Load(4, 4)))
    with socket.create_server(("127.0.0.1", port := free_port())):
        found = check(
            write_config(tmp_path, {"url": str(block_clip)}, model_config, metrics={"listen": port})
        )
    assert found["Frame rate"].startswith("10.0 fps")
    assert found["Keeps up"].startswith("only when quiet: in a busy scene the detector")
    assert f"{port}: Address already in use" in found["Warning"]


def test_the_load_counts_the_network_calls_that_the_pipeline_really_makes(block_clip, model_config):
    models, calls = load_models(model_config), []

    class Counted:
        def __init__(self, network):
            self._network = network

        def __getattr__(self, name):
            return getattr(self._network, name)

        def __call__(self, pictures):
            calls.append(len(pictures))
            return self._network(pictures)

    counted = Models(*map(Counted, models))
    # On this clock a call takes a second, and nothing else takes any time.
    quiet, busy = measure_load(
        load_settings(None), counted, next(read_samples(block_clip)), 15, calls.__len__
    )
    assert quiet.elapsed == 0
    assert len(calls) / 2 < round(busy.elapsed * (BUSY[1] - BUSY[0])) <= len(calls)


def test_a_dead_camera_fails_with_advice(tmp_path):
    with pytest.raises(UserError, match=r"refused the connection\. Check the port"):
        check(write_config(tmp_path, {"url": f"rtsp://127.0.0.1:{free_port()}/"}, ModelConfig()))


def test_a_snapshot_that_cannot_be_saved_names_the_option(tmp_path, block_clip):
    config = write_config(tmp_path, {"url": str(block_clip)}, ModelConfig())
    with pytest.raises(UserError, match="Name another file with --snapshot"):
        check(config, "--snapshot", tmp_path / "absent/view.jpg")
