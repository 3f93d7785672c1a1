"""Runs the ResNet's graph on ONNX Runtime."""

from typing import TYPE_CHECKING

import numpy as np
import onnxruntime

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.models.cache import Metadata
from edge_summarizer.models.recipe import InputShape
from edge_summarizer.models.sessions import INPUT

if TYPE_CHECKING:
    from edge_summarizer.models.triton import ModelServer

OUTPUT = "features"


class Encoder:
    """RGB pictures (count, side, side, 3) to features (count, width). Call it from one thread at a time."""

    server: "ModelServer | None" = None

    def __init__(self, session: onnxruntime.InferenceSession, metadata: Metadata) -> None:
        self.session = session
        self.shape = InputShape(*session.get_inputs()[0].shape[:2])
        self.width: int = session.get_outputs()[0].shape[1]
        self.provider: str = session.get_providers()[0]
        self.identity: str = metadata["identity"]
        """Changes with the backbone and its weights, but not with precision, shape or device."""
        self.feature_kind = f"{self.identity}-stripes"
        """Features can be compared only with those of the same kind."""
        self.precision: str = metadata["precision"]
        self.metadata = metadata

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
        features: Floats = self.session.run([OUTPUT], {INPUT: batch})[0]
        return features
