"""Predicting how the empty scene looks under the present light."""

import cv2
import numpy as np

from edge_summarizer.arrays import Flags, Floats, Pixels
from edge_summarizer.gate.images import grey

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
        if free.sum() <= 0.2 * self._watched.sum():
            return background, background
        before, now = coarse(background), coarse(frame)
        colours = fit_colours(before[free], now[free])
        exposed = np.asarray(cv2.transform(background, colours), np.float32)
        ratio = brightness(now) / brightness(cv2.transform(before, colours))
        self._gain = np.clip(
            cv2.medianBlur(np.where(free, ratio, self._gain), 5),
            np.clip(self._gain / LARGEST_GAIN_STEP, 1 / LARGEST_GAIN, 1 / LARGEST_GAIN_STEP),
            np.clip(self._gain * LARGEST_GAIN_STEP, LARGEST_GAIN_STEP, LARGEST_GAIN),
        )
        gain = cv2.resize(cv2.merge([self._gain] * 3), frame.shape[1::-1], interpolation=cv2.INTER_LINEAR)
        return exposed, np.asarray(cv2.multiply(exposed, gain), np.float32)


def brightness(image: np.ndarray) -> Floats:
    return np.asarray(np.maximum(grey(image), 0) + BLACK_OFFSET, np.float32)


def coarse(image: np.ndarray) -> np.ndarray:
    height, width = image.shape[:2]
    return cv2.resize(image, (width // GRID_STEP, height // GRID_STEP), interpolation=cv2.INTER_AREA)


def fit_colours(before: Floats, now: Floats) -> Floats:
    """A gain and an offset per channel, as a 3x4 matrix, fitted so that a subject hardly counts."""
    gain = np.median((now + BLACK_OFFSET) / (before + BLACK_OFFSET), axis=0)
    offset = (gain - 1) * BLACK_OFFSET
    error = np.abs(before * gain + offset - now).sum(axis=1)
    typical = error <= 2 * np.median(error) + 1
    before, now = before[typical], now[typical]
    spread = before - before.mean(axis=0)
    # On a plain surface the slope is unknown, so it leans on the median ratio.
    prior = 100.0
    gain = ((spread * now).mean(axis=0) + prior * gain) / ((spread**2).mean(axis=0) + prior)
    offset = now.mean(axis=0) - gain * before.mean(axis=0)
    return np.column_stack([np.diag(gain), offset]).astype(np.float32)


def logarithm(grey_image: Floats) -> Floats:
    return np.asarray(cv2.log(np.maximum(grey_image, 0) + BLACK_OFFSET), np.float32)


def unexplained(now: Floats, before: Floats, threshold: Floats) -> Flags:
    """Where two grey pictures differ in a way that no smooth light or shadow accounts for."""
    light = logarithm(now) - logarithm(before)
    levels = np.abs(light - cv2.blur(light, (7, 7))) * (np.minimum(now, before) + BLACK_OFFSET)
    return np.asarray(levels > 0.6 * threshold)
