"""What the blobs along a stretch of path say about a track. Each cue rules out a kind of nuisance."""

from collections.abc import Sequence
from itertools import pairwise
from math import log
from statistics import fmean, median

from edge_summarizer.gate.blobs import Blob

LEAST_TRAVEL_PIXELS = 7.0
LEAST_DETAIL = 2.5
DISTINCT_STRENGTH = 2.0
PATCH_PIXELS = 400
RESTLESS_LEVELS = 30


def is_far(move: complex, blobs: Sequence[Blob]) -> bool:
    """Most of its own length. What is faint, or among restless leaves, must go farther than they sway."""
    is_sideways = abs(move.real) > abs(move.imag)
    extent = max(blob.rect.width if is_sideways else blob.rect.height for blob in blobs)
    doubtful = fmean(blob.strength < DISTINCT_STRENGTH or blob.allowance > RESTLESS_LEVELS for blob in blobs)
    return abs(move) >= max(LEAST_TRAVEL_PIXELS * (2 if doubtful >= 0.5 else 1), 0.7 * min(extent, 40))


def keeps_its_size(blobs: Sequence[Blob]) -> bool:
    return median(abs(log(later.area / earlier.area)) for later, earlier in pairwise(blobs)) < 0.35


def spreads(blobs: Sequence[Blob]) -> bool:
    """A large patch whose border moves while its inside stands still is light."""
    return fmean(is_patch(blob) and blob.motion < 0.1 for blob in blobs) >= 0.5


def glitters(blobs: Sequence[Blob]) -> bool:
    """On water and in leaves, even a sizeable patch is all edge. So is a bicycle, but it is bolder."""
    area, crispness = median(blob.area for blob in blobs), median(blob.crispness for blob in blobs)
    is_all_edge = area > 60 and crispness > (0.9 if area > PATCH_PIXELS else 1)
    return is_all_edge and median(blob.strength for blob in blobs) < 1.5 * DISTINCT_STRENGTH


def looks_solid(blobs: Sequence[Blob]) -> bool:
    is_noise = sum(min(blob.strength - 1, 1.5) * min(blob.area / 40, 1) ** 0.5 for blob in blobs) < 2.5
    is_light = median(blob.likeness for blob in blobs) >= 0.45
    is_gone = median(blob.outline for blob in blobs) <= 1.1
    is_swaying = median(blob.foreign for blob in blobs) <= 0.2
    # A fast car is blurred, and as soft as shade.
    is_shade = fmean(blob.detail > LEAST_DETAIL or is_bold_patch(blob) for blob in blobs) <= 0.5
    return not (is_noise or is_light or is_gone or is_swaying or is_shade)


def has_shape(blobs: Sequence[Blob]) -> bool:
    """It moves, with clear detail or, if it is large and dim, a clear outline."""
    outlined = fmean(is_patch(blob) and blob.outline > 2 and blob.detail > 0.4 for blob in blobs)
    detailed = fmean(blob.detail > 2 * LEAST_DETAIL and blob.outline > 1.15 for blob in blobs)
    return median(blob.motion for blob in blobs) > 0.3 and max(outlined, detailed) > 0.5


def is_patch(blob: Blob) -> bool:
    return blob.area > PATCH_PIXELS


def is_bold_patch(blob: Blob) -> bool:
    return is_patch(blob) and blob.strength > DISTINCT_STRENGTH and blob.motion > 0.3
