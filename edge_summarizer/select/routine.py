"""A camera's routine, and how far a visit is from it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Floats, projected, sigmoid
from edge_summarizer.messages.embedding import COMPACT_WIDTH
from edge_summarizer.select import sightings as column
from edge_summarizer.select.nuisances import RECURRING_MINUTES, is_protected, nuisance_share, spot_of
from edge_summarizer.select.owner_marks import OwnerMarks
from edge_summarizer.select.rows import is_cut_off
from edge_summarizer.select.timetable import Timetable
from edge_summarizer.select.window import Window

LEAST_VISITS, MOST_VISITS, CALIBRATION_VISITS = 20, 500, 120
POINTS_PER_VISIT = 10
NEIGHBOUR_SHARE, LEAST_NEIGHBOURS = 0.015, 4
# In fractions of the picture a second. Above it, speeds are compared by their ratio.
BRISK = 0.1
SMOOTHING_STEPS = 9
# In deviations from the camera's usual distance: where a visit is half novel.
UNUSUAL_DEVIATIONS = 2.0
LEAST_DEVIATION = 0.2
# In deviations. The box of one who is cut by the border, hidden or hardly detected jumps about.
CUT_OFF_DOUBT, UNCLEAR_DOUBT = 1.0, 2.0


class Facet(NamedTuple):
    """One way in which visits are compared."""

    factors: tuple[str, ...]
    slack: float
    """A distance that means nothing, however uniform the routine is."""
    handicap: float
    """In deviations: how much less it counts."""


FACETS = (
    Facet(("place", "direction", "speed", "size", "kind", "length of stay"), 0.9, 0.0),
    Facet(("look",), 0.2, 2.0),
    Facet(("path",), 0.9, 1.5),
)


class PastVisit(NamedTuple):
    """One entry of a camera's history."""

    rows: Floats
    minutes: int = 0
    """In how many minutes of the hour up to it the like of it was seen, if it is not protected."""
    event: int = 0
    """Visits that are in view together share one."""
    unix_time: float | None = None

    @property
    def is_recurring(self) -> bool:
        """One from an earlier release has no look, and would pass for anything in its place."""
        has_look = bool(self.rows[:, column.LOOK].any())
        return self.minutes >= RECURRING_MINUTES and has_look and not is_protected(self.rows)


def factors_of(rows: Floats) -> dict[str, Floats]:
    """The columns of each factor, scaled so that a unit is about as telling in all of them."""
    velocity, place, origin = rows[:, column.VELOCITY], rows[:, column.PLACE], rows[:, column.ORIGIN]
    speed = np.hypot(*velocity.T)[:, None]
    detour = rows[:, [column.TRAVELLED]] - np.linalg.norm(place - origin, axis=1, keepdims=True)
    factors = {
        # Height in the picture is distance from the camera, and tells a lane from the next.
        "place": place * (4, 20),
        "direction": 1.5 * velocity / (speed + BRISK / 2),
        "speed": 24 * np.arcsinh(speed / BRISK),
        "size": 0.8 * rows[:, column.SIZE],
        "kind": 2 * rows[:, column.KINDS],
        "length of stay": 2 * np.log1p(rows[:, [column.AGE]] / 10),
        "look": rows[:, column.LOOK],
        "path": 6 * np.column_stack([origin, place, np.minimum(detour, 2)]),
    }
    return {name: values.astype(np.float32) for name, values in factors.items()}


