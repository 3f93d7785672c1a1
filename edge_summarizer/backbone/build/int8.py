"""Decides by measurement whether these weights run in int8 on this CPU."""

import tempfile
import time
from pathlib import Path

import numpy as np
from onnx import ModelProto

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.backbone.build.calibration import measure_activations
from edge_summarizer.backbone.build.fidelity import (
    CALIBRATION_SEEDS,
    JUDGING_SEEDS,
    compare,
    drawn_crops,
    harshened,
)
from edge_summarizer.backbone.build.graphs import save_optimized
from edge_summarizer.backbone.build.quantization import quantize
from edge_summarizer.backbone.cache import GRAPH, TENSORS, Facts
from edge_summarizer.backbone.encoder import Encoder, cpu_session, seconds_per_call
from edge_summarizer.backbone.recipe import vector_instructions

FLOAT_STAGES_TO_TRY = (1, 2)
LEAST_SPEEDUP = 1.25


def try_int8(model: ModelProto, folder: Path) -> Facts:
    """`folder` holds the fp32 build of `model`. Replace it if an int8 one is faithful and faster."""
    calibration, judging = _half_harshened(CALIBRATION_SEEDS), drawn_crops(JUDGING_SEEDS)
    reference, float_seconds = _measure(folder, judging)
    activations = measure_activations(model, calibration)
    for float_stages in FLOAT_STAGES_TO_TRY:
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            save_optimized(quantize(model, activations, float_stages, _largest_weight()), Path(scratch))
            features, seconds = _measure(Path(scratch), judging)
            fidelity, speedup = compare(features, reference), float_seconds / seconds
            measured = f"from stage {float_stages + 1} on: {fidelity}, {speedup:.1f} times as fast"
            if fidelity.is_faithful and speedup >= LEAST_SPEEDUP:
                for name in (GRAPH, TENSORS):
                    Path(scratch, name).replace(folder / name)
                return {"precision": "int8", "int8": f"accepted {measured}"}
    return {"precision": "fp32", "int8": f"refused {measured}"}


def _half_harshened(seeds: range) -> Pixels:
    crops = drawn_crops(seeds)
    harsh = np.arange(len(crops)) % 4 >= 2  # every other pair
    crops[harsh] = harshened(crops[harsh])
    return crops


def _measure(folder: Path, crops: Pixels) -> tuple[Floats, float]:
    encoder = Encoder(cpu_session(folder, threads=1), {"identity": "", "precision": ""})
    return encoder(crops), seconds_per_call(encoder, crops[: encoder.shape.batch], 9, time.process_time)


def _largest_weight() -> int:
    """Without VNNI, x86 adds pairs of products in 16 bits, which only 7-bit weights cannot overflow."""
    return 127 if any("vnni" in name or "asimd" in name for name in vector_instructions()) else 63
