"""The array types that pass between packages, and the few sums that all of them do."""

import hashlib
from functools import cache
from math import ceil, floor

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Pixels = NDArray[np.uint8]
Flags = NDArray[np.bool_]


def unit_length(features: Floats) -> Floats:
    scaled: Floats = features / np.maximum(np.sqrt(np.vecdot(features, features)), 1e-12)[..., None]
    return scaled


def projected(features: Floats, width: int) -> Floats:
    """A fixed random projection, which keeps cosines about as they are."""
    return features @ _random_signs(features.shape[-1], width)


@cache
def _random_signs(rows: int, columns: int) -> Floats:
    """They come from a hash, as numpy's generators may change with a release."""
    noise = hashlib.shake_128(b"edge-summarizer feature 1").digest(rows * columns // 8)
    bits = np.unpackbits(np.frombuffer(noise, np.uint8)).reshape(rows, columns)
    return (2.0 * bits - 1).astype(np.float32)


def quantile(values: np.ndarray, share: float) -> float:
    """As `np.quantile` of a flat array, which takes many times as long over a few hundred values."""
    ranked, place = np.sort(values), share * (len(values) - 1)
    lower, upper = float(ranked[floor(place)]), float(ranked[ceil(place)])
    return lower + (upper - lower) * (place % 1)


def median(values: Floats) -> np.float32:
    return np.float32(quantile(values, 0.5))


def sigmoid(values: np.ndarray) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values), np.float32)


def knapsack(values: NDArray[np.floating], lengths: NDArray[np.integer], capacity: int) -> Flags:
    """The items of greatest total value whose lengths add up to at most `capacity`."""
    best = np.zeros(capacity + 1)
    improves = np.zeros((len(values), capacity + 1), bool)
    for item, (value, length) in enumerate(zip(values, lengths, strict=True)):
        if length <= capacity:
            with_item = best[: capacity + 1 - length] + value
            improves[item, length:] = with_item > best[length:]
            best[length:] = np.maximum(best[length:], with_item)
    chosen = np.zeros(len(values), bool)
    for item in reversed(range(len(values))):
        if improves[item, capacity]:
            chosen[item] = True
            capacity -= lengths[item]
    return chosen
