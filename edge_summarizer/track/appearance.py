"""Cheap descriptions of what lies in a box."""

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, unit_length
from edge_summarizer.motion.motion import Motion
from edge_summarizer.samples import Box

# Of luma, red and blue. Real colours lie close to grey, so the outer bins take all the strong ones.
BINS = [6, 5, 5]
LARGEST_DISTANCE, TELLING_PIXELS = 0.55, 20
TEMPLATE_SIZE = (12, 12)
# A table for cv2.LUT, which clips each channel to the range of its bins.
CLIPPED = np.arange(256)[None, :, None].clip((0, 98, 98), (255, 157, 157)).astype(np.uint8)


def colours_in(motion: Motion, box: Box) -> Floats:
    """Histograms of the upper and the lower half of the box's middle, as a vector of unit length."""
    margin, middle = box.width / 5, (box.top + box.bottom) / 2
    halves = []
    for top, bottom in ((box.top, middle), (middle, box.bottom)):
        part = motion.picture[motion.rect(Box(box.left + margin, top, box.right - margin, bottom)).slices]
        levels = cv2.LUT(cv2.cvtColor(part, cv2.COLOR_RGB2YCrCb), CLIPPED)
        counts = cv2.calcHist([levels], [0, 1, 2], None, BINS, [0, 256, 98, 158, 98, 158]).ravel()
        halves.append(counts / (2 * len(part) * len(part[0])))
    # The shares add up to 1, so their roots have unit length.
    return np.asarray(np.sqrt(np.concatenate(halves)), np.float32)


def colour_distance(first: Floats, second: Floats, pixels: float) -> np.ndarray:
    """It counts less for a small box, and is capped since a change of exposure can shift every bin."""
    return np.asarray(np.minimum(1 - first @ second, LARGEST_DISTANCE) * min(pixels / TELLING_PIXELS, 1))


def template_of(motion: Motion, box: Box) -> Floats:
    """A tiny grey picture of the box. The product of two is their correlation, whatever the light."""
    part = cv2.resize(motion.grey[motion.rect(box).slices], TEMPLATE_SIZE, interpolation=cv2.INTER_AREA)
    return unit_length((part - part.mean()).astype(np.float32).ravel())
