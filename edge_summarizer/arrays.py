"""The array types that pass between packages, and what all of them do to embeddings."""

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]
Flags = NDArray[np.bool_]


def unit_length(features: Floats) -> Floats:
    scaled: Floats = features / np.maximum(np.linalg.norm(features, axis=-1, keepdims=True), 1e-12)
    return scaled


def sigmoid(values: np.ndarray) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values), np.float32)
