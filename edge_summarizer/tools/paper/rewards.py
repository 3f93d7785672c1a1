"""What each method rewards in one video."""

import numpy as np

from edge_summarizer.arrays import Flags, Floats, unit_length

DR_DSN_NEAR_SAMPLES = 20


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


class PaperReward:
    """Equation 3."""

    def __init__(self, features: Floats) -> None:
        # T features span at most T dimensions. In those, every distance is the same and far cheaper.
        self._features: Floats = np.asarray(np.linalg.qr(unit_length(features).T, mode="r")).T.copy()

    def __call__(self, picked: Flags) -> float:
        return diversity(self._features[picked]) + representativeness(self._features, picked)


class DrDsnReward:
    """Half the sum of the two terms, with distant pairs counted as unlike, and squared distances."""

    def __init__(self, features: Floats) -> None:
        unit = unit_length(features)
        self._cosines = unit @ unit.T
        apart = np.abs(np.subtract.outer(np.arange(len(unit)), np.arange(len(unit))))
        self._near_cosines = self._cosines * ((apart > 0) & (apart <= DR_DSN_NEAR_SAMPLES))

    def __call__(self, picked: Flags) -> float:
        count = int(picked.sum())
        if not count:
            return 0.0
        chosen = picked.astype(np.float32)
        diverse = 1 - chosen @ self._near_cosines @ chosen / (count * (count - 1)) if count > 1 else 0
        squared_distances = 2 - 2 * self._cosines[picked].max(axis=0)
        return float(diverse + np.exp(-squared_distances.mean())) / 2


class PricedCoverage:
    """Ours: each centred feature's cosine with the nearest picked one, summed, less a price per pick."""

    def __init__(self, features: Floats, price: float) -> None:
        centred = centre(features)
        self._likeness = np.maximum(centred @ centred.T, 0)
        self._price = price

    def __call__(self, picked: Flags) -> float:
        return float(self._likeness[picked].max(axis=0, initial=0).sum() - self._price * picked.sum())

    def gains(self, picked: Flags) -> Floats:
        """For each sample, the reward with it picked less the reward without, the other picks being fixed."""
        steps = np.arange(len(picked))
        offers = self._likeness * picked[:, None]
        nearest = offers.argmax(axis=0)
        best = offers[nearest, steps]
        offers[nearest, steps] = 0
        lost_if_dropped = np.bincount(nearest, best - offers.max(axis=0), minlength=len(picked))
        won_if_added = np.maximum(self._likeness - best, 0).sum(axis=1)
        return (np.where(picked, lost_if_dropped, won_if_added) - self._price).astype(np.float32)


def centre(features: Floats) -> Floats:
    """Unit directions from the video's mean feature, which plays the part of the daemon's background."""
    unit = unit_length(features)
    return unit_length(unit - unit.mean(axis=0))
