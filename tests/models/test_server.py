"""The networks on a real Triton server. .ci/install-triton installs one."""

import logging
import signal
import sys
from concurrent.futures import ThreadPoolExecutor

import grpc
import numpy as np
import onnx
import pytest
from click.testing import CliRunner
from onnx import numpy_helper
from tritonclient.grpc import InferenceServerClient

from edge_summarizer.cli import cli
from edge_summarizer.config.loading import load_settings
from edge_summarizer.errors import ConfigError
from edge_summarizer.models import cuda, triton
from edge_summarizer.models.cache import GRAPH
from edge_summarizer.models.loading import load_encoder, load_models
from edge_summarizer.models.repository import write_repository
from edge_summarizer.pipeline import Pipeline
from edge_summarizer.video.files import read_samples
from tests.models.test_detector import own_file
from tests.support.daemons import Daemon, fetch, write_config
from tests.support.deployment import pod_commands
from tests.support.keyframes import wait_for
from tests.support.rtsp import free_port
from tests.support.triton import TRITON, Triton

needs_triton = pytest.mark.skipif(not TRITON, reason="needs tritonserver on PATH")
# The encoded answer of gRPC's health protocol, which the kubelet asks.
SERVING = b"\x08\x01"
CROPS = np.random.default_rng(0).integers(0, 256, (24, 1, 128, 128, 3), np.uint8)


def prepare(*options):
    result = CliRunner().invoke(cli, ["prepare", "--backbone", "resnet18", *map(str, options)])
    assert result.exit_code == 0, result.output
    return result.stdout


@pytest.fixture
def connect(monkeypatch):
    """Loads models that use a server. A busy test host must not pass for a server that is away."""
    monkeypatch.setattr(triton, "DEADLINE_SECONDS", 60)
    monkeypatch.setattr(triton, "PROBE_EVERY_SECONDS", 0.1)
    loaded = []

    def connect(model, address, **changes):
        loaded.append(load_models(model.model_copy(update={"server": address} | changes)))
        return loaded[-1]

    yield connect
    for models in loaded:
        models.server.close()


@pytest.fixture
def small_model(model_config, tmp_path):
    """With a detector that costs nothing."""
    return model_config.model_copy(update={"detector": own_file(tmp_path / "own.onnx")})


@pytest.fixture
def server(small_model, tmp_path):
    """It holds `small_model`, and has not been started."""
    list(write_repository(small_model, tmp_path / "models"))
    server = Triton(tmp_path / "models", tmp_path / "triton.log")
    yield server
    server.stop()


def picks(models, video):
    headers = []
    pipeline = Pipeline(
        load_settings(None, video), models, lambda keyframe, _: headers.append(keyframe.header)
    )
    for frame in read_samples(video):
        pipeline.push(frame)
    pipeline.flush(is_end=True)
    return headers


@needs_triton
def test_a_server_gives_the_picks_of_the_daemons_own_networks(model_config, passing_car, connect, tmp_path):
    prepare("--device", "cpu", "--triton", tmp_path / "models")
    with Triton(tmp_path / "models", tmp_path / "triton.log") as server:
        models = connect(model_config, server.address)
        served = picks(models, passing_car[0])
        assert (models.server.fault, models.server.missed_calls) == (None, 0)
        assert {each.laddr.ip for each in server.process.net_connections()} <= {
            "127.0.0.1",
            "::ffff:127.0.0.1",
        }
    own = picks(load_models(model_config.model_copy(update={"precision": "float"})), passing_car[0])
    assert [each.kind for header in served for each in header.subjects][:1] == ["vehicle"]
    assert [each.media_time for each in served] == [each.media_time for each in own]
    for ours, theirs in zip(served, own, strict=True):
        assert ours.score == pytest.approx(theirs.score, abs=1e-3)
        assert [(it.id, it.kind) for it in ours.subjects] == [(it.id, it.kind) for it in theirs.subjects]


@needs_triton
def test_the_pods_server_batches_the_crops_of_several_cameras_and_passes_its_probe(
    small_model, server, connect
):
    [[_, *server.options]] = pod_commands("triton")
    encoder = connect(small_model, server.start().address).encoder
    with ThreadPoolExecutor(len(CROPS)) as cameras:
        served = np.concatenate(list(cameras.map(encoder, CROPS)))
    exact = load_encoder(small_model.model_copy(update={"precision": "float"}))
    np.testing.assert_allclose(served, exact(CROPS[:, 0]), atol=1e-3)
    with InferenceServerClient(server.address) as client:
        [counts] = client.get_inference_statistics(encoder.identity).model_stats
    assert counts.execution_count < len(CROPS) < counts.inference_count
    with grpc.insecure_channel(server.address, triton.CHANNEL_OPTIONS) as channel:
        assert channel.unary_unary("/grpc.health.v1.Health/Check")(b"", timeout=60) == SERVING


