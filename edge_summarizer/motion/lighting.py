"""Predicting how the empty scene looks under the present light."""

from functools import cached_property

import cv2
import numpy as np

from edge_summarizer.arrays import Flags, Floats, Pixels, median
from edge_summarizer.motion.images import edges, grey

GRID_STEP = 8
# Keeps ratios of dark pixels from being all noise.
BLACK_OFFSET = 12.0
# Shadows creep in, while a subject arrives at once. So the local gain may only grow this fast.
LARGEST_GAIN_STEP = 1.03
LARGEST_GAIN = 1.6


class Lighting:
    """Follows exposure, colour balance and creeping shade, so that none of them counts as change."""

    def __init__(self, frame: Floats, watched: Flags) -> None:
        self._watched = coarse(watched.view(np.uint8) * np.uint8(255)) == 255
        self._gain = np.ones(coarse(frame).shape[:2], np.float32)

    def match(self, background: Floats, frame: Floats, occupied: Pixels) -> tuple[Floats, Floats]:
        """`background` with the exposure and colour balance of `frame`, and that with its shadows too."""
        free = (coarse(occupied) == 0) & self._watched
        if np.count_nonzero(free) <= 0.2 * np.count_nonzero(self._watched):
            return background, background
        before, now = coarse(background), coarse(frame)
        colours = fit_colours(colours_at(before, free), colours_at(now, free))
        exposed = np.asarray(cv2.transform(background, colours), np.float32)
        ratio = brightness(now) / brightness(cv2.transform(before, colours))
        least = (self._gain / LARGEST_GAIN_STEP).clip(1 / LARGEST_GAIN, 1 / LARGEST_GAIN_STEP)
        most = (self._gain * LARGEST_GAIN_STEP).clip(LARGEST_GAIN_STEP, LARGEST_GAIN)
        self._gain = cv2.medianBlur(np.where(free, ratio, self._gain), 5).clip(least, most)
        gain = cv2.resize(cv2.merge([self._gain] * 3), frame.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        return exposed, np.asarray(cv2.multiply(exposed, gain, dst=gain), np.float32)


class Greys:
    """A frame and the empty scene in grey. What is made of them serves the whole picture and every blob."""

    def __init__(self, frame: Floats, expected: Floats) -> None:
        self.now, self.before = grey(frame), grey(expected)
        self.edges_before = edges(self.before)

    @cached_property
    def logarithms(self) -> tuple[Floats, Floats]:
        now, before = (cv2.log(offset_from_black(each)) for each in (self.now, self.before))
        return np.asarray(now, np.float32), np.asarray(before, np.float32)

    def unexplained(self, threshold: Floats, part: tuple[slice, slice] = np.s_[:, :]) -> Pixels:
        """1 where the two differ in a way that no smooth light or shadow accounts for."""
        return (self._unexplained_levels[part] > 0.6 * threshold).view(np.uint8)

    @cached_property
    def _unexplained_levels(self) -> Floats:
        light = np.subtract(*self.logarithms)
        levels = cv2.absdiff(light, cv2.blur(light, (7, 7)))
        return np.asarray(levels * (np.minimum(self.now, self.before) + BLACK_OFFSET), np.float32)


def brightness(image: np.ndarray) -> Floats:
    return offset_from_black(grey(image))


def coarse(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    return cv2.resize(image, (width // GRID_STEP, height // GRID_STEP), interpolation=cv2.INTER_AREA)


def fit_colours(before: Floats, now: Floats) -> Floats:
    """A gain and an offset per channel, as a 3x4 matrix, fitted so that a subject hardly counts."""
    gain = np.array([median(ratios) for ratios in ((now + BLACK_OFFSET) / (before + BLACK_OFFSET)).T])
    red, green, blue = np.abs(before * gain + (gain - 1) * BLACK_OFFSET - now).T
    error = red + green + blue
    typical = error <= 2 * median(error) + 1
    before, now = before.compress(typical, axis=0), now.compress(typical, axis=0)
    level = mean_colour(before)
    spread = before - level
    # On a plain surface the slope is unknown, so it leans on the median ratio.
    prior = 100.0
    gain = (mean_colour(spread * now) + prior * gain) / (mean_colour(spread**2) + prior)
    return np.column_stack([np.diag(gain), mean_colour(now) - gain * level])


def mean_colour(pixels: Floats) -> Floats:
    """`mean` is slow down three columns."""
    return np.asarray(np.einsum("pc->c", pixels) / len(pixels))


def colours_at(image: np.ndarray, where: Flags) -> Floats:
    return image.reshape(-1, 3).compress(where.ravel(), axis=0)


def offset_from_black(grey_image: Floats) -> Floats:
    return np.asarray(cv2.threshold(grey_image, 0, 0, cv2.THRESH_TOZERO)[1] + BLACK_OFFSET, np.float32)
