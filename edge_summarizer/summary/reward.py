"""The paper's reward, for features of unit length."""

import numpy as np

from edge_summarizer.arrays import Flags, Floats


def unit_length(features: Floats) -> Floats:
    scaled: Floats = features / np.maximum(np.linalg.norm(features, axis=-1, keepdims=True), 1e-12)
    return scaled


def diversity(features: Floats) -> float:
    """Equation 1: the mean of 1 - cosine over pairs of the picked `features`. One pick has none."""
    count = len(features)
    if count < 2:
        return 0.0
    cosines = features @ features.T
    return float(1 - (cosines.sum() - cosines.trace()) / (count * (count - 1)))


def representativeness(features: Floats, picked: Flags) -> float:
    """Equation 2: exp of minus the mean distance from each feature to the nearest picked one."""
    if not picked.any():
        return 0.0
    nearest = (features @ features[picked].T).max(axis=1)
    return float(np.exp(-np.sqrt(np.maximum(2 - 2 * nearest, 0)).mean()))
