"""The empty scene, and how much each of its pixels changes by itself."""

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels, median
from edge_summarizer.motion.blobs import Comparison, changed_pixels, ghosts
from edge_summarizer.motion.images import NEIGHBOURS, brightest_channel
from edge_summarizer.motion.lighting import Greys, Lighting

LEAST_CHANGE_LEVELS = 7.0
SATURATED = 248
SHADE_PIXELS = 200
PICTURE_NOISE_FACTOR = 3.0
PIXEL_NOISE_FACTOR = 2.2
EDGE_FACTOR = 0.2
MEMORY_SECONDS = 4.0
# Wind comes in gusts, so the noise estimate is learned quickly and forgotten slowly.
NOISE_RISE_SECONDS = 2.0
NOISE_FALL_SECONDS = 30.0
# A change may yet prove to be a slow subject.
SLOWER_WHERE_CHANGED = 3
GHOST_SAMPLES = 3
IGNORED_TOLERANCE = 1000


class Background:
    """A running mean of the empty scene, with a noise estimate for each pixel."""

    def __init__(self, frame: Floats, tolerance: Floats) -> None:
        """`tolerance` scales each pixel's threshold."""
        self.mean = frame.copy()
        self._previous = frame
        self._lighting = Lighting(frame, tolerance < IGNORED_TOLERANCE)
        self._tolerance = tolerance
        # A hidden part is black whatever the light does, and would outvote the rest.
        self._watched = tolerance < IGNORED_TOLERANCE
        self._noise = np.zeros(frame.shape[:2], np.float32)
        self._still_samples = np.zeros(frame.shape[:2], np.uint8)
        self._age_seconds = 0.0

    def compare(self, frame: Floats, occupied: Pixels) -> Comparison:
        brightness_before = self._brightness()
        # Only the exposure is kept. Fed back, the filter that finds shadows grows stripes.
        self.mean, expected = self._lighting.match(self.mean, frame, occupied)
        frame = with_highlights(frame, expected)
        change = brightest_channel(cv2.absdiff(frame, expected))
        # A hunting exposure is not motion.
        self._previous = self._previous * np.float32(self._brightness() / brightness_before)
        flicker = brightest_channel(cv2.absdiff(frame, self._previous, dst=self._previous))
        self._previous = frame
        greys = Greys(frame, expected)
        threshold = self._threshold(change, greys.edges_before)
        over = change > threshold
        if np.count_nonzero(over) > SHADE_PIXELS:
            # Smooth change that creeps in is shade, and a subject must not melt into it.
            shaped = greys.unexplained(threshold)
            is_held = cv2.erode(occupied, NEIGHBOURS, iterations=2) > 0
            over &= (cv2.dilate(shaped, NEIGHBOURS, iterations=3) > 0) | (flicker > threshold) | is_held
        changed = changed_pixels(over.view(np.uint8) * np.uint8(255))
        return Comparison(frame, expected, change, threshold, flicker, changed, greys)

    def learn(self, now: Comparison, occupied: Pixels, seconds: float) -> None:
        """Follow the frame, except where subjects are."""
        self._age_seconds += seconds
        free = ~occupied
        # The cap keeps one passing subject from blinding its path, and creeping shade is not noise.
        capped = np.minimum(np.minimum(now.change, 3 * now.flicker), now.threshold / self._tolerance)
        rising = cv2.compare(capped, self._noise, cv2.CMP_GT)
        for where, slowness in ((free & ~now.changed, 1), (free & now.changed, SLOWER_WHERE_CHANGED)):
            if cv2.countNonZero(where):
                cv2.accumulateWeighted(
                    now.frame, self.mean, self._rate(seconds, MEMORY_SECONDS) / slowness, where
                )
                rise = self._rate(seconds, NOISE_RISE_SECONDS * slowness)
                cv2.accumulateWeighted(capped, self._noise, rise, cv2.bitwise_and(where, rising))
        cv2.accumulateWeighted(capped, self._noise, seconds / NOISE_FALL_SECONDS, free)

    def absorb(self, frame: Floats, where: Pixels) -> None:
        cv2.copyTo(frame, where, self.mean)

    def absorb_ghosts(self, now: Comparison, occupied: Pixels) -> None:
        """Where a subject stood in the background, its blob drags that spot along while they touch."""
        if not cv2.countNonZero(occupied):
            self._still_samples[:] = 0
            return
        is_still = (now.change > now.threshold) & (now.flicker < now.threshold) & (occupied > 0)
        self._still_samples = (self._still_samples + (self._still_samples < GHOST_SAMPLES)) * is_still
        for rect, mask in ghosts(self._still_samples == GHOST_SAMPLES, now):
            self.mean[rect.slices][mask] = now.frame[rect.slices][mask]

    def _threshold(self, change: Floats, edges: Floats) -> Floats:
        watched = change[::6, ::6][self._watched[::6, ::6]]
        typical = float(median(watched)) if len(watched) else 0.0
        floor = max(LEAST_CHANGE_LEVELS, PICTURE_NOISE_FACTOR * typical)
        noise = cv2.blur(cv2.dilate(self._noise, NEIGHBOURS), (5, 5))
        levels = np.maximum(floor + EDGE_FACTOR * edges, PIXEL_NOISE_FACTOR * noise)
        return np.asarray(levels * self._tolerance, np.float32)

    def _brightness(self) -> float:
        return float(cv2.mean(self.mean[::4, ::4, 1])[0]) + 1

    def _rate(self, seconds: float, memory_seconds: float) -> float:
        """A young background has little to remember, so it learns faster."""
        return seconds / min(memory_seconds, self._age_seconds + seconds + 1e-6)


def with_highlights(frame: Floats, expected: Floats) -> Floats:
    """A blown-out pixel says only "at least this bright". What lay behind it is kept for later."""
    blown = frame > SATURATED
    if not blown.any():
        return frame
    return np.asarray(cv2.copyTo(cv2.max(frame, expected), blown.view(np.uint8), frame.copy()), np.float32)
