"""Sliding the policy's window over each subject. Serving and training both decide through this."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.select.policy import WindowRater, initial_state
from edge_summarizer.select.reward import PRICE, Sent, additions
from edge_summarizer.select.scoring import UNUSUAL_SCORE, scores_of
from edge_summarizer.select.sightings import AGE, PROTECTED
from edge_summarizer.select.window import STRIDE_STEPS, Window

LEAST_CONFIDENCE = 0.4
PEAK_RADIUS_STEPS = 2
# A subject is sent again when a picture of it would score this much more than any that went out.
SURPRISE = 0.35
# Once a camera knows its routine, a routine episode and an unusual one get at most this many pictures.
ROUTINE_PICTURES, UNUSUAL_PICTURES = 1, 3
# Someone who has stayed this long gets a picture, even if the policy expects a better view.
LONGEST_WAIT_SECONDS = 8.0
# When a protected subject's picture is due, a pick with less than this share of the best gain is overruled.
NEARLY_BEST = 0.95


class Plan:
    """What is carried from one of a subject's windows to the next."""

    def __init__(self) -> None:
        self.state = initial_state()
        self.sent: list[Sent] = []

    @property
    def top_score(self) -> float:
        return max((each.score for each in self.sent), default=0.0)


class Decision(NamedTuple):
    window: Window
    probabilities: Floats
    scores: Floats
    gains: Floats
    """How much a picture at each step would add to those already sent, up to 1."""
    pick: int | None
    """A step of the first stride, which alone is acted on."""
    why: str
    """The reason for the pick, if there is one."""
    is_routine: bool
    """Whether the camera knows its routine, and no step of this window breaks it."""


def decide(
    policy: WindowRater,
    plans: Sequence[Plan],
    windows: Sequence[Window],
    first_step: int,
    unix_time: float | None = None,
) -> list[Decision]:
    """Rates one window for each plan, and carries the plans' states on. The caller notes what is sent."""
    outputs = policy.rate(windows, np.stack([plan.state for plan in plans]))
    decisions = []
    for plan, window, probabilities, state in zip(plans, windows, *outputs, strict=True):
        scores = scores_of(window, policy.routine, unix_time)
        knows_routine = bool(policy.routine and policy.routine.is_known)
        typical_score = float(np.median(scores[window.present]))
        is_unusual = knows_routine and max(plan.top_score, typical_score) >= UNUSUAL_SCORE
        reasons = additions(window.rows, first_step, plan.sent, is_unusual)
        gains = np.max([*reasons.values()], axis=0)
        if knows_routine:
            gains = capped_gains(gains, scores, len(plan.sent), is_unusual)
        # The policy may pick only what is worth its price.
        probabilities = probabilities * (gains > PRICE)
        pick = pick_of(window, probabilities, gains, may_wait=not (plan.sent or is_unusual))
        if pick is None:
            pick, why = surprise_pick(plan, scores), "has begun to do something else"
        else:
            why = max(reasons, key=lambda words: reasons[words][pick])
        is_routine = knows_routine and float(scores.max()) < UNUSUAL_SCORE
        decisions.append(Decision(window, probabilities, scores, gains, pick, why, is_routine))
        plan.state = state
    return decisions


def capped_gains(gains: Floats, scores: Floats, pictures_sent: int, is_unusual: bool) -> Floats:
    """A visit gets only so many pictures, and all but its first must show something unusual."""
    if pictures_sent >= (UNUSUAL_PICTURES if is_unusual else ROUTINE_PICTURES):
        return np.zeros_like(gains)
    return gains * (scores >= UNUSUAL_SCORE) if pictures_sent else gains


def surprise_pick(plan: Plan, scores: Floats) -> int | None:
    """The step at which a subject that has a picture scores far higher than it did there."""
    is_surprise = scores.max() >= max(plan.top_score + SURPRISE, UNUSUAL_SCORE)
    return in_stride(int(scores.argmax())) if is_surprise and 0 < len(plan.sent) < UNUSUAL_PICTURES else None


def pick_of(window: Window, probabilities: Floats, gains: Floats, may_wait: bool) -> int | None:
    picked = choose(probabilities)
    now = int((picked * probabilities)[:STRIDE_STEPS].argmax()) if picked[:STRIDE_STEPS].any() else None
    planned_gain = (picked * gains).max() if now is None else gains[now]
    # This is what keeps any policy, however it was tuned, from costing a protected subject its picture.
    is_last_chance = not window.present[-1] or window.latest[AGE] > LONGEST_WAIT_SECONDS
    is_due = gains.max() > PRICE and (is_last_chance or not may_wait)
    if window.latest[PROTECTED] and is_due and planned_gain < NEARLY_BEST * gains.max():
        return in_stride(int(gains.argmax()))
    return now


def in_stride(step: int) -> int | None:
    return step if step < STRIDE_STEPS else None


def choose(probabilities: Floats) -> Flags:
    """The peaks at which the policy is likely enough to pick the step or a close neighbour.

    Where neighbours are equally good the policy splits its vote, and no single one would pass.
    """
    padded = np.concatenate([np.zeros(PEAK_RADIUS_STEPS), probabilities, np.zeros(PEAK_RADIUS_STEPS)])
    around = padded[np.add.outer(np.arange(len(probabilities)), np.arange(2 * PEAK_RADIUS_STEPS + 1))]
    is_likely = 1 - (1 - around).prod(axis=1) >= LEAST_CONFIDENCE
    return np.asarray((around.argmax(axis=1) == PEAK_RADIUS_STEPS) & is_likely)
