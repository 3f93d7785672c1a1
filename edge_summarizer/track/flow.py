"""Optical flow, which carries boxes from one call of the detector to the next."""

from collections.abc import Sequence

import cv2
import numpy as np

from edge_summarizer.motion.motion import Motion
from edge_summarizer.track.tracks import Track, is_crowded

# Where a box is probed, as shares of its width and height. Points at its rim would stick to the ground.
GRID = np.stack(np.meshgrid(np.linspace(0.3, 0.7, 4), np.linspace(0.2, 0.75, 5)), axis=-1).reshape(-1, 2)
WINDOW_PIXELS = 9
PYRAMID_LEVELS = 3
# A blob that had this IoU with a track, and then moved this many of its sizes, says where to search.
REGION_IOU, FAST_SIZES = 0.4, 0.3
LARGEST_ERROR_LEVELS = 20
LEAST_FOUND_SHARE = 0.3
LONGEST_FLOW_SECONDS = 0.7


def flow(before: Motion, now: Motion, tracks: Sequence[Track]) -> dict[Track, complex]:
    """Each track's move: the median Lucas-Kanade flow in its box where that works, and else its own speed."""
    seconds = now.time - before.time
    moves = {each: each.velocity * seconds if each.is_moving and each.evidence else 0j for each in tracks}
    if not now.comparison or seconds > LONGEST_FLOW_SECONDS:
        return moves
    seen = [each for each in tracks if each.is_seen and each.evidence]
    moves |= {each: move for each in seen if (move := fast_blob_move(each, before, now))}
    if not (clear := [each for each in seen if suits_flow(each, seen)]):
        return moves
    points = np.array(
        [each.edges[:2] + GRID * (each.edges[2:] - each.edges[:2]) for each in clear], np.float32
    )
    guesses = points + np.array([[(moves[each].real, moves[each].imag)] for each in clear], np.float32)
    later, is_found, errors = cv2.calcOpticalFlowPyrLK(
        before.grey,
        now.grey,
        points.reshape(-1, 2),
        guesses.reshape(-1, 2),
        winSize=(WINDOW_PIXELS, WINDOW_PIXELS),
        maxLevel=PYRAMID_LEVELS,
        flags=cv2.OPTFLOW_USE_INITIAL_FLOW,
    )
    is_good = ((is_found > 0) & (errors < LARGEST_ERROR_LEVELS)).reshape(len(clear), -1)
    for track, found, good in zip(clear, later.reshape(points.shape) - points, is_good, strict=True):
        if good.mean() >= LEAST_FOUND_SHARE:
            moves[track] = complex(*np.median(found[good], axis=0))
    return moves


def fast_blob_move(track: Track, before: Motion, now: Motion) -> complex | None:
    """Optical flow cannot find a fast car again unless it is told about where."""
    if track.is_cut_figure:
        return None
    for region in now.regions:
        if len(region.path) > 1 and abs(region.path[-1].move) > FAST_SIZES * track.size:
            earlier, later = region.path[-2:]
            if earlier.time == before.time and before.box(earlier.blob.rect).iou(track.box) > REGION_IOU:
                return later.blob.rect.centre - earlier.blob.rect.centre
    return None


def suits_flow(track: Track, seen: Sequence[Track]) -> bool:
    """The flow in a narrow box is the ground's, and in a crowded one that of whoever is in front."""
    is_narrow = min(track.edges[2:] - track.edges[:2]) < WINDOW_PIXELS
    others = [each.box for each in seen if each is not track]
    return not (is_narrow or is_crowded(track.box, others))
