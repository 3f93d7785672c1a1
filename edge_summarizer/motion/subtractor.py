"""Background subtraction in one view."""

from collections import deque
from collections.abc import Iterable, Sequence
from dataclasses import replace
from statistics import median

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.motion.background import IGNORED_TOLERANCE, Background
from edge_summarizer.motion.blobs import LEAST_AREA_PIXELS, Comparison, find_blobs
from edge_summarizer.motion.images import brightest_channel, filled
from edge_summarizer.motion.motion import Motion
from edge_summarizer.motion.rect import Rect
from edge_summarizer.motion.regions import PATCH_PIXELS, Region, RegionTracker
from edge_summarizer.motion.stabilisation import find_shift, shifted_back
from edge_summarizer.samples import Box, Polygon

LONGEST_SKIP_SECONDS = 2.0
SLOWEST_SAMPLE_SECONDS = 4.0
# What is this long still joins the background, so that others can be seen in front of it.
SETTLING_SECONDS = 3.0
BOLD_STRENGTH = 2.0
MARGIN = np.ones((5, 5), np.uint8)


class Subtractor:
    """Compares each picture with the background, and follows the blobs in which they differ."""

    def __init__(self, picture: Pixels, time: float, sensitivity: float, ignore: Sequence[Polygon]) -> None:
        self._last = Motion(time, picture)
        self._last_smoothed, self._empty = smoothed(picture), picture
        self._background = Background(
            self._last_smoothed.astype(np.float32), tolerance(self._last.size, sensitivity, ignore)
        )
        self._tracker = RegionTracker(picture.shape[0] * picture.shape[1])
        self._sample_time = time
        self._intervals: deque[float] = deque(maxlen=5)
        self._occupied = np.zeros(picture.shape[:2], np.uint8)
        self._alarm_levels = np.zeros(picture.shape[:2], np.uint8)

    def skip(self, picture: Pixels, time: float) -> Motion | None:
        """Most of the day nothing stirs, and this is all that a sample costs. None means: `subtract`."""
        if self._tracker.regions or time - self._last.time >= LONGEST_SKIP_SECONDS:
            return None
        if not is_calm(self._stirred(smoothed(picture))):
            return None
        self._count(time)
        return replace(self._last, time=time, comparison=None, regions=())

    def subtract(self, picture: Pixels, time: float, subjects: Sequence[Box]) -> Motion:
        """`subjects` moved in the previous sample. The blobs that touch them stay out of the background."""
        self._count(time)
        smooth = smoothed(picture)
        stirred, self._last_smoothed = self._stirred(smooth), smooth
        shift = self._last.shift
        if any(shift) or is_calm(stirred) or is_widespread(stirred):
            shift = find_shift(picture, self._background.mean)
        if any(shift):
            picture = shifted_back(picture, shift, self._empty)
            smooth = smoothed(picture)
        now = self._background.compare(smooth.astype(np.float32), self._occupied)
        sample_seconds = min(median(self._intervals), SLOWEST_SAMPLE_SECONDS)
        regions = self._tracker.update(find_blobs(now), time, sample_seconds)
        motion = Motion(time, picture, shift, sample_seconds, now, tuple(regions))
        self._learn(now, regions, [motion.rect(box) for box in subjects], min(time - self._last.time, 1.0))
        self._last, self._empty = motion, np.asarray(cv2.convertScaleAbs(now.expected), np.uint8)
        return motion

    def _learn(self, now: Comparison, regions: list[Region], subjects: list[Rect], seconds: float) -> None:
        near_change = np.asarray(cv2.dilate(now.changed, MARGIN), np.uint8)
        held = [each for each in regions if any(each.blob.rect.gap(rect) < 0 for rect in subjects)]
        settled = [each for each in regions if each.is_vacated or (each not in held and has_settled(each))]
        moving = [each for each in regions if each not in settled]
        if any(each.is_new_light for each in settled):
            # Light has no border. Absorbing only the patch would leave a seam that looks like a thing.
            self._background.absorb(now.frame, ~covered_by(moving, near_change))
        elif settled:
            self._background.absorb(now.frame, covered_by(settled, near_change))
        self._tracker.regions = [each for each in self._tracker.regions if each not in settled]
        self._occupied = covered_by((each for each in moving if each in held or is_bold(each)), near_change)
        self._background.absorb_ghosts(now, self._occupied)
        self._background.learn(now, self._occupied, seconds)
        self._alarm_levels = np.asarray(cv2.convertScaleAbs(now.threshold), np.uint8)

    def _count(self, time: float) -> None:
        self._intervals.append(time - self._sample_time)
        self._sample_time = time

    def _stirred(self, smooth: Pixels) -> np.ndarray:
        change = brightest_channel(cv2.absdiff(smooth, self._last_smoothed))
        return cv2.compare(change, self._alarm_levels, cv2.CMP_GT)


def has_settled(region: Region) -> bool:
    return region.is_new_light or region.time - region.stirred_time > SETTLING_SECONDS


def is_bold(region: Region) -> bool:
    """A large, strong newcomer, which the detector has not had the time to name."""
    blob = region.blob
    return len(region.path) <= 2 and blob.area > PATCH_PIXELS and blob.strength > BOLD_STRENGTH


def is_calm(stirred: np.ndarray) -> bool:
    return cv2.countNonZero(stirred) < LEAST_AREA_PIXELS / 2


def covered_by(regions: Iterable[Region], near_change: Pixels) -> Pixels:
    mask = np.zeros_like(near_change)
    for region in regions:
        around = region.blob.rect.grown(2, mask.shape).slices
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
