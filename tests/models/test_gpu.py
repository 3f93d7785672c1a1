from contextlib import nullcontext

import numpy as np
import onnxruntime
import pytest
from click.testing import CliRunner

from edge_summarizer.apps import gpu_check
from edge_summarizer.cli import cli
from edge_summarizer.errors import UserError
from edge_summarizer.models import cuda
from edge_summarizer.models.build.fidelity import DetectionFidelity, compare_features
from edge_summarizer.models.cache import GRAPH
from edge_summarizer.models.loading import ensure_prepared, load_detector, load_encoder
from edge_summarizer.models.recipe import CAMERA_SHAPE, recipe_for
from edge_summarizer.models.sessions import CPU
from tests.support.deployment import run_tool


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
    metadata = ensure_prepared(recipe)
    return cuda.BoundEncoder(
        onnxruntime.InferenceSession(recipe.build_folder / GRAPH, None, [CPU]), metadata, "cpu"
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
    np.testing.assert_allclose(half_on_cpu(crops), reference, atol=0.1)  # features reach 10


def test_the_check_compares_features_and_times_both_sides(half_on_cpu, float_config, crops, monkeypatch):
    monkeypatch.setattr(gpu_check, "drawn_crops", lambda seeds: crops[:6])
    # Read before and after each side's one call: ours takes 0.5 s, and torch's 2 s.
    clock = iter([0, 0.5, 10, 12]).__next__
    found = gpu_check.compare_with_references(half_on_cpu, float_config, "cpu", calls=1, clock=clock)
    assert found.fidelity.is_faithful
    assert found.fidelity.length_error > 0
    batch = half_on_cpu.shape.batch
    assert (found.pictures_per_second, found.torch_pictures_per_second) == (batch / 0.5, batch / 2)
    assert found.speedup == 4


@pytest.mark.parametrize(("scale", "passes"), [(1, True), (-1, False)])
def test_a_slow_card_passes_and_a_wrong_one_fails(
    half_on_cpu, model_config, float_config, reference, monkeypatch, scale, passes
):
    features = reference.copy()
    features[::2] *= scale
    slow = gpu_check.EncoderCheck(compare_features(features, reference), 1, 100)
    monkeypatch.setattr(gpu_check, "load_encoder", lambda model: half_on_cpu)
    monkeypatch.setattr(gpu_check, "load_detector", lambda model: load_detector(on("cpu", model_config)))
    monkeypatch.setattr(gpu_check, "check_detector", lambda *arguments: (DetectionFidelity(1, 0), 0.1))
    monkeypatch.setattr(gpu_check, "compare_with_references", lambda *arguments: slow)
    findings, passed = gpu_check.check_gpu(float_config)
    assert (findings["speed-up"], passed) == ("0.01", passes)


@pytest.mark.parametrize(
    ("version", "capability", "complaint"),
    [
        (13_000, 75, None),
        (13_010, 120, None),
        (12_080, 86, "CUDA 12.8 on a card of compute capability 8.6.*driver 580 or later"),
        (13_000, 61, "CUDA 13.0 on a card of compute capability 6.1.*a Turing"),
        (13_000, 100, "no kernels for compute capability 10.0"),
    ],
)
def test_an_old_driver_or_card_is_named(tmp_path, monkeypatch, version, capability, complaint):
    source, driver = tmp_path / "driver.c", tmp_path / "driver.so"
    source.write_text(f"""
        int cuInit(unsigned flags) {{ return 0; }}
        int cuDriverGetVersion(int *version) {{ *version = {version}; return 0; }}
        int cuDeviceGet(int *card, int place) {{ *card = 9; return 0; }}
        int cuDeviceGetAttribute(int *value, int name, int card) {{
            *value = name == 75 ? {capability} / 10 : {capability} % 10;
            return card != 9;
        }}""")
    assert run_tool("gcc", "-shared", "-o", driver, source).returncode == 0
    monkeypatch.setattr(cuda, "DRIVER", str(driver))
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [cuda.CUDA])
    expected = pytest.raises(cuda.GpuError, match=complaint)
    with expected if complaint else nullcontext():
        cuda.require_gpu()


@pytest.mark.parametrize(("machine", "advice"), [("aarch64", "for the CPU alone"), ("x86_64", "--gpu")])
def test_the_gpu_install_is_advised_only_where_it_helps(monkeypatch, machine, advice):
    monkeypatch.setattr(cuda, "has_driver", lambda: True)
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: [CPU])
    monkeypatch.setattr("platform.machine", lambda: machine)
    with pytest.raises(cuda.GpuError, match=advice):
        cuda.require_gpu()


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("CUDA failure 2: out of memory ; GPU=0 ; hostname=box", "(CUDA failure 2: out of memory)"),
        ("Available memory of 0 is smaller than requested", "smaller than requested)"),
        ("CUDA failure 209: no kernel image is available ; GPU=0", "available). Use a card of"),
    ],
)
def test_the_cause_at_the_end_of_a_long_error_is_kept(tmp_path, monkeypatch, ending, cause):
    def fail(*arguments, **options):
        raise RuntimeError("cuda_call.cc:129 onnxruntime::CudaCall(ERRTYPE, const char*)\n" * 9 + ending)

    monkeypatch.setattr(onnxruntime, "preload_dlls", fail)
    with pytest.raises(cuda.GpuError) as caught:
        cuda.open_encoder(tmp_path, {}, 1)
    assert cause in str(caught.value)
    assert "\n" not in str(caught.value)


@pytest.mark.gpu
def test_cuda_features_are_faithful(gpu, float_config, crops, reference):
    encoder = load_encoder(on("cuda", float_config))
    assert (encoder.provider, encoder.precision) == (cuda.CUDA, "fp16")
    assert compare_features(encoder(crops), reference).is_faithful


@pytest.mark.gpu
def test_check_gpu_reports_its_findings(gpu, float_config):
    findings, _ = gpu_check.check_gpu(float_config)
    assert findings["provider"].startswith(cuda.CUDA)
    assert findings["fp16 against fp32"].endswith(": faithful")
