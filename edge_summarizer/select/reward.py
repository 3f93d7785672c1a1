"""The paper's reward, adapted to a fixed camera. docs/design/reward.md gives the reasons.

Representativeness wants each subject shown by the best picture of its visit. Diversity charges a picture for
its likeness to those already sent of that subject, and to the nuisances in the camera's history. Each
picture has a price, so that the best summary of nothing is no picture.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.samples import SAMPLES_PER_SECOND
from edge_summarizer.select.sightings import FACING, KINDS, LOOK, PLACE, QUALITY, SIZE

PRICE = 0.4
# Of two equally good pictures, the earlier one reaches the user sooner.
PATIENCE_PER_STEP = 0.996

# A second picture has to be clearly better, since each is worth less than the first.
BETTER_BY = 0.15
# One less the cosine between two looks: the same view, and a wholly new one.
SAME_VIEW, NEW_VIEW = 0.55, 0.9
# How far a person must turn towards the camera, where 1 is from back to side. A small one shows no face.
HARDLY_TURNED, TURNED = 0.4, 0.9
LEAST_HEIGHT_FOR_A_FACE = 0.2
SECOND_PICTURE_SECONDS, LONG_VISIT_SECONDS = 2.0, 20.0
# An unusual visit's story has moved on when the subject is this share of the picture from each picture of it.
FURTHER_ON = 0.25


class Sent(NamedTuple):
    """A picture of this subject that has gone out."""

    step: int
    row: Floats
    score: float = 0.0


def representativeness(rows: Floats) -> Floats:
    """How well a picture at each step shows the subject, where 1 is the best of these steps."""
    qualities = rows[:, QUALITY] * PATIENCE_PER_STEP ** np.arange(len(rows), dtype=np.float32)
    return np.asarray(qualities / qualities.max(), np.float32)


def additions(rows: Floats, first_step: int, sent: Sequence[Sent], is_unusual: bool) -> dict[str, Floats]:
    """What a picture at each step would add to those already sent, up to 1, under the words for that."""
    if not sent:
        return {"first picture": representativeness(rows)}
    qualities, before = rows[:, QUALITY], np.stack([each.row for each in sent])
    best_sent = before[:, QUALITY].max()
    quality = qualities / max(qualities.max(), best_sent)
    waited = (first_step + np.arange(len(rows)) - sent[-1].step) / SAMPLES_PER_SECOND
    is_later, is_long = waited >= SECOND_PICTURE_SECONDS, waited >= LONG_VISIT_SECONDS
    newness = np.interp(1 - (rows[:, LOOK] @ before[:, LOOK].T).max(axis=1), (SAME_VIEW, NEW_VIEW), (0, 1))
    turn = np.interp(rows[:, FACING] - before[:, FACING].max(), (HARDLY_TURNED, TURNED), (0, 1))
    is_person = rows[qualities > 0][-1, KINDS].argmax() == 0
    shows_face = is_person & (np.exp(rows[:, SIZE][:, 1]) > LEAST_HEIGHT_FOR_A_FACE) & (len(sent) < 3)
    way = np.linalg.norm(rows[:, None, PLACE] - before[:, PLACE], axis=-1).min(axis=1)
    # A story is told also by views that are worse than the first.
    story = is_unusual * representativeness(rows)
    found = {
        "a better view": np.maximum((qualities - best_sent) / qualities.max() - BETTER_BY, 0),
        "turned towards the camera": quality * turn * shows_face * is_later,
        "looks different now": quality * newness * is_long * before[:, LOOK].any(),
        "further on": story * (way >= FURTHER_ON) * is_later,
        "still there": story * is_long,
    }
    return {words: gains.astype(np.float32) for words, gains in found.items()}


def flip_gains(gains: Floats, picked: Flags, later: Floats) -> Floats:
    """For each step, the reward with that step picked less the reward without it. Steps are the last axis.

    The reward is the best gain among the picked steps, less PRICE for each. With no pick, it is what waiting
    for a picture of gain `later` would bring.
    """
    shown = gains * picked
    ranked = np.sort(shown, axis=-1)
    best, second = ranked[..., -1:], ranked[..., -2:-1]
    best_of_others = np.where(shown == best, second, best)
    is_alone = picked.sum(axis=-1, keepdims=True) == picked
    waiting = is_alone * np.maximum(later - PRICE, 0)
    return np.asarray(np.maximum(gains - best_of_others, 0) - PRICE - waiting, np.float32)
