"""The few picture operations that the parts of the motion stage share."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.samples import Polygon

NEIGHBOURS = np.ones((3, 3), np.uint8)

# The pictures are tiny, and a host runs one process per camera.
cv2.setNumThreads(0)


def grey(image: np.ndarray) -> Floats:
    return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.float32)


def edges(grey_image: Floats) -> Floats:
    return np.asarray(cv2.morphologyEx(grey_image, cv2.MORPH_GRADIENT, NEIGHBOURS), np.float32)


def filled(polygons: Sequence[Polygon], size: tuple[int, int]) -> Flags:
    mask = np.zeros(size[::-1], np.uint8)
    for polygon in polygons:
        cv2.fillPoly(mask, [np.rint(np.array(polygon) * size).astype(np.int32)], 1)
    return mask > 0


def brightest_channel(image: np.ndarray) -> np.ndarray:
    """The largest of every three neighbouring values, which is quicker than splitting the channels."""
    values = image.ravel()
    largest = np.maximum(values[:-2], values[1:-1])
    np.maximum(largest, values[2:], out=largest)
    return np.ascontiguousarray(largest[::3]).reshape(image.shape[:2])
