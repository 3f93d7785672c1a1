"""Filling the rows of a sighting, and of a visit's trail."""

from collections.abc import Sequence

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.gate.blobs import Blob
from edge_summarizer.gate.gate import Observation
from edge_summarizer.samples import SAMPLES_PER_SECOND, Box, Kind
from edge_summarizer.summary import sightings as column
from edge_summarizer.summary.steps import Trail
from edge_summarizer.summary.visit import Visit

CUT_OFF_MERIT = 0.6
PERSON_ASPECT = 2.0


def row_of(box: Box, merit: float, velocity: complex, age: float) -> Floats:
    row = np.zeros(column.COLUMNS, np.float32)
    row[column.MERIT], row[column.AGE] = merit, age
    row[column.PLACE] = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    row[column.SIZE] = np.log(np.maximum((box.width, box.height), 0.005))
    row[column.VELOCITY] = velocity.real, velocity.imag
    return row


def trail_of(visit: Visit, sightings: Sequence[tuple[float, Floats]]) -> Trail:
    """Its sightings in their places in time, with what was known of it at the end."""
    times, rows = (np.array(part) for part in zip(*sightings, strict=True))
    steps = np.rint((times - times[0]) * SAMPLES_PER_SECOND).astype(int)
    rows[:, column.PROTECTED], rows[:, column.KINDS] = visit.is_protected, visit.kinds
    spread = np.zeros((steps[-1] + 1, column.COLUMNS), np.float32)
    spread[steps] = rows
    return Trail(float(times[0]), spread, visit.id)


def merit(blob: Blob, seen: Observation, kind: Kind) -> float:
    """Large, sharp, whole, and not squeezed against the border."""
    width, height = seen.size
    cuts = blob.rect.borders_touched(seen.picture.shape, margin=1 + round(max(map(abs, seen.shift))))
    x, y = blob.rect.centre.real / width, blob.rect.centre.imag / height
    framing = min(1.0, 0.75 + min(x, 1 - x, y, 1 - y) / 1.2)
    # A person's blob is widest when it has run into someone else's, or into a shadow.
    if kind == "person":
        framing *= min(1.0, blob.rect.height / blob.rect.width / PERSON_ASPECT) ** 0.75
    # With its outline in the background, it is mostly the spot that the subject left.
    framing *= min(1.0, blob.outline) ** 2
    return float(blob.area**0.5 * (1 + blob.sharpness) ** 0.25 * CUT_OFF_MERIT ** min(cuts, 2) * framing)
