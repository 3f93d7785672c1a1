"""Knowing a nuisance again: something unnamed that stays in one place and keeps coming back."""

import numpy as np

from edge_summarizer.arrays import Floats, unit_length
from edge_summarizer.select.sightings import LOOK, PLACE, PROTECTED, QUALITY, SIZE

# A nuisance recurs if the like of it was seen in this many minutes of one hour. A daily intruder does not.
RECURRING_MINUTES = 5
NEIGHBOURS = 3
# `spot_distance` at which a thing is surely the same nuisance, and surely not.
SAME_NUISANCE, OTHER_THING = 1.25, 1.8
LOOK_WEIGHT = 1.2


def is_protected(rows: Floats) -> bool:
    return bool(rows[:, PROTECTED].any())


def spot_of(rows: Floats) -> Floats:
    """One row that stands for a thing which stays where it is."""
    spot = np.asarray(rows[rows[:, QUALITY] > 0].mean(axis=0), np.float32)
    spot[LOOK] = unit_length(spot[LOOK])
    return spot


def spot_distance(spot: Floats, others: Floats) -> Floats:
    """Between spots, in place, size and look."""
    extent = np.exp(np.maximum(spot[SIZE], others[:, SIZE]))
    place = np.linalg.norm((others[:, PLACE] - spot[PLACE]) / extent, axis=1)
    size = np.abs(others[:, SIZE] - spot[SIZE]).mean(axis=1)
    look = np.linalg.norm(others[:, LOOK] - spot[LOOK], axis=1)
    return np.asarray(np.sqrt((1.5 * place) ** 2 + size**2 + (LOOK_WEIGHT * look) ** 2), np.float32)


def nuisance_share(spot: Floats, nuisances: Floats) -> float:
    """From 0 to 1: how surely it is one of them."""
    if len(nuisances) < NEIGHBOURS:
        return 0.0
    nearest = np.sort(spot_distance(spot, nuisances))[:NEIGHBOURS].mean()
    return float(np.interp(nearest, (SAME_NUISANCE, OTHER_THING), (1, 0)))
