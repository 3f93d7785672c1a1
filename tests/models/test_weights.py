import http.server
import os
import subprocess
import sys
import threading

import numpy as np
import pytest
import safetensors.torch
import torch
import torchvision

from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.errors import ConfigError
from edge_summarizer.models.build.prepare import prepare
from edge_summarizer.models.build.seeded import write_seeded_weights
from edge_summarizer.models.build.weights import HUB_REVISIONS, download_weights, load_network
from edge_summarizer.models.loading import load_encoder
from edge_summarizer.models.recipe import CAMERA_SHAPE, recipe_for


@pytest.fixture(scope="module")
def small_weights(tmp_path_factory):
    return write_seeded_weights("resnet18", tmp_path_factory.mktemp("weights") / "resnet18.safetensors")


def test_resnet152_from_a_local_file_equals_torchvision(tmp_path, crops):
    weights = write_seeded_weights("resnet152", tmp_path / "resnet152.pth")
    model = ModelConfig(weights=weights, device="cpu", precision="float", cache_dir=tmp_path)
    prepare(recipe_for(model, CAMERA_SHAPE, "cpu-float"))
    encoder = load_encoder(model)

    resnet = torchvision.models.resnet152().eval()
    resnet.load_state_dict(torch.load(weights))
    usual = torchvision.models.ResNet152_Weights.DEFAULT.transforms()
    pictures = torch.from_numpy(crops[:3]).permute(0, 3, 1, 2) / 255
    with torch.no_grad():
        third_stage = torch.nn.Sequential(*list(resnet.children())[:7])
        maps = third_stage(torchvision.transforms.Normalize(usual.mean, usual.std)(pictures))
    expected, found = (
        torch.nn.functional.adaptive_avg_pool2d(maps, (4, 1)).flatten(1).numpy(),
        encoder(crops[:3]),
    )

    assert (encoder.width, encoder.identity[:10]) == (4096, "resnet152-")
    assert 0.01 < np.abs(expected[0] - expected[1]).mean() < 10
    # Ours are centred, which differences do not show.
    np.testing.assert_allclose(np.diff(found, axis=0), np.diff(expected, axis=0), atol=1e-3)


def test_a_training_checkpoint_gives_the_same_network_as_a_plain_file(small_weights, tmp_path):
    tensors = safetensors.torch.load_file(small_weights)
    wrapped = {f"module.{name}": value for name, value in tensors.items() if "num_batches" not in name}
    torch.save({"epoch": 3, "state_dict": wrapped}, tmp_path / "checkpoint.pth.tar")
    picture = torch.randint(256, (1, 32, 32, 3), dtype=torch.uint8)
    plain, other = (
        load_network("resnet18", path) for path in (small_weights, tmp_path / "checkpoint.pth.tar")
    )
    assert torch.equal(plain(picture), other(picture))


def test_weights_of_another_backbone_are_refused(small_weights):
    with pytest.raises(ConfigError, match=r"does not hold resnet50 weights.*model\.backbone"):
        load_network("resnet50", small_weights)


def test_weights_for_other_classes_give_the_same_network(small_weights, tmp_path):
    tensors = safetensors.torch.load_file(small_weights) | {"fc.weight": torch.zeros(7, 512)}
    torch.save(tensors, tmp_path / "seven.pth")
    picture = torch.randint(256, (1, 32, 32, 3), dtype=torch.uint8)
    plain, other = (load_network("resnet18", path) for path in (small_weights, tmp_path / "seven.pth"))
    assert torch.equal(plain(picture), other(picture))


def test_weights_that_are_not_finite_are_refused(small_weights, tmp_path):
    tensors = safetensors.torch.load_file(small_weights)
    torch.save(tensors | {"bn1.bias": torch.full((64,), torch.nan)}, tmp_path / "diverged.pth")
    with pytest.raises(ConfigError, match="not finite"):
        load_network("resnet18", tmp_path / "diverged.pth")


@pytest.mark.parametrize("name", ["cut.safetensors", "cut.pth"])
def test_a_broken_file_is_named(small_weights, tmp_path, name):
    (tmp_path / name).write_bytes(small_weights.read_bytes()[:100_000])
    with pytest.raises(ConfigError, match=f"{name} is not a"):
        load_network("resnet18", tmp_path / name)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(ConfigError, match=r"absent\.pth: No such file"):
        load_encoder(ModelConfig(weights=tmp_path / "absent.pth", device="cpu", cache_dir=tmp_path))


def test_new_weights_under_the_old_name_are_prepared_anew(tmp_path):
    model = ModelConfig(weights=tmp_path / "mine.pth", cache_dir=tmp_path)
    folders = set()
    for content in (b"old", b"new"):
        model.weights.write_bytes(content)
        folders.add(recipe_for(model, CAMERA_SHAPE, "cpu-float").folder)
    assert len(folders) == 2


def test_a_refusing_hub_gives_one_line_with_both_ways_out(tmp_path):
    class Refuse(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            self.send_error(403)

    with http.server.HTTPServer(("127.0.0.1", 0), Refuse) as hub:
        threading.Thread(target=hub.serve_forever, daemon=True).start()
        environment = {name: value for name, value in os.environ.items() if not name.startswith("HF_")}
        environment |= {"HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}", "HF_HOME": str(tmp_path / "hf")}
        command = [sys.executable, "-m", "edge_summarizer", "prepare", "--cache-dir", tmp_path]
        result = subprocess.run(command, env=environment, capture_output=True, text=True, timeout=600)
        hub.shutdown()
    assert result.returncode == 1
    assert "Traceback" not in result.stderr
    for words in ("timm/resnet152.a1_in1k", "HTTP 403", "model.weights", "model.backbone"):
        assert words in result.stderr.splitlines()[-1]
    assert "--backbone" not in result.stderr  # `run` and `check` have no such option
    assert not list(tmp_path.rglob("*.onnx"))


def test_the_pinned_revision_is_taken_and_not_the_main_branch(tmp_path, monkeypatch):
    repository = tmp_path / "models--timm--resnet18.a1_in1k"
    for revision in (HUB_REVISIONS["resnet18"], "f" * 40):
        (repository / "snapshots" / revision).mkdir(parents=True)
        (repository / "snapshots" / revision / "model.safetensors").write_text(revision)
    (repository / "refs").mkdir()
    (repository / "refs/main").write_text("f" * 40)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(tmp_path))
    assert download_weights("resnet18", tmp_path).read_text() == HUB_REVISIONS["resnet18"]
