"""Keeps the fit and the grey levels between two streams, and tells when they no longer show one view."""

from typing import NamedTuple

import cv2
import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.samples import Box
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.picture_stream.fit import SAME_VIEW, Fit, find_fit, likeness, slices
from edge_summarizer.video.picture_stream.miss import Miss
from edge_summarizer.video.picture_stream.moments import Moments, Thumbnail, foreign_share

# A fit this good is not looked for again.
GOOD_FIT = 0.85
# Without detail, only their brightness tells two views apart.
MOST_FOREIGN_OF_PLAIN_VIEW = 0.5


class Candidate(NamedTuple):
    """A decoded picture of the picture stream."""

    frame: Frame
    thumbnail: Thumbnail


class Alignment:
    def __init__(self, moments: Moments) -> None:
        self.fit: Fit | None = None
        self._moments = moments
        self._tones = np.arange(256, dtype=np.uint8)

    @property
    def shared(self) -> Box:
        return (self.fit or Fit()).shared

    def judge(self, candidate: Candidate, watched: Thumbnail, learns_tones: bool = False) -> Miss | None:
        """Every picture is judged, since a recorder can put another camera on a channel at any time."""
        frame, grey = candidate.frame, candidate.thumbnail.grey
        if frame.width * frame.height < self._moments.pixels:
            return Miss.SMALLER
        score = likeness(watched.grey, grey, self.fit) if self.fit else 0
        if self.fit and score is None:
            foreign = foreign_share(self.as_watched(candidate), [watched], self.fit.shared)
            return Miss.OTHER_VIEW if foreign > MOST_FOREIGN_OF_PLAIN_VIEW else None
        score = score or 0
        if score < GOOD_FIT:
            fit, its_score = find_fit(watched.grey, grey, self._moments.aspect * frame.height / frame.width)
            if its_score is None and not self.fit:
                return Miss.TOO_PLAIN
            if max(score, its_score or 0) < SAME_VIEW:
                return Miss.OTHER_VIEW
            if (its_score or 0) > score:
                self.fit, learns_tones = fit, True
        if self.fit and learns_tones:
            self._tones = _tones(self.fit.warp(grey), watched.grey, self.fit.shared)
        return None

    def as_watched(self, candidate: Candidate) -> Pixels:
        return np.asarray(cv2.LUT((self.fit or Fit()).warp(candidate.thumbnail.grey), self._tones), np.uint8)


def _tones(grey: Pixels, watched: Pixels, within: Box) -> Pixels:
    """From one stream's grey levels to the other's. Cameras often mislabel a stream's range."""
    theirs, ours = (
        np.percentile(each[slices(within)][::3, ::3], range(10, 91, 10)) for each in (grey, watched)
    )
    gain = np.clip((ours.std() + 1) / (theirs.std() + 1), 0.7, 1.4)
    return np.asarray(np.rint((np.arange(256) - theirs.mean()) * gain + ours.mean()).clip(0, 255), np.uint8)
