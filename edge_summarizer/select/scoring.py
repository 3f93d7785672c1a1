"""The score that a keyframe carries, and the words that explain it."""

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.select.policy import WindowScorer
from edge_summarizer.select.reward import Hindsight, without_history, worth_of
from edge_summarizer.select.window import Window

UNUSUAL_SCORE = 0.5
# Once a camera is tuned, the GRU has this much say beside the history itself.
LEARNED_SHARE = 0.5


def served_scores(policy: WindowScorer, window: Window, learned: Floats, unix_time: float | None) -> Floats:
    """For each step. `learned` is the GRU's own, which counts only once it was tuned on this camera."""
    rows, routine = window.rows, policy.routine
    if routine and routine.is_known:
        scores = worth_of(rows, Hindsight(routine.novelty(rows)))
        scores += LEARNED_SHARE * bool(policy.version) * (learned - scores)
    else:
        scores = learned if policy.version else worth_of(rows, without_history(rows))
    # The GRU sees no clock, and a mark must count before the next tuning.
    if routine and (facts := routine.circumstances(window, unix_time)):
        return np.maximum(scores, worth_of(rows, Hindsight(np.full_like(scores, max(facts.values())))))
    return scores


def explanation(
    policy: WindowScorer, window: Window, step: int, score: float, unix_time: float | None
) -> list[str]:
    """What makes the picture at that step unusual, or that it is routine. Nothing if that is not known."""
    if not (routine := policy.routine):
        return []
    if score < UNUSUAL_SCORE:
        return ["routine here"] * routine.is_known
    facts = routine.circumstances(window, unix_time)
    words = [each for each, novelty in facts.items() if novelty >= UNUSUAL_SCORE]
    if routine.is_known and (not words or routine.novelty(window.rows)[step] >= UNUSUAL_SCORE):
        words.append(routine.oddity(window.rows, step))
    return words
