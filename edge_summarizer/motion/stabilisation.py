"""Undoing camera shake."""

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.motion.images import grey

SMALLEST_SHIFT_PIXELS = 0.4
LARGEST_SHIFT_SHARE = 0.12


def find_shift(picture: Pixels, reference: Floats) -> tuple[float, float]:
    """How far `picture` has moved from `reference`, right and down, in pixels."""
    small, small_reference = cv2.pyrDown(grey(picture)), cv2.pyrDown(grey(reference))
    window = cv2.createHanningWindow(small.shape[::-1], cv2.CV_32F)
    (x, y), _ = cv2.phaseCorrelate(centred(small_reference) * window, centred(small) * window)
    shift = (2 * x, 2 * y)
    if not SMALLEST_SHIFT_PIXELS < np.hypot(*shift) < LARGEST_SHIFT_SHARE * max(picture.shape):
        return 0.0, 0.0
    # A swaying tree or a large subject can win the correlation, but moving the rest makes it worse.
    if mismatch(shifted_back(small, (x, y)), small_reference) > 0.95 * mismatch(small, small_reference):
        return 0.0, 0.0
    return shift


def shifted_back(
    image: np.ndarray, shift: tuple[float, float], border: np.ndarray | None = None
) -> np.ndarray:
    """`image` moved back by `shift`. The strip that left the view is taken from `border`."""
    move = np.array([[1, 0, -shift[0]], [0, 1, -shift[1]]], np.float32)
    size = image.shape[1::-1]
    if border is None:
        return cv2.warpAffine(image, move, size, borderMode=cv2.BORDER_REPLICATE)
    return cv2.warpAffine(image, move, size, dst=border.copy(), borderMode=cv2.BORDER_TRANSPARENT)


def centred(image: np.ndarray) -> np.ndarray:
    return np.asarray(image - image.mean())


def mismatch(image: np.ndarray, reference: np.ndarray) -> float:
    """Differences of detail, which light hardly changes. The root keeps a few large ones from deciding."""
    return float(np.sqrt(np.abs(cv2.Laplacian(image - reference, cv2.CV_32F, ksize=3))).mean())