@needs_triton
def test_a_server_with_other_weights_or_of_another_release_is_not_used(
    small_model, server, connect, tmp_path, monkeypatch
):
    (tmp_path / "other").mkdir()
    same_name = own_file(tmp_path / "other/own.onnx", scores=[[0.95, 0, 0]])
    models = connect(small_model, server.start().address, detector=same_name)
    assert "does not hold" in models.server.fault and "prepare CONFIG --triton" in models.server.fault
    assert models.detector(np.zeros((64, 96, 3), np.uint8))[1].argmax() == 0
    monkeypatch.setattr(triton, "BUILD_VERSION", 999)
    assert "does not hold version 999 of resnet18-" in connect(small_model, server.address).server.fault


@needs_triton
def test_a_server_that_is_ready_but_overflows_is_not_used(small_model, server, connect, tmp_path):
    [path] = tmp_path.glob(f"models/resnet18-*/*/{GRAPH}")
    graph = onnx.load(path)
    [mean] = (each for each in graph.graph.initializer if each.name == "mean_features")
    mean.CopyFrom(numpy_helper.from_array(numpy_helper.to_array(mean) + np.inf, mean.name))
    onnx.save(graph, path)
    models = connect(small_model, server.start().address)
    assert "overflows" in models.server.fault
    assert np.isfinite(models.encoder(CROPS[0])).all()


@needs_triton
def test_a_frozen_server_holds_up_one_call_and_is_used_again(
    small_model, server, connect, monkeypatch, caplog
):
    caplog.set_level(logging.INFO, "edge_summarizer")
    models = connect(small_model, server.start().address)
    server.process.send_signal(signal.SIGSTOP)
    with monkeypatch.context() as patch:
        patch.setattr(triton, "DEADLINE_SECONDS", 0.2)
        np.testing.assert_array_equal(models.encoder(CROPS[:3, 0]), load_encoder(small_model)(CROPS[:3, 0]))
    assert (models.server.fault, models.server.missed_calls) == ("does not answer", 3)
    server.process.send_signal(signal.SIGCONT)
    wait_for(lambda: "is back" in caplog.text, 90)
    models.encoder(CROPS[0])
    assert models.server.missed_calls == 3
    assert caplog.text.count("Using this host's CPU") == 1


@needs_triton
def test_a_daemon_goes_on_without_its_server_says_so_and_returns(small_model, server, block_clip, tmp_path):
    model = small_model.model_copy(update={"server": server.address})

    def provider():
        return [each.labels["provider"] for each in daemon.samples() if each.name.endswith("provider_info")]

    with Daemon(write_config(tmp_path, {"url": str(block_clip)}, model)) as daemon:
        daemon.wait_for(lambda: daemon.metric("keyframes_total"))
        assert [fetch(daemon.listen, path)[0] for path in ("/healthz", "/livez", "/readyz")] == [
            503,
            200,
            200,
        ]
        assert daemon.metric("model_server_missed_calls_total") and not daemon.metric("model_server_up")
        assert provider() == ["CPUExecutionProvider"] and not daemon.metric("cpu_fallback")
        daemon.wait_for(lambda: daemon.notices.count("STATUS=Watching, but the model server"))
        server.start()
        daemon.wait_for(lambda: fetch(daemon.listen, "/healthz")[0] == 200)
        assert daemon.metric("model_server_up") and provider() == ["Triton"]
        server.stop()
        daemon.wait_for(lambda: fetch(daemon.listen, "/healthz")[0] == 503)
        assert f"the model server at {server.address} does not answer" in daemon.log


def test_a_camera_with_a_server_leaves_the_gpu_alone(small_model, connect, monkeypatch):
    monkeypatch.setattr(cuda, "require_gpu", lambda: pytest.fail("it looked for a GPU"))
    models = connect(small_model, f"127.0.0.1:{free_port()}", device="cuda")
    assert models.encoder.provider == models.detector.provider == "CPUExecutionProvider"


def test_a_missing_client_is_told_in_one_line(model_config, monkeypatch):
    monkeypatch.setitem(sys.modules, "tritonclient", None)
    with pytest.raises(ConfigError, match=r"^model.server needs .*pip install '.\[server\]'`$"):
        load_models(model_config.model_copy(update={"server": f"127.0.0.1:{free_port()}"}))


def test_a_repository_for_a_gpu_is_written_without_one_and_replaces_only_its_own_models(
    small_model, tmp_path
):
    repository, options = tmp_path / "new/models", ["--detector", small_model.detector]
    prepare(*options, "--device", "cpu", "--triton", repository)
    [backbone] = repository.glob("resnet18-*")
    (backbone / "1").mkdir()
    (repository / "another").mkdir()
    assert "will run on a GPU in fp16" in prepare(*options, "--device", "cuda", "--triton", repository)
    assert (repository / "another").exists() and not (backbone / "1").exists()
    assert ["KIND_GPU" in each.read_text() for each in repository.glob("*/config.pbtxt")] == [True, True]
    graph = onnx.load(next(backbone.glob(f"*/{GRAPH}"))).graph
    assert sum(each.data_type == onnx.TensorProto.FLOAT16 for each in graph.initializer) > 20
    assert graph.input[0].type.tensor_type.shape.dim[0].dim_param
