"""What the head is given about a track: numbers from its path, and crops from the full-size frame."""

from collections.abc import Sequence
from itertools import pairwise
from math import asinh, log, log1p
from statistics import median

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.gate.blobs import Blob
from edge_summarizer.gate.gate import Observation
from edge_summarizer.gate.rect import Rect
from edge_summarizer.gate.tracking import PathPoint, Track
from edge_summarizer.samples import CROP_SIDE, Sample

RECENT_SAMPLES = 6
CROP_MARGIN = 1.25
LEAST_CROP_PIXELS = 16


def track_cues(track: Track, seen: Observation) -> Floats:
    path = list(track.path)
    recent = list(zip(*[blob_cues(point.blob) for point in path[-RECENT_SAMPLES:]], strict=True))
    cues = [
        *map(median, recent),
        *map(mean_change, recent[:2]),
        *path_cues(path[-3:]),
        *path_cues(path[-8:]),
        *path_cues(path),
        fall(path),
        log(len(path)),
        log(seen.sample_seconds),
        log1p(sum(other.blob.area > track.blob.area / 3 for other in seen.tracks) - 1),
        min(track.blob.rect.borders_touched(seen.picture.shape, margin=2), 2),
    ]
    return np.array(cues, np.float32)


def mean_change(values: Sequence[float]) -> float:
    return sum(abs(later - earlier) for earlier, later in pairwise(values)) / len(values)


def blob_cues(blob: Blob) -> list[float]:
    return [
        log(blob.area),
        aspect(blob.rect),
        blob.area / (blob.rect.width * blob.rect.height),
        log(blob.threshold),
        log1p(blob.strength),
        blob.motion,
        log(blob.outline),
        blob.likeness,
        blob.foreign,
        blob.crispness,
        log1p(blob.detail),
        log1p(blob.sharpness),
        blob.brightening,
    ]


def path_cues(path: list[PathPoint]) -> list[float]:
    """How far it got, in pixels and in its own size, how directly, and how unlike chance."""
    net = abs(sum(point.move for point in path[1:]))
    length = sum(abs(point.move) for point in path[1:])
    size = max(point.blob.area for point in path) ** 0.5
    evidence = sum(point.evidence for point in path[1:])
    return [log1p(net), log1p(net / size), net / (length + 2), asinh(evidence / 5)]


def fall(path: list[PathPoint]) -> float:
    """1 for straight down the picture, as a drop runs, and 0 for any other way."""
    net = sum(point.move for point in path[1:])
    return max(0.0, net.imag - 2 * abs(net.real)) / (abs(net) + 2)


def aspect(rect: Rect) -> float:
    return log(rect.height / rect.width)


def figure_of(track: Track, seen: Observation) -> Floats:
    """What helps to name a crop with more than one thing in it: how upright and how fast the track is."""
    rect = track.blob.rect
    # A car that is just coming in is as upright as a person.
    is_whole = rect.left > 1 and rect.right < seen.size[0] - 1
    speed = log1p(abs(track.velocity) / rect.height) - 0.6 if len(track.path) > 1 else 0
    return np.array([aspect(rect) * is_whole, speed], np.float32)


def square_around(rect: Rect, size: tuple[int, int]) -> Rect:
    """With some margin, as far as the picture allows."""
    width, height = (min(max(LEAST_CROP_PIXELS, round(CROP_MARGIN * rect.length)), limit) for limit in size)
    left = min(max(round(rect.centre.real - width / 2), 0), size[0] - width)
    top = min(max(round(rect.centre.imag - height / 2), 0), size[1] - height)
    return Rect(left, top, left + width, top + height)


def crop_of(track: Track, seen: Observation, sample: Sample) -> Pixels:
    return sample.crop(seen.box(square_around(track.blob.rect, seen.size)), CROP_SIDE)


def emptied(crop: Pixels, track: Track, seen: Observation) -> Pixels:
    """The crop with the background in place of all that changed."""
    square = square_around(track.blob.rect, seen.size).slices
    changed = (seen.empty[square] != seen.picture[square]).any(axis=2).astype(np.float32)
    share, empty = (cv2.resize(image, (CROP_SIDE, CROP_SIDE)) for image in (changed, seen.empty[square]))
    return np.asarray(cv2.blendLinear(empty, crop, share, 1 - share), np.uint8)
