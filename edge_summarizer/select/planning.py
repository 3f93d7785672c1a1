"""Sliding the policy's window over each subject. Serving and training both decide through this."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.select.policy import Scorer, initial_state
from edge_summarizer.select.sightings import MERIT, PROTECTED
from edge_summarizer.select.window import STRIDE_STEPS, Sent, Window, build_window

LEAST_CONFIDENCE = 0.4
PEAK_RADIUS_STEPS = 2
# A subject is sent again when a picture of it would be worth this much more than any that went out.
OUTBID_BY = 0.35


class Plan:
    """What is carried from one of a subject's windows to the next."""

    def __init__(self) -> None:
        self.state = initial_state()
        self.sent: list[Sent] = []


class Decision(NamedTuple):
    window: Window
    state: Floats
    """The one that the window started from."""
    probabilities: Floats
    bids: Floats
    pick: int | None
    """A step of the first stride, which alone is acted on."""
    why: str


def decide(policy: Scorer, plans: Sequence[Plan], rows: Sequence[Floats], first_step: int) -> list[Decision]:
    """Scores one window for each plan, and carries the plans' states on. The caller notes what is sent."""
    windows = [build_window(each, first_step, plan.sent) for plan, each in zip(plans, rows, strict=True)]
    outputs = policy.score(windows, np.stack([plan.state for plan in plans]))
    decisions = []
    for plan, its_rows, window, (probabilities, bids, state) in zip(
        plans, rows, windows, zip(*outputs, strict=True), strict=True
    ):
        pick, why = pick_of(plan, its_rows, window, probabilities, bids)
        decisions.append(Decision(window, plan.state, probabilities, bids, pick, why))
        plan.state = state
    return decisions


def pick_of(
    plan: Plan, rows: Floats, window: Window, probabilities: Floats, bids: Floats
) -> tuple[int | None, str]:
    picked = choose(probabilities)
    why = "it shows more than before" if plan.sent else "its first picture"
    if picked[:STRIDE_STEPS].any():
        return int((picked * (1 + window.gains))[:STRIDE_STEPS].argmax()), why
    if not plan.sent and is_last_chance(rows, window, picked):
        return int(window.gains.argmax()), "it must have a picture"
    best = int((bids * window.present).argmax())
    if plan.sent and best < STRIDE_STEPS and bids[best] >= max(each.bid for each in plan.sent) + OUTBID_BY:
        return best, "it has begun to do something unusual"
    return None, why


def choose(probabilities: Floats) -> Flags:
    """The peaks at which the policy is likely enough to pick the step or a close neighbour.

    Where neighbours are equally good the policy splits its vote, and no single one would pass.
    """
    padded = np.concatenate([np.zeros(PEAK_RADIUS_STEPS), probabilities, np.zeros(PEAK_RADIUS_STEPS)])
    around = padded[np.add.outer(np.arange(len(probabilities)), np.arange(2 * PEAK_RADIUS_STEPS + 1))]
    is_likely = 1 - (1 - around).prod(axis=1) >= LEAST_CONFIDENCE
    return np.asarray((around.argmax(axis=1) == PEAK_RADIUS_STEPS) & is_likely)


def is_last_chance(rows: Floats, window: Window, picked: Flags) -> bool:
    """For a protected subject: its best step is about to go by, and the policy plans no later picture.

    This is what keeps any policy, however it was tuned, from costing such a subject its picture.
    """
    is_protected = rows[rows[:, MERIT] > 0][-1, PROTECTED] > 0
    return bool(is_protected and window.gains.argmax() < STRIDE_STEPS and not picked[STRIDE_STEPS:].any())
