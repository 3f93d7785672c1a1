"""Notices a camera that keeps sending one and the same picture."""

import numpy as np
from numpy.typing import NDArray

from edge_summarizer.video.frame import Frame
from edge_summarizer.video.scaling import plane_bytes

FROZEN_AFTER_SECONDS = 60.0
LOOK_EVERY_SECONDS = 1.0
# Single pixels and no averages, so that sensor noise counts as a sign of life.
PIXELS_ACROSS = 240
# Encoding the same picture again moves pixels by less than this.
MEAN_CHANGE = 0.5
LARGEST_CHANGE = 16


class FreezeDetector:
    """Compares a few pixels of one sample a second with those of the last that differed."""

    def __init__(self) -> None:
        self.frozen = False
        self._reference: NDArray[np.int16] | None = None
        self._changed_at = 0.0
        self._looked_at = -np.inf

    def look(self, frame: Frame) -> None:
        if frame.time - self._looked_at < LOOK_EVERY_SECONDS:
            return
        self._looked_at = frame.time
        pixels = _scattered_pixels(frame)
        if self._differs(pixels):
            self._reference, self._changed_at = pixels, frame.time
        self.frozen = frame.time - self._changed_at >= FROZEN_AFTER_SECONDS

    def _differs(self, pixels: NDArray[np.int16]) -> bool:
        if self._reference is None or self._reference.shape != pixels.shape:
            return True
        change = np.abs(pixels - self._reference)
        return bool(change.mean() > MEAN_CHANGE or change.max() > LARGEST_CHANGE)


def _scattered_pixels(frame: Frame) -> NDArray[np.int16]:
    plane = frame.picture.planes[0]
    stride = max(1, plane.width // PIXELS_ACROSS)
    return plane_bytes(plane)[::stride, ::stride].astype(np.int16)
