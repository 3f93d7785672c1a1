"""The empty scene, and how much each of its pixels changes by itself."""

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.gate.blobs import Comparison, changed_pixels
from edge_summarizer.gate.images import NEIGHBOURS, brightest_channel, edges, grey
from edge_summarizer.gate.lighting import Lighting, unexplained

LEAST_CHANGE_LEVELS = 7.0
SATURATED = 248
SHADE_PIXELS = 200
NOISE_FACTOR = 3.0
RESTLESS_FACTOR = 2.2
EDGE_FACTOR = 0.2
MEMORY_SECONDS = 4.0
# Wind comes in gusts, so restlessness is learned quickly and forgotten slowly.
RESTLESS_RISE_SECONDS = 2.0
RESTLESS_FALL_SECONDS = 30.0
# A change may yet prove to be a slow subject.
SLOWER_WHERE_CHANGED = 3


class Background:
    def __init__(self, frame: Floats, tolerance: Floats) -> None:
        """`tolerance` scales each pixel's allowance."""
        self.mean = frame.copy()
        self._previous = frame
        self._lighting = Lighting(frame)
        self._tolerance = tolerance
        self._restlessness = np.zeros(frame.shape[:2], np.float32)
        self._age_seconds = 0.0

    def compare(self, frame: Floats, occupied: Pixels) -> Comparison:
        brightness_before = self._brightness()
        # Only the exposure is kept. Fed back, the filter that finds shadows grows stripes.
        self.mean, expected = self._lighting.match(self.mean, frame, occupied)
        frame = with_highlights(frame, expected)
        change = brightest_channel(cv2.absdiff(frame, expected))
        allowance = self._allowance(change, expected)
        # A hunting exposure is not motion.
        previous = self._previous * np.float32(self._brightness() / brightness_before)
        flicker, self._previous = brightest_channel(cv2.absdiff(frame, previous)), frame
        over = change > allowance
        if np.count_nonzero(over) > SHADE_PIXELS:
            # Smooth change that creeps in is shade, and a subject must not melt into it.
            shaped = unexplained(grey(frame), grey(expected), allowance).view(np.uint8)
            is_held = cv2.erode(occupied, NEIGHBOURS, iterations=2) > 0
            over &= (cv2.dilate(shaped, NEIGHBOURS, iterations=3) > 0) | (flicker > allowance) | is_held
        changed = changed_pixels(over.view(np.uint8) * np.uint8(255))
        return Comparison(frame, expected, change, allowance, flicker, changed)

    def learn(self, now: Comparison, occupied: Pixels, seconds: float) -> None:
        """Follow the frame, except where subjects are."""
        self._age_seconds += seconds
        free = ~occupied
        # The cap keeps one passing subject from blinding its path, and creeping shade is not restless.
        capped = np.minimum(np.minimum(now.change, 3 * now.flicker), now.allowance / self._tolerance)
        rising = cv2.compare(capped, self._restlessness, cv2.CMP_GT)
        for where, slowness in ((free & ~now.changed, 1), (free & now.changed, SLOWER_WHERE_CHANGED)):
            if cv2.countNonZero(where):
                cv2.accumulateWeighted(
                    now.frame, self.mean, self._rate(seconds, MEMORY_SECONDS) / slowness, where
                )
                rise = self._rate(seconds, RESTLESS_RISE_SECONDS * slowness)
                cv2.accumulateWeighted(capped, self._restlessness, rise, cv2.bitwise_and(where, rising))
        cv2.accumulateWeighted(capped, self._restlessness, seconds / RESTLESS_FALL_SECONDS, free)

    def absorb(self, frame: Floats, where: Pixels) -> None:
        cv2.copyTo(frame, where, self.mean)

    def _allowance(self, change: Floats, expected: Floats) -> Floats:
        floor = max(LEAST_CHANGE_LEVELS, NOISE_FACTOR * float(np.median(change[::6, ::6])))
        restless = cv2.blur(cv2.dilate(self._restlessness, NEIGHBOURS), (5, 5))
        levels = np.maximum(floor + EDGE_FACTOR * edges(grey(expected)), RESTLESS_FACTOR * restless)
        return np.asarray(levels * self._tolerance, np.float32)

    def _brightness(self) -> float:
        return float(cv2.mean(self.mean[::4, ::4])[1]) + 1

    def _rate(self, seconds: float, memory_seconds: float) -> float:
        """A young background has little to remember, so it learns faster."""
        return seconds / min(memory_seconds, self._age_seconds + seconds + 1e-6)


def with_highlights(frame: Floats, expected: Floats) -> Floats:
    """A blown-out pixel says only "at least this bright". What lay behind it is kept for later."""
    restored = frame.copy()
    cv2.copyTo(cv2.max(frame, expected), (frame > SATURATED).view(np.uint8), restored)
    return restored