class Routine:
    """The history as points to measure distances to. Each facet is scaled by the camera's own spread."""

    def __init__(
        self,
        history: Sequence[PastVisit],
        timetable: Timetable | None = None,
        marks: OwnerMarks | None = None,
    ) -> None:
        self.timetable, self.marks = timetable or Timetable([], []), marks or OwnerMarks()
        recurring = [each for each in history if each.is_recurring]
        self._nuisances = np.array([spot_of(each.rows) for each in recurring])
        self._nuisance_ids = np.array([id(each) for each in recurring])
        visits = [each for each in history if not self.is_nuisance(each.rows)]
        self.is_known = len(visits) >= LEAST_VISITS
        if not self.is_known:
            return
        kept = visits[:: 1 + (len(visits) - 1) // MOST_VISITS]
        points = [spread_over(each.rows) for each in kept]
        self._ids = np.array([id(each) for each in kept])
        self._factors = factors_of(np.concatenate(points))
        self._points = [joined(self._factors, facet.factors) for facet in FACETS]
        self._squares = [(each**2).sum(axis=1) for each in self._points]
        self._calibrate([*zip(points, kept, strict=True)])

    def novelty(self, rows: Floats) -> Floats:
        """For each step, from 0 for this camera's routine to 1 for what it has never shown."""
        return sigmoid(self._deviations(rows).max(axis=0) - UNUSUAL_DEVIATIONS)

    def circumstances(self, window: Window, unix_time: float | None) -> dict[str, float]:
        """The novelty that does not come from what the subject does, under the words for it."""
        kind = int(window.latest[column.KINDS].argmax())
        found = {} if unix_time is None else self.timetable.rarity(unix_time, kind)
        if self.marks and any(
            self.marks.matters(projected(each, COMPACT_WIDTH)) for each in window.embeddings
        ):
            found["like one that you marked"] = 1.0
        return found

    def oddity(self, rows: Floats, step: int) -> str:
        """In words: the factor without which that step would be nearest to the routine."""
        deviations = self._deviations(rows)[:, step]
        # Whoever is in an odd place has taken an odd path too, so the plainer facets are asked first.
        facet = FACETS[int(np.argmax(deviations >= min(deviations.max(), UNUSUAL_DEVIATIONS)))]
        steps, around = measured_steps(rows)
        asked = factors_of(rows[steps[around[step]]])
        squares = {
            name: ((asked[name][:, None] - self._factors[name]) ** 2).sum(axis=-1) for name in facet.factors
        }
        total = np.sum([*squares.values()], axis=0)
        name = min(squares, key=lambda name: float(np.median(self._nearest(total - squares[name], None))))
        return f"unusual {name}"

    def is_nuisance(self, rows: Floats) -> bool:
        return self.nuisance(rows) > 0.5

    def nuisance(self, rows: Floats, itself: PastVisit | None = None) -> float:
        """From 0 to 1: how like it is to a nuisance that keeps coming back, or that the owner has marked.

        A visit that is part of the history is measured without `itself`.
        """
        spot = spot_of(rows)
        if self.marks.matters_in_spot(spot):
            return 0.0
        if self.marks and self.marks.is_wrong_spot(spot):
            return 1.0
        if is_protected(rows) or not len(self._nuisances):
            return 0.0
        return nuisance_share(spot, self._nuisances[self._nuisance_ids != id(itself)])

    def _calibrate(self, visits: Sequence[tuple[Floats, PastVisit]]) -> None:
        """Finds how far this camera's visits usually are from each other."""
        sample = visits[:: 1 + (len(visits) - 1) // CALIBRATION_VISITS]
        usual = np.array([np.median(self._log_distances(*each), axis=1) for each in sample])
        lower, self._middle, upper = np.percentile(usual, (16, 50, 84), axis=0)[:, :, None]
        self._deviation = np.maximum((upper - lower) / 2, LEAST_DEVIATION)
        # Visits from an earlier release have no look, and beside them every look would be new.
        has_looks = np.count_nonzero(self._factors["look"][::POINTS_PER_VISIT].any(axis=1)) > len(visits) / 2
        handicaps = [np.inf if "look" in each.factors and not has_looks else each.handicap for each in FACETS]
        self._handicaps = np.array(handicaps)[:, None]

    def _deviations(self, rows: Floats) -> Floats:
        """(facets, rows). Each is the median of the steps around it, as a track's first ones are unsteady."""
        steps, around = measured_steps(rows)
        deviations = (self._log_distances(rows[steps], None) - self._middle) / self._deviation
        deviations -= CUT_OFF_DOUBT * is_cut_off(rows[steps]) + UNCLEAR_DOUBT * (
            1 - rows[steps, column.CLARITY]
        )
        return np.asarray(np.median(deviations[:, around], axis=-1) - self._handicaps, np.float32)

    def _log_distances(self, rows: Floats, itself: PastVisit | None) -> Floats:
        """(facets, rows)."""
        factors, found = factors_of(rows), []
        for facet, points, squares in zip(FACETS, self._points, self._squares, strict=True):
            asked = joined(factors, facet.factors)
            apart = (asked**2).sum(axis=1)[:, None] - 2 * asked @ points.T + squares
            found.append(np.log(self._nearest(apart, itself) + facet.slack))
        return np.array(found, np.float32)

    def _nearest(self, squares: Floats, itself: PastVisit | None) -> Floats:
        """From squared distances (rows, points), the mean distance to the few visits that came nearest."""
        by_visit = squares.reshape(len(squares), -1, POINTS_PER_VISIT).min(axis=-1)
        by_visit[:, self._ids == id(itself)] = np.inf
        count = max(LEAST_NEIGHBOURS, round(NEIGHBOUR_SHARE * len(self._ids)))
        nearest = np.partition(by_visit, count - 1, axis=1)[:, :count]
        return np.asarray(np.sqrt(np.maximum(nearest, 0)).mean(axis=1))


def measured_steps(rows: Floats) -> tuple[np.ndarray, np.ndarray]:
    """Every second sighting, and for each row the indices of the nearest few among those."""
    steps = np.flatnonzero(rows[:, column.QUALITY])[::2]
    apart = np.abs(np.arange(len(rows))[:, None] - steps)
    return steps, np.argsort(apart, axis=1, kind="stable")[:, :SMOOTHING_STEPS]


def joined(factors: dict[str, Floats], names: Sequence[str]) -> Floats:
    return np.concatenate([factors[name] for name in names], axis=1)


def spread_over(rows: Floats) -> Floats:
    """A few of a visit's sightings from first to last, so that a long visit has no more say than a short."""
    seen = rows[rows[:, column.QUALITY] > 0]
    return np.asarray(seen[np.linspace(0, len(seen) - 1, POINTS_PER_VISIT).round().astype(int)])
