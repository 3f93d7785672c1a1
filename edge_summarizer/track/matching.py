"""Which detection continues which track."""

from collections.abc import Sequence

import lap
import numpy as np

from edge_summarizer.motion.motion import Motion
from edge_summarizer.samples import TRAVELLER_SCORE, Detection
from edge_summarizer.track.appearance import colour_distance, colours_in
from edge_summarizer.track.tracks import Track, size_of

# In sizes of the box: how much both are enlarged, and how much more for each second without a match.
BUFFER, BUFFER_PER_SECOND = 0.15, 0.25
COLOUR_WEIGHT, SIZE_WEIGHT = 1.5, 0.3
BUFFER_PIXELS = 2
OTHER_KIND_COST = 0.3
# For a moving subject and a detection with no foreground under it, such as a parked car.
SCENERY_COST = 0.4
# So that a subject wins over a new track that was started on it by mistake.
CANDIDATE_COST = 0.15
INSIDE_SHARE, INSIDE_COST = 0.8, 0.8


def match(
    tracks: Sequence[Track], detections: Sequence[Detection], motion: Motion, largest_cost: float
) -> dict[Track, Detection]:
    """By the IoU of enlarged boxes, by colour and by kind."""
    if not tracks or not detections:
        return {}
    colours = np.array([colours_in(motion, each.box) for each in detections])
    edges = np.array([motion.edges(each.box) for each in detections])
    sizes = np.array([size_of(each) for each in edges])
    is_scenery = np.array([not motion.foreground(each.box).stirs for each in detections])
    costs = np.empty((len(tracks), len(detections)))
    for row, track in zip(costs, tracks, strict=True):
        unknown_seconds = motion.time - track.match.time if track.is_moving else motion.sample_seconds
        buffer = (BUFFER + BUFFER_PER_SECOND * unknown_seconds) * track.size + BUFFER_PIXELS
        ious = buffered_ious(motion.edges(track.box), edges, buffer)
        row[:] = 1 - ious + COLOUR_WEIGHT * colour_distance(colours, track.colours, track.size)
        row += SIZE_WEIGHT * np.abs(np.log(sizes / track.size))
        row += SCENERY_COST * is_scenery * (track.is_subject and track.is_moving)
        row += CANDIDATE_COST * (not track.is_subject)
        row += [OTHER_KIND_COST * is_other_kind(track, each) for each in detections]
        row[ious == 0] = largest_cost
        if not track.votes.detections:
            # So far it is a blob, which may hold a shadow too. What is named inside it is its own.
            is_inside = [
                each.score > TRAVELLER_SCORE and each.box.share_in(track.box) > INSIDE_SHARE
                for each in detections
            ]
            row[is_inside] = np.minimum(row[is_inside], INSIDE_COST)
    return {tracks[row]: detections[column] for row, column in cheapest_pairs(costs, largest_cost)}


def cheapest_pairs(costs: np.ndarray, largest_cost: float) -> list[tuple[int, int]]:
    """Linear assignment. A row or column stays alone where that is cheaper."""
    # SciPy has this too, but importing it would take 24 MB in every camera's process.
    _, columns, _ = lap.lapjv(np.minimum(costs, largest_cost), extend_cost=True, cost_limit=largest_cost)
    pairs = enumerate(columns.tolist())
    return [(row, column) for row, column in pairs if column >= 0 and costs[row, column] < largest_cost]


def is_other_kind(track: Track, detection: Detection) -> bool:
    """People and animals are often taken for each other, and neither for a vehicle."""
    is_known = track.votes.has_name and detection.kind != "other"
    return is_known and track.votes.is_vehicle != (detection.kind == "vehicle")


def buffered_ious(edges: np.ndarray, others: np.ndarray, pixels: float) -> np.ndarray:
    one, others = (np.add(each, (-pixels, -pixels, pixels, pixels)) for each in (edges, others))
    shared = (np.minimum(one[2:], others[:, 2:]) - np.maximum(one[:2], others[:, :2])).clip(0).prod(axis=1)
    areas = (others[:, 2:] - others[:, :2]).prod(axis=1)
    return np.asarray(shared / np.maximum(areas + np.prod(one[2:] - one[:2]) - shared, 1e-9))
