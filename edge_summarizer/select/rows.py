"""Filling the rows of a sighting, and of a visit's trail."""

from collections.abc import Sequence

import numpy as np

from edge_summarizer.arrays import Flags, Floats, projected, unit_length
from edge_summarizer.messages.embedding import COMPACT_WIDTH
from edge_summarizer.samples import SAMPLES_PER_SECOND, Box
from edge_summarizer.select import sightings as column
from edge_summarizer.select.results import Trail
from edge_summarizer.track.tracks import Track
from edge_summarizer.track.visits import TrackedVisit

EDGE = 0.01
# What is left of a picture's quality if the border cuts the subject, and after a second of optical flow.
CUT_OFF_QUALITY, FLOWED_QUALITY = 0.8, 0.6
# In heights of its box a second.
WALKING = 0.12


def row_of(visit: TrackedVisit, track: Track, others: Sequence[Box], last: Floats | None) -> Floats:
    """`track` is the visit's in some sample, `others` are the subjects beside it, and `last` its last row."""
    box, row, (width, height) = track.box, np.zeros(column.COLUMNS, np.float32), track.picture_size
    velocity = complex(track.velocity.real / width, track.velocity.imag / height)
    row[column.CLARITY], row[column.AGE] = clarity(track, others), max(track.time - visit.arrived_time, 0)
    row[column.PLACE], row[column.SIZE] = place_and_size(box)
    row[column.QUALITY] = quality_of(row)
    row[column.VELOCITY] = velocity.real, velocity.imag
    row[column.PROTECTED], row[column.KINDS] = visit.is_protected, visit.kinds
    row[column.LOOK] = look_of(projected(visit.embedding, COMPACT_WIDTH))
    row[column.ORIGIN] = row[column.PLACE] if last is None else last[column.ORIGIN]
    if last is not None:
        row[column.FACING] = last[column.FACING]
        row[column.TRAVELLED] = last[column.TRAVELLED] + abs(velocity) / SAMPLES_PER_SECOND
    # People face the way they walk, and on the ground, down the picture is towards the camera.
    if abs(velocity) > WALKING * box.height:
        row[column.FACING] = velocity.imag / abs(velocity)
    return row


def place_and_size(box: Box) -> tuple[Floats, Floats]:
    centre = np.array([(box.left + box.right) / 2, (box.top + box.bottom) / 2], np.float32)
    return centre, np.log(np.maximum((box.width, box.height), 0.005), dtype=np.float32)


def look_of(compact: Floats) -> Floats:
    return unit_length(compact[: column.LOOK_WIDTH])


def clarity(track: Track, others: Sequence[Box]) -> float:
    box = track.box
    # Whoever stands lower in the picture is nearer.
    hidden = sum(box.shared_area(each) / (1 if each.bottom > box.bottom else 2) for each in others) / box.area
    sureness = (0.3 + 0.7 * track.match.score) * FLOWED_QUALITY ** (track.time - track.match.time)
    return float((1 - min(hidden, 1) / 2) * sureness)


def border_gaps(rows: Floats) -> Floats:
    """From each side of the box to the picture's border."""
    place, half = rows[..., column.PLACE], np.exp(rows[..., column.SIZE]) / 2
    return np.concatenate([place - half, 1 - place - half], axis=-1)


def is_cut_off(rows: Floats) -> Flags:
    return np.asarray(border_gaps(rows).min(axis=-1) < EDGE)


def quality_of(rows: Floats) -> Floats:
    """Large, whole and clear."""
    cuts = np.minimum((border_gaps(rows) < EDGE).sum(axis=-1), 2)
    side = np.exp(rows[..., column.SIZE].mean(axis=-1))
    return np.asarray(100 * side * CUT_OFF_QUALITY**cuts * rows[..., column.CLARITY], np.float32)


def with_path(rows: Floats) -> Floats:
    """A copy whose origin and length of path follow from its own places and velocities."""
    rows, seen = rows.copy(), rows[:, column.QUALITY] > 0
    speeds = np.hypot(*rows[seen, column.VELOCITY].T)
    rows[seen, column.ORIGIN] = rows[seen, column.PLACE][:1]
    rows[seen, column.TRAVELLED] = (speeds.cumsum() - speeds[:1]) / SAMPLES_PER_SECOND
    return rows


def trail_of(visit: TrackedVisit, sightings: Sequence[tuple[float, Floats]]) -> Trail:
    """Its sightings in their places in time, with what was known of it at the end."""
    times, rows = (np.array(part) for part in zip(*sightings, strict=True))
    steps = np.rint((times - times[0]) * SAMPLES_PER_SECOND).astype(int)
    rows[:, column.PROTECTED], rows[:, column.KINDS] = visit.is_protected, visit.kinds
    spread = np.zeros((steps[-1] + 1, column.COLUMNS), np.float32)
    spread[steps] = rows
    return Trail(float(times[0]), spread, visit.id)
