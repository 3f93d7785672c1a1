"""Four seconds of one subject, as the policy's inputs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.select.rows import border_gaps
from edge_summarizer.select.sightings import (
    AGE,
    CLARITY,
    FACING,
    KINDS,
    LOOK,
    LOOK_WIDTH,
    ORIGIN,
    PLACE,
    PROTECTED,
    QUALITY,
    SIZE,
    TRAVELLED,
    VELOCITY,
)

WINDOW_STEPS = 20
STRIDE_STEPS = 5
INPUTS = 30 + LOOK_WIDTH
# In fractions of the picture, and in those a second.
NEAR_BORDER, SLOW = 0.02, 0.03


@dataclass(frozen=True, eq=False)
class Window:
    rows: Floats
    """(WINDOW_STEPS, COLUMNS), with at least one sighting."""
    embeddings: Sequence[Floats] = ()
    """Full embeddings, for comparing with the owner's marks. The rows hold only short projections."""

    @cached_property
    def present(self) -> Flags:
        return np.asarray(self.rows[:, QUALITY] > 0)

    @cached_property
    def latest(self) -> Floats:
        """The row of the latest sighting, at which the subject's kind is best known."""
        return np.asarray(self.rows[self.present][-1])

    @cached_property
    def inputs(self) -> Floats:
        """(WINDOW_STEPS, INPUTS): box, motion and embedding, but no term of the reward."""
        rows, present, latest = self.rows, self.present, np.tile(self.latest, (WINDOW_STEPS, 1))
        place, velocity, side = rows[:, PLACE], rows[:, VELOCITY], rows[:, SIZE].mean(axis=1)
        columns = [
            present,
            # Against the window's own mean, so that a far subject's growth shows as well as a near one's.
            np.arcsinh(10 * (side - side[present].mean())),
            np.arcsinh(10 * (rows[:, CLARITY] - rows[present, CLARITY].mean())),
            2 * np.exp(-np.maximum(border_gaps(rows), 0).min(axis=1) / NEAR_BORDER),
            rows[:, CLARITY],
            4 * place - 2,
            *(wave(turns * np.pi * place) for wave in (np.sin, np.cos) for turns in (2, 5)),
            rows[:, SIZE] + 2,
            np.arcsinh(velocity / SLOW),
            np.arcsinh(np.hypot(*velocity.T) / SLOW),
            rows[:, FACING],
            2 * rows[:, ORIGIN] - 1,
            rows[:, TRAVELLED] / (1 + rows[:, TRAVELLED]),
            np.log1p(rows[:, AGE] / 5),
            latest[:, PROTECTED],
            2 * latest[:, KINDS],
            2 * rows[:, LOOK],
        ]
        return np.asarray(np.column_stack(columns) * present[:, None], np.float32)
