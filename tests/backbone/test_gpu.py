import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner

from edge_summarizer.apps import gpu_check
from edge_summarizer.backbone import cuda
from edge_summarizer.backbone.build.fidelity import compare
from edge_summarizer.backbone.cache import GRAPH
from edge_summarizer.backbone.encoder import CPU
from edge_summarizer.backbone.loading import ensure_prepared, load_encoder
from edge_summarizer.backbone.recipe import CAMERA_SHAPE, recipe_for
from edge_summarizer.cli import cli
from edge_summarizer.errors import UserError


@pytest.fixture
def gpu():
    try:
        cuda.require_gpu()
    except cuda.GpuError as error:
        pytest.skip(f"needs a GPU: {error}")


@pytest.fixture(scope="module")
def half_on_cpu(float_config):
    """The GPU's graph and IO binding, on the CPU provider."""
    recipe = recipe_for(float_config, CAMERA_SHAPE, "cuda")
    facts = ensure_prepared(recipe)
    return cuda.BoundEncoder(
        onnxruntime.InferenceSession(recipe.build_folder / GRAPH, None, [CPU]), facts, "cpu"
    )


def on(device, model):
    return model.model_copy(update={"device": device})


def test_without_a_driver_cuda_is_an_error_and_auto_is_the_cpu(float_config, monkeypatch):
    monkeypatch.setattr(cuda, "has_driver", lambda: False)
    with pytest.raises(UserError, match=r"model\.device is cuda, but there is no NVIDIA driver"):
        load_encoder(on("cuda", float_config))
    assert load_encoder(on("auto", float_config)).provider == CPU
    assert "no GPU to check" in str(CliRunner().invoke(cli, ["check-gpu"]).exception)


def test_a_provider_that_fails_never_falls_back_in_silence(float_config, monkeypatch, caplog):
    """A driver is feigned, and no card can work within one byte, so ONNX Runtime really fails."""
    monkeypatch.setattr(cuda, "has_driver", lambda: True)
    monkeypatch.setattr(cuda, "require_gpu", lambda: None)
    model = float_config.model_copy(update={"gpu_memory": 1})
    with pytest.raises(UserError, match="ONNX Runtime cannot use the GPU"):
        load_encoder(on("cuda", model))
    assert load_encoder(on("auto", model)).provider == CPU
    assert "Using the CPU, since ONNX Runtime cannot use the GPU" in caplog.text


def test_bound_buffers_give_each_batch_its_own_features(half_on_cpu, crops, reference):
    half_on_cpu.warm_up()
    assert half_on_cpu.precision == "fp16"
    np.testing.assert_allclose(half_on_cpu(crops), reference, atol=0.03)


def test_the_check_compares_features_and_times_both_sides(half_on_cpu, float_config, crops, monkeypatch):
    monkeypatch.setattr(gpu_check, "drawn_crops", lambda seeds: crops[:6])
    found = gpu_check.compare_with_references(half_on_cpu, float_config, "cpu", calls=1)
    assert found.fidelity.is_faithful
    assert found.fidelity.length_error > 0
    assert 0 < found.speedup < np.inf


@pytest.mark.gpu
def test_cuda_features_are_faithful(gpu, float_config, crops, reference):
    encoder = load_encoder(on("cuda", float_config))
    assert (encoder.provider, encoder.precision) == (cuda.CUDA, "fp16")
    assert compare(encoder(crops), reference).is_faithful


@pytest.mark.gpu
def test_check_gpu_reports_its_findings(gpu, float_config):
    findings, _ = gpu_check.check_gpu(float_config)
    assert findings["provider"].startswith(cuda.CUDA)
    assert findings["fp16 against fp32"].endswith(": faithful")
