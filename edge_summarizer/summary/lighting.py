"""Predicting how the empty scene looks under the present light."""

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels

GRID_STEP = 8
# Keeps ratios of dark pixels from being all noise.
BLACK_OFFSET = 12.0
# A larger local difference than this ratio is left for the gate to judge.
LARGEST_LOCAL_GAIN = 1.3


def exposed_like(background: Floats, frame: Floats, occupied: Pixels) -> tuple[Floats, Floats]:
    """`background` with the exposure and colour balance of `frame`, and that with its broad shadows too."""
    free = coarse(occupied) == 0
    if free.mean() < 0.2:
        return background, background
    before, now = coarse(background), coarse(frame)
    colours = fit_colours(before[free], now[free])
    exposed = np.asarray(cv2.transform(background, colours), np.float32)
    gain = local_gain(cv2.transform(before, colours), now, free)
    gain = cv2.resize(cv2.merge([gain] * 3), frame.shape[1::-1], interpolation=cv2.INTER_LINEAR)
    return exposed, np.asarray(cv2.multiply(exposed, gain), np.float32)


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


def local_gain(before: np.ndarray, now: np.ndarray, free: np.ndarray) -> np.ndarray:
    ratio = (cv2.cvtColor(now, cv2.COLOR_RGB2GRAY) + BLACK_OFFSET) / (
        np.maximum(cv2.cvtColor(before, cv2.COLOR_RGB2GRAY), 0) + BLACK_OFFSET
    )
    ratio[~free] = 1
    return np.asarray(np.clip(cv2.medianBlur(ratio, 5), 1 / LARGEST_LOCAL_GAIN, LARGEST_LOCAL_GAIN))
