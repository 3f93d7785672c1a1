"""A camera's routine, and how far a visit is from it. This is the hindsight that the reward has."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Flags, Floats, sigmoid
from edge_summarizer.select.reward import Hindsight, without_history
from edge_summarizer.select.sightings import AGE, KINDS, LOOK, MERIT, PLACE, PROTECTED, SIZE, VELOCITY

POINTS_PER_VISIT = 6
MOST_POINTS = 4000
NEIGHBOUR_SHARE, LEAST_NEIGHBOURS = 0.01, 14
LEAST_VISITS = 8
# In fractions of the picture a second. Above it, speeds are compared by their ratio.
BRISK = 0.1
SMOOTHING_STEPS = 5
# In deviations from the camera's usual distance: where a visit is half novel, and how much less looks count.
UNUSUAL_DEVIATIONS = 2.0
LOOK_HANDICAP = 1.3
LEAST_DEVIATION = 0.2
# For each facet, a distance that means nothing however uniform the routine is.
SLACKS = (0.9, 0.2)

# A nuisance recurs if the like of it was seen in this many minutes of one hour. A daily intruder is not.
RECURRING_MINUTES = 5
JUNK_NEIGHBOURS = 3
# `unlikeness` at which a thing is surely the same nuisance, and surely not.
SAME_JUNK, OTHER_THING = 1.25, 1.8


class Memory(NamedTuple):
    """One entry of a camera's history."""

    rows: Floats
    minutes: int = 0
    """In how many minutes of the hour up to it the like of it was seen, if it is not protected."""
    event: int = 0
    """Visits that are in view together share one."""


def is_protected(rows: Floats) -> bool:
    return bool(rows[:, PROTECTED].any())


def facets(rows: Floats) -> list[Floats]:
    """Where and how it moves, and what it looks like. A unit is about as telling in each column."""
    velocity = rows[:, VELOCITY]
    speed = np.arcsinh(np.hypot(*velocity.T) / BRISK)
    # Height in the picture is distance from the camera, and tells a lane from the next.
    conduct = [
        rows[:, PLACE] * (4, 20),
        1.5 * np.arcsinh(velocity / BRISK),
        16 * speed,
        0.8 * rows[:, SIZE],
        2 * rows[:, KINDS],
        2 * np.log1p(rows[:, AGE] / 10),
    ]
    look = [rows[:, LOOK], rows[:, KINDS]]
    return [np.column_stack(parts).astype(np.float32) for parts in (conduct, look)]


def spot_of(rows: Floats) -> Floats:
    """One row that stands for a thing which stays where it is."""
    return np.asarray(rows[rows[:, MERIT] > 0].mean(axis=0), np.float32)


def unlikeness(spot: Floats, others: Floats) -> Floats:
    """Between spots. Up to about 1.2, one nuisance differs from itself, in place, size and look."""
    extent = np.exp(np.maximum(spot[SIZE], others[:, SIZE]))
    place = np.linalg.norm((others[:, PLACE] - spot[PLACE]) / extent, axis=1)
    size = np.abs(others[:, SIZE] - spot[SIZE]).mean(axis=1)
    look = np.linalg.norm(others[:, LOOK] - spot[LOOK], axis=1)
    return np.asarray(np.sqrt((1.5 * place) ** 2 + size**2 + (1.2 * look) ** 2), np.float32)


class Routine:
    """The history as points to measure distances to. Each facet is scaled by the camera's own spread."""

    def __init__(self, history: Sequence[Memory]) -> None:
        unnamed = [each for each in history if not is_protected(each.rows)]
        recurring = [each for each in unnamed if each.minutes >= RECURRING_MINUTES]
        self._junk = np.array([spot_of(each.rows) for each in recurring])
        self._junk_ids = np.array([id(each) for each in recurring])
        self.visits = [each for each in history if not self.is_junk(each.rows)]
        if len(self.visits) < LEAST_VISITS:
            return
        kept = self.visits[:: 1 + len(self.visits) * POINTS_PER_VISIT // (MOST_POINTS + 1)]
        points = [spread_over(each.rows) for each in kept]
        self._owners = np.repeat([id(each) for each in kept], [len(each) for each in points])
        self._points = facets(np.concatenate(points))
        usual = np.array(
            [self._log_distances(its, each).mean(axis=1) for its, each in zip(points, kept, strict=True)]
        )
        lower, self._middle, upper = np.percentile(usual, (16, 50, 84), axis=0)[:, :, None]
        self._deviation = np.maximum((upper - lower) / 2, LEAST_DEVIATION)

    def hindsight(self, rows: Floats, itself: Memory | None = None) -> Hindsight:
        """A visit that is part of the history is measured without `itself`."""
        junk = self.junk(rows, itself)
        if len(self.visits) < LEAST_VISITS:
            return without_history(rows)._replace(junk=junk)
        present: Flags = rows[:, MERIT] > 0
        steps = np.flatnonzero(present)[::2]
        deviations = (self._log_distances(rows[steps], itself) - self._middle) / self._deviation
        near = np.abs(np.arange(len(rows))[:, None] - steps) <= SMOOTHING_STEPS
        near[~near.any(axis=1)] = True
        conduct, look = deviations @ near.T / near.sum(axis=1)
        return Hindsight(sigmoid(np.maximum(conduct, look - LOOK_HANDICAP) - UNUSUAL_DEVIATIONS), junk)

    def is_junk(self, rows: Floats) -> bool:
        return self.junk(rows) > 0.5

    def junk(self, rows: Floats, itself: Memory | None = None) -> float:
        if is_protected(rows) or not len(self._junk):
            return 0.0
        others = self._junk[self._junk_ids != id(itself)]
        if len(others) < JUNK_NEIGHBOURS:
            return 0.0
        nearest = np.sort(unlikeness(spot_of(rows), others))[:JUNK_NEIGHBOURS].mean()
        return float(np.interp(nearest, (SAME_JUNK, OTHER_THING), (1, 0)))

    def _log_distances(self, rows: Floats, itself: Memory | None) -> Floats:
        """(facets, rows): of the mean distance to the nearest points."""
        count = max(LEAST_NEIGHBOURS, round(NEIGHBOUR_SHARE * len(self._owners)))
        count = min(count, len(self._owners) // 2)
        found = []
        for asked, points, slack in zip(facets(rows), self._points, SLACKS, strict=True):
            squares = (asked**2).sum(axis=1)[:, None] - 2 * asked @ points.T + (points**2).sum(axis=1)
            squares[:, self._owners == id(itself)] = np.inf
            nearest = np.partition(squares, count - 1, axis=1)[:, :count]
            found.append(np.log(np.sqrt(np.maximum(nearest, 0)).mean(axis=1) + slack))
        return np.array(found, np.float32)


def spread_over(rows: Floats) -> Floats:
    """A few of a visit's sightings, so that a long visit has no more say than a short one."""
    seen = rows[rows[:, MERIT] > 0]
    steps = (np.arange(POINTS_PER_VISIT) + 0.5) * len(seen) / POINTS_PER_VISIT
    return np.asarray(seen[np.unique(steps.astype(int))])
