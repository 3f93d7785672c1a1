"""Filling the rows of a sighting, and of a visit's trail."""

from collections.abc import Sequence

import numpy as np

from edge_summarizer.arrays import Floats, projected, unit_length
from edge_summarizer.samples import SAMPLES_PER_SECOND, Box
from edge_summarizer.select import sightings as column
from edge_summarizer.select.steps import Trail
from edge_summarizer.track.tracks import Track
from edge_summarizer.track.visits import Visit

EDGE = 0.01
# What is left of a picture's merit if the border cuts the subject, and after a second of optical flow.
CUT_OFF_MERIT, FLOWED_MERIT = 0.8, 0.6
# In heights of its box a second.
WALKING = 0.12


def row_of(visit: Visit, track: Track, others: Sequence[Box], facing: float) -> Floats:
    """`track` is the visit's in some sample, and `others` are the subjects beside it."""
    box, row, (width, height) = track.box, np.zeros(column.COLUMNS, np.float32), track.picture_size
    velocity = complex(track.velocity.real / width, track.velocity.imag / height)
    row[column.MERIT], row[column.AGE] = merit(track, others), max(track.time - visit.arrived_time, 0)
    row[column.PLACE] = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    row[column.SIZE] = np.log(np.maximum((box.width, box.height), 0.005))
    row[column.VELOCITY] = velocity.real, velocity.imag
    # People face the way they walk, and on the ground, down the picture is towards the camera.
    row[column.FACING] = velocity.imag / abs(velocity) if abs(velocity) > WALKING * box.height else facing
    row[column.PROTECTED], row[column.KINDS] = visit.is_protected, visit.kinds
    row[column.LOOK] = unit_length(projected(visit.embedding, column.LOOK_WIDTH))
    return row


def merit(track: Track, others: Sequence[Box]) -> float:
    """Large, whole, surely detected, and not behind someone else."""
    box = track.box
    cuts = sum(gap < EDGE for gap in (box.left, box.top, 1 - box.right, 1 - box.bottom))
    # Whoever stands lower in the picture is nearer.
    hidden = sum(box.shared_area(each) / (1 if each.bottom > box.bottom else 2) for each in others) / box.area
    sureness = (0.3 + 0.7 * track.match.score) * FLOWED_MERIT ** (track.time - track.match.time)
    return float(100 * box.area**0.5 * CUT_OFF_MERIT ** min(cuts, 2) * (1 - min(hidden, 1) / 2) * sureness)


def trail_of(visit: Visit, sightings: Sequence[tuple[float, Floats]]) -> Trail:
    """Its sightings in their places in time, with what was known of it at the end."""
    times, rows = (np.array(part) for part in zip(*sightings, strict=True))
    steps = np.rint((times - times[0]) * SAMPLES_PER_SECOND).astype(int)
    rows[:, column.PROTECTED], rows[:, column.KINDS] = visit.is_protected, visit.kinds
    spread = np.zeros((steps[-1] + 1, column.COLUMNS), np.float32)
    spread[steps] = rows
    return Trail(float(times[0]), spread, visit.id)
