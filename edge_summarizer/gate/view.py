"""Noticing that the camera was moved or covered, whatever the light does."""

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.gate.gate import Observation
from edge_summarizer.gate.images import grey

COLUMNS, ROWS, TILE_SIDE = 8, 6, 10
LASTING_SECONDS = 2.0
LEARNING_RATE = 0.02
MOVED_SHARE = 0.06
LEAST_TEXTURE = 0.025
LEAST_TEXTURED_SHARE = 0.25


class View:
    def __init__(self, picture: Pixels) -> None:
        self._known = outline_tiles(picture)
        self._last_picture = picture
        self._candidate = self._known
        self._candidate_time = 0.0
        self._candidate_shift = (0.0, 0.0)
        self._doubted_since: float | None = None

    @property
    def is_blank(self) -> bool:
        return bool((self._known.std(axis=-1) > LEAST_TEXTURE).mean(axis=-1).max() < LEAST_TEXTURED_SHARE)

    def is_shown_in(self, picture: Pixels) -> bool:
        return not differs(self._known, outline_tiles(picture), least_match=0.5)

    def changed_since(self, picture: Pixels, seen: Observation) -> float | None:
        """Once another view has settled in, the time at which the known one was lost."""
        if seen.picture is self._last_picture and self._doubted_since is None:
            return None
        steadied, self._last_picture = outline_tiles(seen.picture), seen.picture
        is_known, shift, time = not differs(self._known, steadied), seen.shift, seen.time
        if is_known and np.hypot(*shift) < MOVED_SHARE * max(picture.shape):
            self._known += (steadied - self._known) * LEARNING_RATE
            self._doubted_since = None
            return None
        # Against another view, the shift means nothing.
        is_shaking = is_known and np.hypot(*np.subtract(shift, self._candidate_shift)) > 1.5
        tiles = outline_tiles(picture)
        if self._doubted_since is None or is_shaking or differs(self._candidate, tiles):
            self._candidate, self._candidate_time, self._candidate_shift = tiles, time, shift
        if self._doubted_since is None:
            self._doubted_since = time
        return self._doubted_since if time - self._candidate_time >= LASTING_SECONDS else None


def outline_tiles(picture: Pixels) -> Floats:
    """Edge strength relative to brightness: (direction, tile, pixel), centred in each tile.

    The two directions stay apart, because a sideways turn leaves level lines where they were.
    """
    small = cv2.resize(grey(picture), (COLUMNS * TILE_SIDE, ROWS * TILE_SIDE), interpolation=cv2.INTER_AREA)
    strength = 2 * np.abs(np.gradient(np.log(small + 20)))
    tiles = (
        strength.reshape(2, ROWS, TILE_SIDE, COLUMNS, TILE_SIDE).swapaxes(2, 3).reshape(2, ROWS * COLUMNS, -1)
    )
    return np.asarray(tiles - tiles.mean(axis=-1, keepdims=True), np.float32)


def differs(known: Floats, now: Floats, least_match: float = 0.25) -> bool:
    """Whether most known outlines of one direction are gone or, in a blank view, new ones abound."""
    known_texture, texture = known.std(axis=-1), now.std(axis=-1)
    matched = (known * now).mean(axis=-1) > 0.5 * known_texture * texture + 1e-9
    textured = known_texture > LEAST_TEXTURE
    telling = textured.mean(axis=-1) >= LEAST_TEXTURED_SHARE
    if telling.any():
        return bool(((matched & textured).sum(axis=-1) < least_match * textured.sum(axis=-1))[telling].any())
    return bool(((texture > LEAST_TEXTURE) & ~matched).any(axis=0).mean() > 0.5)
