"""What `check-gpu` measures. This imports torch, for a speed to compare with."""

import subprocess
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
import torchvision

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.backbone.build.fidelity import JUDGING_SEEDS, Fidelity, compare, drawn_crops
from edge_summarizer.backbone.build.weights import Classifier
from edge_summarizer.backbone.encoder import Encoder, seconds_per_call
from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.config.schema import ModelConfig

TIMED_CALLS = 200


class Comparison(NamedTuple):
    fidelity: Fidelity
    pictures_per_second: float
    torch_pictures_per_second: float

    @property
    def speedup(self) -> float:
        return self.pictures_per_second / self.torch_pictures_per_second


def check_gpu(model: ModelConfig) -> tuple[dict[str, str], bool]:
    """The findings by name, and whether the card gives the right embeddings. Speed is only reported."""
    before_mib = _used_mib()
    encoder = load_encoder(model.model_copy(update={"device": "cuda"}))
    after_mib = _used_mib()
    torch_device = "cuda" if torch.cuda.is_available() else "cpu"
    found = compare_with_references(encoder, model, torch_device, TIMED_CALLS)
    is_faithful = found.fidelity.is_faithful
    findings = {
        "card": torch.cuda.get_device_name() if torch_device == "cuda" else "unknown: torch has no CUDA",
        "provider": f"{encoder.provider}, {encoder.identity} in {encoder.precision}",
        "fp16 against fp32": f"{found.fidelity}: {'faithful' if is_faithful else 'NOT faithful'}",
        "pictures per second": f"{found.pictures_per_second:.0f}",
        "torch eager fp32": f"{found.torch_pictures_per_second:.0f}, on {torch_device}",
        "speed-up": f"{found.speedup:.2f}",
        "GPU memory per camera": (
            "unknown: nvidia-smi did not tell"
            if before_mib is None or after_mib is None
            else f"{after_mib - before_mib} MiB"
        ),
    }
    return findings, is_faithful


def compare_with_references(
    encoder: Encoder,
    model: ModelConfig,
    torch_device: str,
    calls: int,
    clock: Callable[[], float] = time.perf_counter,
) -> Comparison:
    """Classifier against fp32 on the CPU, and speed against torch. Both speeds include the copies."""
    crops = drawn_crops(JUDGING_SEEDS)
    reference = load_encoder(model.model_copy(update={"device": "cpu", "precision": "float"}))
    # Only its speed counts, which does not depend on the weights.
    network = Classifier(torchvision.models.get_model(model.backbone)).eval().to(torch_device)

    @torch.inference_mode()
    def encode_with_torch(pictures: Pixels) -> Floats:
        features: Floats = network(torch.from_numpy(pictures).to(torch_device)).cpu().numpy()
        return features

    batch = crops[: encoder.shape.batch]
    ours, theirs = (
        len(batch) / seconds_per_call(encode, batch, calls, clock) for encode in (encoder, encode_with_torch)
    )
    return Comparison(compare(encoder(crops), reference(crops)), ours, theirs)


def _used_mib() -> int | None:
    """Over all cards and processes, since a container hides which process uses what."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    try:
        return sum(map(int, subprocess.check_output(query, text=True, timeout=30).split()))
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
