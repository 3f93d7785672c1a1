"""Runs a prepared graph on ONNX Runtime."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.backbone.cache import GRAPH, Facts
from edge_summarizer.backbone.recipe import InputShape
from edge_summarizer.samples import Encode

CPU = "CPUExecutionProvider"
INPUT = "pictures"
OUTPUT = "features"


def session_options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors only
    # An idle worker would otherwise burn about 50 ms of CPU after every call.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def cpu_session(folder: Path, threads: int) -> onnxruntime.InferenceSession:
    options = session_options(threads)
    # Already optimised. Left alone, its tensors stay mapped from the file and shared between processes.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(folder / GRAPH, options, providers=[CPU])


class Encoder:
    """RGB pictures (count, side, side, 3) to features (count, width). Call it from one thread at a time."""

    def __init__(self, session: onnxruntime.InferenceSession, facts: Facts) -> None:
        self._session = session
        self.shape = InputShape(*session.get_inputs()[0].shape[:2])
        self.width: int = session.get_outputs()[0].shape[1]
        self.provider: str = session.get_providers()[0]
        self.identity: str = facts["identity"]
        """Changes with the backbone and its weights, but not with precision, shape or device."""
        self.precision: str = facts["precision"]
        self.facts = facts

    def __call__(self, pictures: Pixels) -> Floats:
        batch, side = self.shape
        if pictures.dtype != np.uint8 or pictures.shape[1:] != (side, side, 3):
            raise ValueError(
                f"expected uint8 (count, {side}, {side}, 3), not {pictures.dtype} {pictures.shape}"
            )
        features = np.empty((len(pictures), self.width), np.float32)
        for start in range(0, len(pictures), batch):
            part = pictures[start : start + batch]
            # The graph has one shape, since a GPU would search for kernels again for each new one.
            padded = np.zeros((batch, side, side, 3), np.uint8)
            padded[: len(part)] = part
            features[start : start + batch] = self._run(padded)[: len(part)]
        return features

    def _run(self, batch: Pixels) -> Floats:
        features: Floats = self._session.run([OUTPUT], {INPUT: batch})[0]
        return features


def seconds_per_call(encode: Encode, batch: Pixels, calls: int, clock: Callable[[], float]) -> float:
    """The median, so that neither the first call nor a busy neighbour decides."""
    durations = []
    for _ in range(calls):
        started = clock()
        encode(batch)
        durations.append(clock() - started)
    return float(np.median(durations))
