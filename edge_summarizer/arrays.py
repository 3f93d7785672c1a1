"""The array types that pass between packages, and the few sums that all of them do."""

from math import ceil, floor

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]
Flags = NDArray[np.bool_]


def unit_length(features: Floats) -> Floats:
    scaled: Floats = features / np.maximum(np.linalg.norm(features, axis=-1, keepdims=True), 1e-12)
    return scaled


def quantile(values: np.ndarray, share: float) -> float:
    """As `np.quantile` of a flat array, which takes many times as long over a few hundred values."""
    ranked, place = np.sort(values), share * (len(values) - 1)
    lower, upper = float(ranked[floor(place)]), float(ranked[ceil(place)])
    return lower + (upper - lower) * (place % 1)


def median(values: Floats) -> np.float32:
    return np.float32(quantile(values, 0.5))


def sigmoid(values: np.ndarray) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values), np.float32)
