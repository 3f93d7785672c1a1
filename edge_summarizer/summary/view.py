"""Noticing that the camera was moved or covered, whatever the light does."""

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.summary.images import edges, grey

TILES = (8, 6)
TILE_SIDE = 10
LASTING_SECONDS = 2.0
LEARNING_RATE = 0.02
MOVED_SHARE = 0.06
LEAST_TEXTURE = 0.025


class View:
    def __init__(self, picture: Pixels) -> None:
        self._known = outline_tiles(picture)
        self._last_picture = picture
        self._candidate = self._known
        self._candidate_time = 0.0
        self._candidate_shift = (0.0, 0.0)
        self._doubted_since: float | None = None

    def changed_since(self, picture: Pixels, shift: tuple[float, float], time: float) -> float | None:
        """Once another view has settled in, when the known one was lost. `picture` is steadied by `shift`."""
        if picture is self._last_picture and self._doubted_since is None:
            return None
        tiles, self._last_picture = outline_tiles(picture), picture
        if not differs(self._known, tiles) and np.hypot(*shift) < MOVED_SHARE * max(picture.shape):
            self._known += (tiles - self._known) * LEARNING_RATE
            self._doubted_since = None
            return None
        unsteady = np.hypot(*np.subtract(shift, self._candidate_shift)) > 1.5
        if self._doubted_since is None or unsteady or differs(self._candidate, tiles):
            self._candidate, self._candidate_time, self._candidate_shift = tiles, time, shift
        if self._doubted_since is None:
            self._doubted_since = time
        return self._doubted_since if time - self._candidate_time >= LASTING_SECONDS else None


def outline_tiles(picture: Pixels) -> Floats:
    """Edge strength, relative to the brightness, as one centred row per tile."""
    columns, rows = TILES
    small = cv2.resize(grey(picture), (columns * TILE_SIDE, rows * TILE_SIDE), interpolation=cv2.INTER_AREA)
    strength = edges(np.log(small + 20))
    tiles = strength.reshape(rows, TILE_SIDE, columns, TILE_SIDE).swapaxes(1, 2).reshape(rows * columns, -1)
    return np.asarray(tiles - tiles.mean(axis=1, keepdims=True), np.float32)


def differs(known: Floats, now: Floats) -> bool:
    """Whether most known outlines are gone or, if there were few, most of the picture has new ones."""
    known_texture, texture = known.std(axis=1), now.std(axis=1)
    matched = (known * now).mean(axis=1) > 0.5 * known_texture * texture + 1e-9
    textured = known_texture > LEAST_TEXTURE
    if textured.mean() >= 0.25:
        return bool(matched[textured].mean() < 0.25)
    return bool(((texture > LEAST_TEXTURE) & ~matched).mean() > 0.5)
