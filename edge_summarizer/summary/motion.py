"""How fast a subject moves. In a crowd its box jumps about, but its pixels do not."""

from collections.abc import Collection
from itertools import pairwise
from statistics import median

import cv2
import numpy as np

from edge_summarizer.arrays import quantile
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
    now, then = seen.grey[rect.slices], before.grey[rect.slices]
    empty = cv2.cvtColor(seen.empty[blob.rect.slices], cv2.COLOR_RGB2GRAY)
    change = cv2.absdiff(seen.grey[blob.rect.slices], empty) * blob.mask
    bold = cv2.findNonZero((change >= max(1, quantile(change[blob.mask], 0.6))).view(np.uint8))
    if bold is None:
        return None
    corner = blob.rect.left - rect.left, blob.rect.top - rect.top
    points = (bold[:: 1 + len(bold) // POINTS].reshape(-1, 2) + corner).astype(np.float32)
    earlier, is_found, errors = cv2.calcOpticalFlowPyrLK(
        now, then, points, points.copy(), winSize=WINDOW, maxLevel=PYRAMID_LEVELS
    )
    is_good = (is_found.ravel() > 0) & (errors.ravel() < LARGEST_ERROR_LEVELS)
    moves = [complex(x, y) for x, y in (points - earlier)[is_good].tolist()]
    return median_move(moves) if len(moves) / len(points) > 0.3 else None


def track_velocity(track: Track, time: float) -> complex:
    """The median around that time, which outvotes a blob that merged or broke up."""
    steps = list(pairwise(track.path))
    if not steps:
        return 0j
    distances = [abs(later.time - time) for _, later in steps]
    reach = max(TRACK_SECONDS, min(distances))
    near = (step for step, distance in zip(steps, distances, strict=True) if distance <= reach)
    return median_move([later.move / (later.time - earlier.time) for earlier, later in near])


def median_move(moves: Collection[complex]) -> complex:
    """On each axis by itself."""
    return complex(median([move.real for move in moves]), median([move.imag for move in moves]))
