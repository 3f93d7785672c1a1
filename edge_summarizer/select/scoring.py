"""The score that a keyframe carries, and the words that explain it. Both come straight from the history."""

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.select.nuisances import is_protected
from edge_summarizer.select.routine import Routine
from edge_summarizer.select.sightings import KINDS, SIZE
from edge_summarizer.select.window import Window

UNUSUAL_SCORE = 0.5
# Of a picture's score, the share that its being unusual decides. The rest is kind and size.
NOVELTY_SHARE = 0.85
NOVELTY_WITHOUT_HISTORY = 0.3
KIND_WORTH = np.array([1.0, 0.7, 0.7, 0.4], np.float32)
PROMINENT_SHARE = 0.05


def scores_of(window: Window, routine: Routine | None, unix_time: float | None) -> Floats:
    """What a picture at each step is worth to the owner, from 0 to 1."""
    rows = window.rows
    novelty = routine.novelty(rows) if routine and routine.is_known else NOVELTY_WITHOUT_HISTORY
    realness = 1.0
    if routine:
        novelty = np.maximum(novelty, max(routine.circumstances(window, unix_time).values(), default=0))
        realness -= 0 if is_protected(rows) else routine.nuisance(rows)
    prominence = np.minimum(1, np.exp(rows[:, SIZE].sum(axis=1)) / PROMINENT_SHARE) ** 0.25
    worth = NOVELTY_SHARE * novelty + (1 - NOVELTY_SHARE) * prominence * (rows[:, KINDS] @ KIND_WORTH)
    return np.asarray(worth * realness * window.present, np.float32)


def explanation(
    window: Window, routine: Routine | None, unix_time: float | None, step: int, score: float
) -> list[str]:
    """What makes the picture at that step unusual, or that it is routine. Nothing if that is not known."""
    if not routine:
        return []
    if score < UNUSUAL_SCORE:
        return ["routine here"] * routine.is_known
    circumstances = routine.circumstances(window, unix_time)
    words = [each for each, novelty in circumstances.items() if novelty >= UNUSUAL_SCORE]
    if routine.is_known and (not words or routine.novelty(window.rows)[step] >= UNUSUAL_SCORE):
        words.append(routine.oddity(window.rows, step))
    return words
