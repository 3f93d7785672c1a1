"""Decides by measurement whether a network runs in int8 on this CPU."""

import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

from onnx import ModelProto

from edge_summarizer.arrays import Pixels
from edge_summarizer.models.build.calibration import measure_activations
from edge_summarizer.models.build.drawn import (
    CALIBRATION_SEEDS,
    JUDGING_SEEDS,
    drawn_crops,
    drawn_pictures,
    half_harshened,
)
from edge_summarizer.models.build.fidelity import (
    DetectionFidelity,
    EmbeddingFidelity,
    compare_detections,
    compare_features,
)
from edge_summarizer.models.build.graphs import save_optimized
from edge_summarizer.models.build.quantization import quantize
from edge_summarizer.models.cache import GRAPH, TENSORS, Metadata
from edge_summarizer.models.detector import OnnxDetector
from edge_summarizer.models.encoder import Encoder
from edge_summarizer.models.recipe import vector_instructions
from edge_summarizer.models.sessions import cpu_session

LEAST_SPEEDUP = 1.25
NO_FACTS = {"identity": "", "precision": ""}


class Trial(NamedTuple):
    """How one kind of network is put to the test."""

    draw: Callable[[range], Pixels]
    run: Callable[[Any, Pixels], Any]
    """From a session and pictures to what `compare` takes."""
    compare: Callable[[Any, Any], EmbeddingFidelity | DetectionFidelity]
    float_stages: tuple[int, ...]
    """How many of the ResNet's stages stay in fp32, in each attempt. The first does most of the harm."""


ENCODER_TRIAL = Trial(
    drawn_crops, lambda session, crops: Encoder(session, NO_FACTS)(crops), compare_features, (1, 2)
)
DETECTOR_TRIAL = Trial(
    drawn_pictures,
    lambda session, pictures: list(map(OnnxDetector(session, NO_FACTS), pictures)),
    compare_detections,
    (0, 1),
)


def try_int8(model: ModelProto, folder: Path, trial: Trial) -> Metadata:
    """`folder` holds the fp32 build of `model`. Replace it if an int8 one is faithful and faster."""
    judging = trial.draw(JUDGING_SEEDS)

    def measure(build: Path) -> tuple[Any, float]:
        session = cpu_session(build, threads=1)
        trial.run(session, judging[:1])  # the first call allocates
        started = time.process_time()
        return trial.run(session, judging), time.process_time() - started

    reference, float_seconds = measure(folder)
    activations = measure_activations(model, half_harshened(trial.draw(CALIBRATION_SEEDS)))
    for float_stages in trial.float_stages:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            save_optimized(quantize(model, activations, float_stages, _largest_weight()), Path(scratch))
            results, seconds = measure(Path(scratch))
            fidelity, speedup = trial.compare(results, reference), float_seconds / seconds
            measured = f"from stage {float_stages + 1} on: {fidelity}, {speedup:.1f} times as fast"
            if fidelity.is_faithful and speedup >= LEAST_SPEEDUP:
                for name in (GRAPH, TENSORS):
                    Path(scratch, name).replace(folder / name)
                return {"precision": "int8", "int8": f"accepted {measured}"}
    return {"precision": "fp32", "int8": f"refused {measured}"}


def _largest_weight() -> int:
    """Without VNNI, x86 adds pairs of products in 16 bits, which only 7-bit weights cannot overflow."""
    return 127 if any("vnni" in name or "asimd" in name for name in vector_instructions()) else 63
