"""Four seconds of one subject, as the policy's inputs and as the reward's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.samples import SAMPLES_PER_SECOND
from edge_summarizer.select.sightings import (
    AGE,
    COLUMNS,
    FACING,
    KINDS,
    LOOK,
    MERIT,
    PLACE,
    PROTECTED,
    SIZE,
    VELOCITY,
)

WINDOW_STEPS = 20
STRIDE_STEPS = 5
INPUTS = COLUMNS + 13
# Of two equally good pictures, the earlier one reaches the user sooner.
IMPATIENCE_PER_STEP = 0.006
# One less the cosine between two looks: the same view, and a wholly new one.
SAME_VIEW, NEW_VIEW = 0.45, 0.8
# How far a person must turn towards the camera, where 1 is from back to side. A small one shows no face.
HARDLY_TURNED, TURNED = 0.4, 0.9
LEAST_HEIGHT_FOR_A_FACE = 0.2
SECOND_PICTURE_SECONDS = 2.0
LONG_VISIT_SECONDS = 20.0
# A second picture has to be clearly better, since each is worth less than the first.
BETTER_BY = 0.15
SLOW = 0.03


class Sent(NamedTuple):
    """A picture of this subject that has gone out."""

    step: int
    row: Floats
    bid: float = 0.0


@dataclass(frozen=True)
class Window:
    inputs: Floats
    """(steps, INPUTS). They mean the same under every backbone."""
    gains: Floats
    """How much a picture at each step would add to those already sent, up to 1."""

    @property
    def present(self) -> Flags:
        return np.asarray(self.inputs[:, 0] > 0)


def build_window(rows: Floats, first_step: int, sent: Sequence[Sent]) -> Window:
    """`rows` (WINDOW_STEPS, COLUMNS) must hold at least one sighting."""
    present = rows[:, MERIT] > 0
    gains = gains_of(rows, first_step, sent) * (1 - IMPATIENCE_PER_STEP * np.arange(WINDOW_STEPS))
    best_before = np.maximum.accumulate(np.append(0, gains[:-1]))
    best_after = np.maximum.accumulate(np.append(0, gains[:0:-1]))[::-1]
    place, velocity = rows[:, PLACE], rows[:, VELOCITY]
    # What the subject is, is known best at its latest sighting.
    latest = np.tile(rows[present][-1], (WINDOW_STEPS, 1))
    inputs = np.column_stack(
        [
            present,
            3 * gains,
            # Roots spread out the small differences near a peak, where the choice is made.
            3 * np.sqrt(np.maximum(gains - best_before, 0)),
            3 * np.sqrt(np.maximum(gains - best_after, 0)),
            3 * (gains > 0) * (1 - np.sqrt(1 - gains / max(gains.max(), 1e-6))),
            np.full(WINDOW_STEPS, min(len(sent), 2)),
            4 * place - 2,
            *(wave(turns * np.pi * place) for wave in (np.sin, np.cos) for turns in (2, 5)),
            rows[:, SIZE] + 2,
            np.arcsinh(velocity / SLOW),
            np.arcsinh(np.hypot(*velocity.T) / SLOW),
            np.log1p(rows[:, AGE] / 5),
            latest[:, PROTECTED],
            2 * latest[:, KINDS],
            2 * rows[:, LOOK],
        ]
    )
    return Window((inputs * present[:, None]).astype(np.float32), gains.astype(np.float32))


def gains_of(rows: Floats, first_step: int, sent: Sequence[Sent]) -> np.ndarray:
    """A first picture, a far better one, another side of a person, or something new in a long visit."""
    merits = rows[:, MERIT]
    sent_merit = max((each.row[MERIT] for each in sent), default=0.0)
    quality = merits / max(merits.max(), sent_merit)
    if not sent:
        return np.asarray(quality)
    better = np.maximum(merits - sent_merit, 0) / merits.max() - BETTER_BY
    looks = np.stack([each.row[LOOK] for each in sent])
    is_seen = rows[:, LOOK].any(axis=1) & looks.any()
    newness = is_seen * np.interp(1 - (rows[:, LOOK] @ looks.T).max(axis=1), (SAME_VIEW, NEW_VIEW), (0, 1))
    waited = (first_step + np.arange(len(rows)) - sent[-1].step) / SAMPLES_PER_SECOND
    more = newness * (waited >= LONG_VISIT_SECONDS)
    if rows[merits > 0][-1, KINDS].argmax() == 0:
        turned = np.interp(
            rows[:, FACING] - max(each.row[FACING] for each in sent), (HARDLY_TURNED, TURNED), (0, 1)
        )
        shows_face = (np.exp(rows[:, SIZE][:, 1]) > LEAST_HEIGHT_FOR_A_FACE) & (
            waited >= SECOND_PICTURE_SECONDS
        )
        more = np.maximum(more, turned * shows_face * (len(sent) < 3))
    return np.asarray(np.maximum(np.maximum(better, 0), quality * more))
