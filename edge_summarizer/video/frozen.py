"""Notices a camera that keeps sending one and the same picture, also under a clock that ticks on."""

from collections import deque

import cv2
import numpy as np
from numpy.typing import NDArray

from edge_summarizer.arrays import Pixels
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.scaling import planar, plane_bytes

FROZEN_AFTER_SECONDS = 60.0
LOOK_EVERY_SECONDS = 1.0
# Single pixels are compared, and no averages, so that sensor noise counts as a sign of life.
COMPARED_SIZE = (240, 135)
# Encoding the same picture again moves its grey levels by less than this.
MEAN_CHANGE = 0.5
LARGEST_CHANGE = 16
# The digits that a clock changes in a minute, with the codec's blocks around them, cover less of the picture.
LARGEST_CLOCK_SHARE = 0.03
BLOCK = np.ones((5, 5), np.uint8)
# A working camera that filters its noise away changes as little, but drifts. A frozen one comes back
# this near to a picture of a minute ago.
MEAN_CHANGE_OF_A_REPEAT = 0.05
REMEMBERED_LOOKS = 75
# A picture whose grey levels spread less than this is dark or covered, and has no noise to show.
PLAIN_SPREAD = 4


class FreezeDetector:
    """Compares a few pixels of one sample a second with those of the last that differed."""

    def __init__(self) -> None:
        self.frozen = False
        self._reference: Pixels | None = None
        self._clock: NDArray[np.bool_] = np.zeros(COMPARED_SIZE[::-1], bool)
        """Where the picture has changed since the reference, which may be only a clock."""
        self._looks: deque[tuple[float, Pixels]] = deque(maxlen=REMEMBERED_LOOKS)
        self._changed_at = 0.0
        self._looked_at = -np.inf

    def look(self, frame: Frame) -> None:
        if frame.time - self._looked_at < LOOK_EVERY_SECONDS:
            return
        self._looked_at = frame.time
        grey = plane_bytes(planar(frame.picture).planes[0])
        pixels = np.asarray(cv2.resize(grey, COMPARED_SIZE, interpolation=cv2.INTER_NEAREST), np.uint8)
        if self._differs(pixels):
            self._reference, self._changed_at, self._clock[:], self.frozen = pixels, frame.time, False, False
            self._looks.clear()
        elif not self.frozen and frame.time - self._changed_at >= FROZEN_AFTER_SECONDS:
            # A clock shows that the encoder is at work, so the rest must prove that the sensor is not.
            self.frozen = not self._clock.any() or self._is_a_repeat(pixels, frame.time)
        self._looks.append((frame.time, pixels))

    def _differs(self, pixels: Pixels) -> bool:
        if self._reference is None:
            return True
        change = cv2.absdiff(pixels, self._reference)
        self._clock |= cv2.dilate(change, BLOCK) > LARGEST_CHANGE
        return bool(self._clock.mean() > LARGEST_CLOCK_SHARE or change[~self._clock].mean() > MEAN_CHANGE)

    def _is_a_repeat(self, pixels: Pixels, now: float) -> bool:
        low, high = np.percentile(pixels, (5, 95))
        return bool(high - low >= PLAIN_SPREAD) and any(
            cv2.absdiff(pixels, old)[~self._clock].mean() <= MEAN_CHANGE_OF_A_REPEAT
            for time, old in self._looks
            if now - time >= FROZEN_AFTER_SECONDS
        )
