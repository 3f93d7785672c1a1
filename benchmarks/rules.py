"""Simple rules to put in the place of the GRU and the tuning."""

from dataclasses import replace

import numpy as np

from edge_summarizer.select.policy import Outputs
from edge_summarizer.select.reward import PATIENCE_PER_STEP
from edge_summarizer.select.sightings import PLACE, QUALITY, VELOCITY
from edge_summarizer.select.window import WINDOW_STEPS


class PeakRule:
    """Picks the best step of a window. `patience` is what is left of a picture's worth one step later."""

    version, routine = 0, None

    def __init__(self, patience=PATIENCE_PER_STEP):
        self._patience = patience

    def rate(self, windows, states):
        gains = np.stack([each.rows[:, QUALITY] for each in windows]) * self._patience ** np.arange(
            WINDOW_STEPS
        )
        picked = gains == gains.max(axis=1, keepdims=True)
        return Outputs(picked.astype(np.float32), states)


def conduct_in(taught):
    """The place and velocity of each subject that a peak rule pictures."""
    pictured = (rows for each in taught for rows in picked_rows(each, each.picks(PeakRule())))
    return np.array([conduct(row) for rows in pictured for row in rows])


def by_nearest_neighbours(known, watched, picks, count=15):
    """The picks, scored by their subjects' distance from the nearest of `conduct_in`."""
    spread = known.std(axis=0)
    distances = (
        [np.sort(np.linalg.norm((known - conduct(row)) / spread, axis=1))[:count].mean() for row in rows]
        for rows in picked_rows(watched, picks)
    )
    return [
        replace(pick, score=float(1 - np.exp(-max(its) / 2))) if its else pick
        for pick, its in zip(picks, distances, strict=True)
    ]


def picked_rows(watched, picks):
    rows = {
        (seen.time, each.subject.id): each.row
        for seen in watched.seen
        for each in getattr(seen, "sightings", ())
    }
    return [[rows[pick.sample.time, subject.id] for subject in pick.subjects] for pick in picks]


def conduct(row):
    return np.append(row[PLACE], row[VELOCITY])
