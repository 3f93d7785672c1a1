"""The cheap test that proposes tracks in a small picture, so that the network sees little else."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from statistics import median

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.gate.background import IGNORED_TOLERANCE, Background
from edge_summarizer.gate.blobs import LEAST_AREA_PIXELS, Comparison, find_blobs
from edge_summarizer.gate.images import brightest_channel, filled
from edge_summarizer.gate.rect import Rect
from edge_summarizer.gate.rules import is_kept_out_of_background, is_new_light, is_scenery
from edge_summarizer.gate.stabilisation import find_shift, shifted_back
from edge_summarizer.gate.tracking import Track, Tracker
from edge_summarizer.samples import SAMPLES_PER_SECOND, Box, Polygon

GATE_PIXELS = 320 * 180
LONGEST_DOZE_SECONDS = 2.0
SLOWEST_SAMPLE_SECONDS = 4.0
MARGIN = np.ones((5, 5), np.uint8)


def gate_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1.0, (GATE_PIXELS / (width * height)) ** 0.5)
    return max(32, 8 * round(width * scale / 8)), max(32, 8 * round(height * scale / 8))


@dataclass(frozen=True)
class Observation:
    """What the gate found in one sample."""

    time: float
    picture: Pixels
    """Moved back by `shift`, the camera's shake."""
    empty: Pixels
    """The same picture with everything that changed painted out."""
    shift: tuple[float, float] = (0, 0)
    sample_seconds: float = 1 / SAMPLES_PER_SECOND
    """The camera's usual time between samples."""
    tracks: list[Track] = field(default_factory=list)
    ended: list[Track] = field(default_factory=list)

    @property
    def size(self) -> tuple[int, int]:
        return self.picture.shape[1], self.picture.shape[0]

    @cached_property
    def grey(self) -> Pixels:
        return np.asarray(cv2.cvtColor(self.picture, cv2.COLOR_RGB2GRAY), np.uint8)

    def box(self, rect: Rect) -> Box:
        """Where `rect` lies in the sample as it was taken."""
        edges = zip(rect, self.shift * 2, self.size * 2, strict=True)
        return Box(*[min(max((edge + shift) / size, 0.0), 1.0) for edge, shift, size in edges])


class Gate:
    """Background subtraction and tracking. For each sample: `observe`, judge its tracks, then `learn`."""

    def __init__(self, picture: Pixels, time: float, sensitivity: float, ignore: Sequence[Polygon]) -> None:
        self.size = picture.shape[1], picture.shape[0]
        self._last = Observation(time, picture, picture)
        self._background = Background(
            smoothed(picture).astype(np.float32), tolerance(self.size, sensitivity, ignore)
        )
        self._tracker = Tracker(picture.shape)
        self._sample_time = time
        self._intervals: deque[float] = deque(maxlen=5)
        self._occupied = np.zeros(picture.shape[:2], np.uint8)
        self._last_smoothed = smoothed(picture)
        self._alarm_levels = np.zeros(picture.shape[:2], np.uint8)
        self._unlearned: tuple[Comparison, Pixels, float] | None = None

    @property
    def tracks(self) -> list[Track]:
        """Those that have not ended, seen or not."""
        return self._tracker.tracks

    def doze(self, picture: Pixels, time: float) -> Observation | None:
        """Most of the day nothing stirs, and this is all that a sample costs. None means: `observe`."""
        if self._tracker.tracks or time - self._last.time >= LONGEST_DOZE_SECONDS:
            return None
        if not is_calm(self._stirred(smoothed(picture))):
            return None
        self._count(time)
        return replace(self._last, time=time, ended=[])

    def observe(self, picture: Pixels, time: float) -> Observation:
        self._count(time)
        smooth = smoothed(picture)
        stirred, self._last_smoothed = self._stirred(smooth), smooth
        shift = self._last.shift
        if any(shift) or is_calm(stirred) or is_widespread(stirred):
            shift = find_shift(picture, self._background.mean)
        if any(shift):
            picture = shifted_back(picture, shift, self._last.empty)
            smooth = smoothed(picture)
        now = self._background.compare(smooth.astype(np.float32), self._occupied)
        sample_seconds = min(median(self._intervals), SLOWEST_SAMPLE_SECONDS)
        ended = self._tracker.expire(time, sample_seconds)
        tracks = self._tracker.update(find_blobs(now), now, time)
        near_change = np.asarray(cv2.dilate(now.changed, MARGIN), np.uint8)
        ended += self._absorb_scenery(tracks, now, near_change)
        empty = picture.copy()
        cv2.copyTo(cv2.convertScaleAbs(now.expected), near_change, empty)
        self._unlearned = now, near_change, min(time - self._last.time, 1.0)
        self._last = Observation(time, picture, empty, shift, sample_seconds, tracks, ended)
        return self._last

    def learn(self) -> None:
        """Take the last sample into the background, except for the tracks that are now subjects."""
        if self._unlearned:
            (now, near_change, seconds), self._unlearned = self._unlearned, None
            kept_out = [track for track in self._last.tracks if is_kept_out_of_background(track)]
            self._occupied = covered_by(kept_out, near_change)
            self._background.learn(now, self._occupied, seconds)
            self._alarm_levels = np.asarray(cv2.convertScaleAbs(now.threshold), np.uint8)

    def _absorb_scenery(self, tracks: list[Track], now: Comparison, near_change: Pixels) -> list[Track]:
        """Ends the tracks that have become scenery, takes them out of `tracks`, and returns them."""
        scenery = [track for track in tracks if is_scenery(track)]
        for track in scenery:
            self._tracker.tracks.remove(track)
            tracks.remove(track)
        if any(map(is_new_light, scenery)):
            # Light has no border. Absorbing only the patch would leave a seam that looks like a thing.
            self._background.absorb(now.frame, ~covered_by(tracks, near_change))
        elif scenery:
            self._background.absorb(now.frame, covered_by(scenery, near_change))
        return scenery

    def _count(self, time: float) -> None:
        self._intervals.append(time - self._sample_time)
        self._sample_time = time

    def _stirred(self, smooth: Pixels) -> np.ndarray:
        change = brightest_channel(cv2.absdiff(smooth, self._last_smoothed))
        return cv2.compare(change, self._alarm_levels, cv2.CMP_GT)


def is_calm(stirred: np.ndarray) -> bool:
    return cv2.countNonZero(stirred) < LEAST_AREA_PIXELS / 2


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
    return np.where(filled(ignore, size), IGNORED_TOLERANCE, 4 ** (0.5 - sensitivity)).astype(np.float32)


def smoothed(picture: Pixels) -> Pixels:
    return np.asarray(cv2.GaussianBlur(picture, (3, 3), 0), np.uint8)
