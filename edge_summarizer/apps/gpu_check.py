"""What `check-gpu` measures. This imports torch, for a speed to compare with."""

import subprocess
import time
from collections.abc import Callable
from typing import NamedTuple

import torch
import torchvision

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.build.drawn import JUDGING_SEEDS, drawn_crops, drawn_pictures
from edge_summarizer.models.build.embedding import CAMERA_STAGE
from edge_summarizer.models.build.fidelity import (
    DetectionFidelity,
    EmbeddingFidelity,
    compare_detections,
    compare_features,
)
from edge_summarizer.models.build.weights import Stages
from edge_summarizer.models.detector import OnnxDetector
from edge_summarizer.models.encoder import Encoder
from edge_summarizer.models.loading import load_detector, load_encoder
from edge_summarizer.models.sessions import seconds_per_call

TIMED_CALLS = 200


class EncoderCheck(NamedTuple):
    fidelity: EmbeddingFidelity
    pictures_per_second: float
    torch_pictures_per_second: float

    @property
    def speedup(self) -> float:
        return self.pictures_per_second / self.torch_pictures_per_second


def check_gpu(model: ModelConfig) -> tuple[dict[str, str], bool]:
    """The findings by name, and whether the card gives the right results. Speed is only reported."""
    before_mib = _used_mib()
    on_gpu = model.model_copy(update={"device": "cuda", "server": None})
    encoder, detector = load_encoder(on_gpu), load_detector(on_gpu)
    after_mib = _used_mib()
    torch_device = "cuda" if torch.cuda.is_available() else "cpu"
    found = compare_with_references(encoder, model, torch_device, TIMED_CALLS)
    detections, detector_seconds = check_detector(detector, model, TIMED_CALLS)
    findings = {
        "card": torch.cuda.get_device_name() if torch_device == "cuda" else "unknown: torch has no CUDA",
        "provider": f"{encoder.provider}, {encoder.identity} in {encoder.precision}",
        "fp16 against fp32": _verdict(found.fidelity),
        "pictures per second": f"{found.pictures_per_second:.0f}",
        "torch eager fp32": f"{found.torch_pictures_per_second:.0f}, on {torch_device}",
        "speed-up": f"{found.speedup:.2f}",
        "detector": f"{detector.provider}, {detector.identity} in {detector.precision}",
        "detector against fp32": _verdict(detections),
        "detector calls a second": f"{1 / detector_seconds:.0f}",
        "GPU memory per camera": (
            "unknown: nvidia-smi did not tell"
            if before_mib is None or after_mib is None
            else f"{after_mib - before_mib} MiB"
        ),
    }
    return findings, found.fidelity.is_faithful and detections.is_faithful


def _verdict(fidelity: EmbeddingFidelity | DetectionFidelity) -> str:
    return f"{fidelity}: {'faithful' if fidelity.is_faithful else 'NOT faithful'}"


def _reference(model: ModelConfig) -> ModelConfig:
    return model.model_copy(update={"device": "cpu", "precision": "float"})


def check_detector(detector: OnnxDetector, model: ModelConfig, calls: int) -> tuple[DetectionFidelity, float]:
    """Its detections against fp32 on the CPU, and the seconds that a call takes."""
    pictures, reference = drawn_pictures(JUDGING_SEEDS), load_detector(_reference(model))
    fidelity = compare_detections([*map(detector, pictures)], [*map(reference, pictures)])
    return fidelity, seconds_per_call(detector, pictures[0], calls, time.perf_counter)


def compare_with_references(
    encoder: Encoder,
    model: ModelConfig,
    torch_device: str,
    calls: int,
    clock: Callable[[], float] = time.perf_counter,
) -> EncoderCheck:
    """Features against fp32 on the CPU, and speed against torch. Both speeds include the copies."""
    crops = drawn_crops(JUDGING_SEEDS)
    reference = load_encoder(_reference(model))
    # Only its speed counts, which does not depend on the weights.
    network = Stages(torchvision.models.get_model(model.backbone), CAMERA_STAGE).eval().to(torch_device)

    @torch.inference_mode()
    def encode_with_torch(pictures: Pixels) -> Floats:
        features: Floats = network(torch.from_numpy(pictures).to(torch_device)).mean(-1).cpu().numpy()
        return features

    batch = crops[: encoder.shape.batch]
    ours, theirs = (
        len(batch) / seconds_per_call(encode, batch, calls, clock) for encode in (encoder, encode_with_torch)
    )
    return EncoderCheck(compare_features(encoder(crops), reference(crops)), ours, theirs)


def _used_mib() -> int | None:
    """Over all cards and processes, since a container hides which process uses what."""
    query = ["nvidia-smi", "--query-gpu=memory.used", "--format=csv,noheader,nounits"]
    try:
        return sum(map(int, subprocess.check_output(query, text=True, timeout=30).split()))
    except (OSError, ValueError, subprocess.SubprocessError):
        return None
