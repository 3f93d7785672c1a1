"""Simple rules to put in the place of the GRU, the gate and the tuning."""

from dataclasses import replace

import cv2
import numpy as np

from edge_summarizer.gate.blobs import Comparison, changed_pixels
from edge_summarizer.gate.images import brightest_channel
from edge_summarizer.gate.lighting import Greys
from edge_summarizer.summary.policy import Outputs
from edge_summarizer.summary.reward import PRICE
from edge_summarizer.summary.sightings import PLACE, VELOCITY


class PeakRule:
    """Picks the step of a window with the highest gain, if that pays its price. All bids are equal."""

    version = 0

    def score(self, windows, states):
        gains = np.stack([window.gains for window in windows])
        picked = (gains == gains.max(axis=1, keepdims=True)) & (gains > PRICE)
        return Outputs(picked.astype(np.float32), np.full_like(gains, 0.3), states)


class Mog2Background:
    """OpenCV's MOG2 with its defaults, in the place of the gate's own background. Shadows are left out."""

    def __init__(self, frame, tolerance):
        self.mean = self._previous = frame
        self._model = cv2.createBackgroundSubtractorMOG2()
        self._model.apply(cv2.convertScaleAbs(frame))

    def compare(self, frame, occupied):
        self.mean = self._model.getBackgroundImage().astype(np.float32)
        over = cv2.compare(self._model.apply(cv2.convertScaleAbs(frame)), 255, cv2.CMP_EQ)
        change, flicker = (
            brightest_channel(cv2.absdiff(frame, each)) for each in (self.mean, self._previous)
        )
        self._previous = frame
        # MOG2 does not tell its thresholds, so the cues get a typical one.
        threshold, greys = np.full_like(change, 12), Greys(frame, self.mean)
        return Comparison(
            frame, self.mean, np.maximum(change, 1), threshold, flicker, changed_pixels(over), greys
        )

    def learn(self, now, occupied, seconds):
        """It has learned in `compare`."""

    def absorb(self, frame, where):
        """It takes things in at its own pace."""


def by_nearest_neighbours(taught, watched, picks, count=15):
    """The picks, scored by their subjects' distance from the nearest taught ones in place and velocity."""
    known = np.array(
        [
            conduct(row)
            for each in taught
            for rows in picked_rows(each, each.picks(PeakRule()))
            for row in rows
        ]
    )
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
