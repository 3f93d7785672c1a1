"""The cheap test that finds subjects in a small picture, so that the network sees little else."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.gate.background import Background
from edge_summarizer.gate.blobs import LEAST_AREA_PIXELS, Blob, find_blobs
from edge_summarizer.gate.images import brightest_channel
from edge_summarizer.gate.stabilisation import find_shift, shifted_back
from edge_summarizer.gate.track import Track
from edge_summarizer.gate.tracking import Tracker
from edge_summarizer.gate.verdicts import is_new_light, is_protected, is_scenery

Polygon = Sequence[tuple[float, float]]

GATE_PIXELS = 320 * 180
LONGEST_DOZE_SECONDS = 2.0
MARGIN = np.ones((5, 5), np.uint8)
IGNORED_TOLERANCE = 1000


def gate_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1.0, (GATE_PIXELS / (width * height)) ** 0.5)
    return max(32, 8 * round(width * scale / 8)), max(32, 8 * round(height * scale / 8))


@dataclass(frozen=True)
class Observation:
    time: float
    picture: Pixels
    """Moved back by `shift`, the camera's shake."""
    shift: tuple[float, float]
    empty: Pixels
    """The same picture with everything that changed painted out."""
    blobs: dict[Track, Blob]


class Gate:
    def __init__(
        self,
        picture: Pixels,
        time: float,
        sensitivity: float,
        ignore: Sequence[Polygon],
        numbers: Iterator[int],
    ) -> None:
        self.size = picture.shape[1], picture.shape[0]
        self._last = Observation(time, picture, (0, 0), picture, {})
        self._background = Background(
            smoothed(picture).astype(np.float32), tolerance(self.size, sensitivity, ignore)
        )
        self._tracker = Tracker(picture.shape, numbers)
        self._sample_time = time
        self._occupied = np.zeros(picture.shape[:2], np.uint8)
        self._last_smoothed = smoothed(picture)
        self._alarm_levels = np.zeros(picture.shape[:2], np.uint8)

    def observe(self, picture: Pixels, time: float) -> Observation:
        sample_seconds, self._sample_time = time - self._sample_time, time
        smooth = smoothed(picture)
        # Most of the day nothing stirs, and this comparison is all that a sample costs.
        stirred = cv2.compare(
            brightest_channel(cv2.absdiff(smooth, self._last_smoothed)), self._alarm_levels, cv2.CMP_GT
        )
        is_calm = cv2.countNonZero(stirred) < LEAST_AREA_PIXELS / 2
        if is_calm and not self._last.blobs and time - self._last.time < LONGEST_DOZE_SECONDS:
            return replace(self._last, time=time)
        self._last_smoothed = smooth
        shift = self._last.shift
        if any(shift) or is_calm or is_widespread(stirred):
            shift = find_shift(picture, self._background.mean)
        if any(shift):
            picture = shifted_back(picture, shift, self._last.empty)
            smooth = smoothed(picture)
        self._last = self._examine(picture, smooth.astype(np.float32), shift, time, sample_seconds)
        return self._last

    def _examine(
        self, picture: Pixels, frame: Floats, shift: tuple[float, float], time: float, sample_seconds: float
    ) -> Observation:
        now = self._background.compare(frame, self._occupied)
        tracks = self._tracker.update(find_blobs(now), time, sample_seconds)
        near_change = np.asarray(cv2.dilate(now.changed, MARGIN), np.uint8)
        scenery = [track for track in tracks if is_scenery(track)]
        for track in scenery:
            self._tracker.end(track)
            tracks.remove(track)
        if any(map(is_new_light, scenery)):
            # Light has no border. Absorbing only the patch would leave a seam that looks like a thing.
            self._background.absorb(now.frame, ~covered_by(tracks, near_change))
        elif scenery:
            self._background.absorb(now.frame, covered_by(scenery, near_change))
        self._occupied = covered_by([track for track in tracks if is_protected(track)], near_change)
        self._background.learn(now, self._occupied, min(time - self._last.time, 1.0))
        self._alarm_levels = np.asarray(cv2.convertScaleAbs(now.allowance), np.uint8)
        empty = picture.copy()
        cv2.copyTo(cv2.convertScaleAbs(now.expected), near_change, empty)
        return Observation(time, picture, shift, empty, {track: track.blob for track in tracks})


def covered_by(tracks: Sequence[Track], near_change: Pixels) -> Pixels:
    mask = np.zeros_like(near_change)
    for track in tracks:
        around = track.blob.rect.grown(2, mask.shape).slices
        mask[around] = near_change[around]
    return mask


def is_widespread(stirred: np.ndarray) -> bool:
    """Shake stirs outlines all over the picture."""
    return bool(np.count_nonzero(cv2.resize(stirred, (8, 4), interpolation=cv2.INTER_AREA)) >= 8)


def tolerance(size: tuple[int, int], sensitivity: float, ignore: Sequence[Polygon]) -> Floats:
    """Sensitivity 0 doubles the change that a subject must make, and 1 halves it."""
    factors = np.full(size[::-1], 4 ** (0.5 - sensitivity), np.float32)
    for polygon in ignore:
        cv2.fillPoly(factors, [np.rint(np.array(polygon) * size).astype(np.int32)], IGNORED_TOLERANCE)
    return factors


def smoothed(picture: Pixels) -> Pixels:
    return np.asarray(cv2.GaussianBlur(picture, (3, 3), 0), np.uint8)
