"""Drawing in any unit of length, and the random textures that make it look less drawn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from edge_summarizer.arrays import Floats, Pixels

Field = NDArray[np.floating[Any]]
Point = tuple[float, float]
Size = tuple[int, int]  # width, height


@dataclass(frozen=True)
class Canvas:
    """Point (x, y) lands on pixel `origin + scale * (x, y)`. A negative scale flips that axis."""

    pixels: Pixels
    origin: Point
    scale: Point

    def polygon(self, points: Sequence[Point], colour: ArrayLike) -> None:
        cv2.fillPoly(self.pixels, [np.array([self._pixel(point) for point in points])], _opaque(colour))

    def rectangle(self, corner: Point, opposite: Point, colour: ArrayLike) -> None:
        cv2.rectangle(self.pixels, self._pixel(corner), self._pixel(opposite), _opaque(colour), cv2.FILLED)

    def line(self, points: Sequence[Point], width: float, colour: ArrayLike) -> None:
        corners = np.array([self._pixel(point) for point in points])
        cv2.polylines(self.pixels, [corners], False, _opaque(colour), self._length(width))

    def ellipse(self, centre: Point, radii: Point, colour: ArrayLike, degrees: float = 0) -> None:
        axes = (self._length(radii[0]), self._length(radii[1]))
        cv2.ellipse(self.pixels, self._pixel(centre), axes, degrees, 0, 360, _opaque(colour), cv2.FILLED)

    def ring(self, centre: Point, radius: float, width: float, colour: ArrayLike) -> None:
        cv2.circle(
            self.pixels, self._pixel(centre), self._length(radius), _opaque(colour), self._length(width)
        )

    def _pixel(self, point: Point) -> tuple[int, int]:
        return (
            round(self.origin[0] + self.scale[0] * point[0]),
            round(self.origin[1] + self.scale[1] * point[1]),
        )

    def _length(self, length: float) -> int:
        return max(1, round(abs(self.scale[0]) * length))


def _opaque(colour: ArrayLike) -> list[float]:
    return [*np.asarray(colour, float).tolist(), 255]


def resize(pixels: Pixels, size: Size) -> Pixels:
    method = cv2.INTER_AREA if size[0] < pixels.shape[1] else cv2.INTER_LINEAR
    return cast(Pixels, cv2.resize(pixels, size, interpolation=method))


def stretch(field: ArrayLike, size: Size) -> Floats:
    return cast(Floats, cv2.resize(np.asarray(field, np.float32), size))


def to_pixels(values: ArrayLike) -> Pixels:
    return cast(Pixels, np.clip(values, 0, 255).astype(np.uint8))


def blotches(rng: np.random.Generator, cells: Size, size: Size) -> Floats:
    """Smooth noise of about unit spread, with this many blotches across and down."""
    coarse = rng.standard_normal((cells[1], cells[0]), np.float32)
    return cast(Floats, cv2.resize(coarse, size, interpolation=cv2.INTER_CUBIC))
