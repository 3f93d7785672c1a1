"""Runs a detector's graph on ONNX Runtime. docs/models.md has the contract that such a graph must keep."""

import numpy as np
import onnxruntime

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.models.cache import Metadata
from edge_summarizer.models.sessions import CPU, INPUT
from edge_summarizer.samples import NAMED_KINDS

OUTPUTS = ["boxes", "scores"]
# A convolutional network halves its maps five times.
SIDE_STEP = 32


class OnnxDetector:
    """A `Detector`. Call it from one thread at a time."""

    def __init__(self, session: onnxruntime.InferenceSession, metadata: Metadata) -> None:
        self.session = session
        self._fixed_height, self._fixed_width = (
            side if isinstance(side, int) else None for side in session.get_inputs()[0].shape[1:3]
        )
        self.provider: str = session.get_providers()[0]
        self.identity: str = metadata["identity"]
        self.precision: str = metadata["precision"]
        self.metadata = metadata

    def input_size(self, width: float, height: float) -> tuple[int, int]:
        return self._fixed_width or in_steps(width), self._fixed_height or in_steps(height)

    def __call__(self, picture: Pixels) -> tuple[Floats, Floats]:
        boxes, scores = self.session.run(OUTPUTS, {INPUT: picture[None]})
        return boxes[0], scores[0]

    def rest(self) -> None:
        """Gives back the 45 MB that its calls work in. ONNX Runtime does that only at the end of a call."""
        if self.provider == CPU:
            options = onnxruntime.RunOptions()
            options.add_run_config_entry("memory.enable_memory_arena_shrinkage", "cpu:0")
            width, height = self.input_size(0, 0)
            self.session.run(OUTPUTS, {INPUT: np.zeros((1, height, width, 3), np.uint8)}, options)

    def try_out(self) -> None:
        """Raises ValueError, or an error of ONNX Runtime, if the graph breaks the contract."""
        width, height = self.input_size(640, 360)
        boxes, scores = self(np.random.default_rng(0).integers(0, 256, (height, width, 3), np.uint8))
        if boxes.shape[1:] != (4,) or scores.shape != (len(boxes), len(NAMED_KINDS)):
            raise ValueError(f"it gave boxes of shape {(1, *boxes.shape)} and scores of {(1, *scores.shape)}")
        if not (((scores >= 0) & (scores < 1.01)).all() and (np.abs(boxes - 0.5) < 2).all()):
            raise ValueError("its scores are no probabilities, or its boxes no fractions of the picture")


def in_steps(side: float) -> int:
    return SIDE_STEP * max(1, round(side / SIDE_STEP))
