"""Recognising a camera's view by its outlines, whatever the light does."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels, quantile
from edge_summarizer.motion.images import filled, grey
from edge_summarizer.motion.motion import Motion
from edge_summarizer.samples import Polygon

COLUMNS, ROWS, TILE_SIDE = 8, 6, 10
SIZE = COLUMNS * TILE_SIDE, ROWS * TILE_SIDE
LASTING_SECONDS = 2.0
LEARNING_RATE = 0.02
MOVED_SHARE = 0.06
SHAKE_PIXELS = 1.5
LEAST_TEXTURE = 0.025
LEAST_TEXTURED_SHARE = 0.25
# Of the known outlines: with fewer left the view is lost, and with more it is recognised again.
LOST_MATCH, FOUND_MATCH = 0.25, 0.5
BLACK_LEVELS = 8
DARK_LEVELS = 50
FLAT_LEVELS = 12


class View:
    """The outlines of what the camera is aimed at, in tiles. Ignored parts do not count."""

    def __init__(self, picture: Pixels, ignore: Sequence[Polygon] = ()) -> None:
        # Grown, since an outline reaches into its neighbouring pixels.
        self._watched = cv2.dilate(filled(ignore, SIZE).view(np.uint8), np.ones((3, 3), np.uint8)) == 0
        self._watched_pixels = np.count_nonzero(self._watched)
        self._watched_tiles = max(1, int((tiled(self._watched).mean(axis=-1) > 0.2).sum()))
        self.known = self._candidate = self.outlines(picture)
        self._candidate_time = 0.0
        self._candidate_shift = (0.0, 0.0)
        self.doubted_since: float | None = None

    def outlines(self, picture: Pixels) -> Floats:
        """Edge strength relative to brightness: (direction, tile, pixel), centred in each tile.

        The two directions stay apart, because a sideways turn leaves level lines where they were.
        """
        small = small_grey(picture)
        # In the black, the steps between a few grey levels would pass for outlines.
        if np.count_nonzero((small > BLACK_LEVELS) & self._watched) < 0.05 * self._watched_pixels:
            return np.zeros((2, ROWS * COLUMNS, TILE_SIDE**2), np.float32)
        tiles = tiled(2 * np.abs(np.gradient(np.log(small + 20))) * self._watched)
        return np.asarray(tiles - tiles.mean(axis=-1, keepdims=True), np.float32)

    def is_blank(self, outlines: Floats) -> bool:
        return not self._telling(texture_of(outlines) > LEAST_TEXTURE).any()

    def is_dark_or_flat(self, picture: Pixels) -> bool:
        """Blank asphalt is neither. The ends are left out for the sake of a burnt-in clock."""
        if not self._watched.any():
            return False
        levels = small_grey(picture)[self._watched]
        darkest, brightest = quantile(levels, 0.05), quantile(levels, 0.95)
        return brightest < DARK_LEVELS or brightest - darkest < FLAT_LEVELS

    def differs(self, known: Floats, now: Floats, least_match: float = LOST_MATCH) -> bool:
        """Whether most known outlines of one direction are gone or, in a blank view, new ones abound."""
        known_texture, texture = texture_of(known), texture_of(now)
        matched = covariance(known, now) > 0.5 * known_texture * texture + 1e-9
        textured = known_texture > LEAST_TEXTURE
        if (telling := self._telling(textured)).any():
            is_lost = (matched & textured).sum(axis=-1) < least_match * textured.sum(axis=-1)
            return bool(is_lost[telling].any())
        return bool(((texture > LEAST_TEXTURE) & ~matched).any(axis=0).sum() > self._watched_tiles / 2)

    def has_moved(self, outlines: Floats, motion: Motion) -> bool:
        """Whether another view has settled in. `outlines` are those of the picture as it was taken."""
        shift, time = motion.shift, motion.time
        steadied = self.outlines(motion.picture) if any(shift) else outlines
        is_known = not self.differs(self.known, steadied)
        if is_known and np.hypot(*shift) < MOVED_SHARE * max(motion.size):
            self.known = self.known + (steadied - self.known) * LEARNING_RATE
            self.doubted_since = None
            return False
        # Against another view, the shift means nothing.
        is_shaking = is_known and np.hypot(*np.subtract(shift, self._candidate_shift)) > SHAKE_PIXELS
        if self.doubted_since is None or is_shaking or self.differs(self._candidate, outlines):
            self._candidate, self._candidate_time, self._candidate_shift = outlines, time, shift
        if self.doubted_since is None:
            self.doubted_since = time
        return time - self._candidate_time >= LASTING_SECONDS

    def _telling(self, textured: np.ndarray) -> np.ndarray:
        """For each direction, whether enough tiles have outlines to know a view by."""
        return np.asarray(textured.sum(axis=-1) >= LEAST_TEXTURED_SHARE * self._watched_tiles)


def covariance(first: Floats, second: Floats) -> Floats:
    """Between outlines, for each direction and tile."""
    return np.asarray(np.vecdot(first, second) / TILE_SIDE**2)


def texture_of(outlines: Floats) -> Floats:
    return np.sqrt(covariance(outlines, outlines))


def small_grey(picture: Pixels) -> Floats:
    return np.asarray(cv2.resize(grey(picture), SIZE, interpolation=cv2.INTER_AREA), np.float32)


def tiled(image: np.ndarray) -> np.ndarray:
    """(..., height, width) to (..., tile, pixel)."""
    planes = image.shape[:-2]
    tiles = image.reshape(*planes, ROWS, TILE_SIDE, COLUMNS, TILE_SIDE).swapaxes(-3, -2)
    return tiles.reshape(*planes, ROWS * COLUMNS, -1)
