"""How fast a subject moves. In a crowd its box jumps about, but its pixels do not."""

from itertools import pairwise

import cv2
import numpy as np

from edge_summarizer.gate.blobs import Blob
from edge_summarizer.gate.gate import Observation
from edge_summarizer.gate.tracking import Track

POINTS = 16
WINDOW = (7, 7)
PYRAMID_LEVELS = 2
# Beyond these, optical flow loses the subject and its track knows better.
LONGEST_FLOW_SECONDS = 0.5
FASTEST_FLOW_PIXELS = 10
LARGEST_ERROR_LEVELS = 20
TRACK_SECONDS = 1.1


def velocity(track: Track, blob: Blob, seen: Observation, before: Observation | None) -> complex:
    """In fractions of the picture a second, with x as the real part."""
    pixels = track_velocity(track, seen.time)
    if before and 0 < (seconds := seen.time - before.time) <= LONGEST_FLOW_SECONDS:
        move = flow(blob, seen, before) if abs(pixels) * seconds < FASTEST_FLOW_PIXELS else None
        pixels = pixels if move is None else move / seconds
    return complex(pixels.real / seen.size[0], pixels.imag / seen.size[1])


def flow(blob: Blob, seen: Observation, before: Observation) -> complex | None:
    """The median Lucas-Kanade move of points on the blob. Those at its rim would stick to the ground."""
    rect = blob.rect.grown(2 * FASTEST_FLOW_PIXELS, seen.picture.shape)
    now, then, empty = (
        cv2.cvtColor(each[rect.slices], cv2.COLOR_RGB2GRAY)
        for each in (seen.picture, before.picture, seen.empty)
    )
    change = cv2.absdiff(now, empty)[blob.rect.within(rect)] * blob.mask
    bold = np.argwhere(change >= max(1, np.percentile(change[blob.mask], 60)))
    if not len(bold):
        return None
    points = (bold[:: 1 + len(bold) // POINTS, ::-1] + np.subtract(blob.rect[:2], rect[:2])).astype(
        np.float32
    )
    earlier, is_found, errors = cv2.calcOpticalFlowPyrLK(
        now, then, points, points.copy(), winSize=WINDOW, maxLevel=PYRAMID_LEVELS
    )
    is_good = (is_found.ravel() > 0) & (errors.ravel() < LARGEST_ERROR_LEVELS)
    return complex(*np.median((points - earlier)[is_good], axis=0)) if is_good.mean() > 0.3 else None


def track_velocity(track: Track, time: float) -> complex:
    """The median around that time, which outvotes a blob that merged or broke up."""
    speeds = [
        (abs(later.time - time), later.move / (later.time - earlier.time))
        for earlier, later in pairwise(track.path)
    ]
    if not speeds:
        return 0j
    reach = max(TRACK_SECONDS, min(distance for distance, _ in speeds))
    near = np.array([speed for distance, speed in speeds if distance <= reach])
    return complex(np.median(near.real), np.median(near.imag))
