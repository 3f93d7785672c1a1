"""Running a policy over visits that were watched earlier, and judging it by the reward."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.select.planning import Decision, Plan, decide
from edge_summarizer.select.policy import WindowScorer
from edge_summarizer.select.reward import (
    PRICE,
    SCORE_WEIGHT,
    Hindsight,
    Sent,
    representativeness,
    score_reward,
    worth_of,
)
from edge_summarizer.select.sightings import QUALITY
from edge_summarizer.select.window import STRIDE_STEPS, WINDOW_STEPS, Window

# The reward looks this far ahead for a better view, which is three times as far as the policy sees.
HORIZON_STEPS = 60
# Squared, a view that is nearly the best differs enough from the best for REINFORCE to tell them apart.
SHARPNESS = 2
# A policy that waits will not hit the very best moment.
LATER_SHARE = 0.95


class Example(NamedTuple):
    """One visit, with what hindsight says of it."""

    rows: Floats
    hindsight: Hindsight


class Experience(NamedTuple):
    """One window as the policy met it, with the reward's terms for each step."""

    inputs: Floats
    state: Floats
    gains: Floats
    later: Floats
    """One number: the gain of the best picture after the window."""
    worths: Floats


class Rollout:
    """What a policy makes of one visit, and the reward for that."""

    def __init__(self, example: Example, keeps_experience: bool) -> None:
        self._keeps_experience = keeps_experience
        self.rows = np.pad(example.rows, ((0, WINDOW_STEPS + 1), (0, 0)))
        self.plan = Plan()
        self.experiences: list[Experience] = []
        self.reward = 0.0
        self._worths = np.pad(worth_of(*example), (0, WINDOW_STEPS))
        self._realness = np.float32(1 - example.hindsight.nuisance)
        self._sightings = np.count_nonzero(example.rows[:, QUALITY])

    @property
    def scores(self) -> list[float]:
        """One for each picture."""
        return [sent.score for sent in self.plan.sent]

    def note(self, decision: Decision, first: int) -> None:
        window, pick, worths = decision.window, decision.pick, self._worths[first : first + WINDOW_STEPS]
        if self._keeps_experience:
            ahead = self._realness * representativeness(self.rows[first : first + HORIZON_STEPS]) ** SHARPNESS
            later = LATER_SHARE * ahead[WINDOW_STEPS:].max(keepdims=True)
            self.experiences.append(
                Experience(window.inputs, decision.state, ahead[:WINDOW_STEPS], later, worths)
            )
        # Any step may be the one that is sent, so all scores count alike.
        earned = (score_reward(decision.scores, worths) * window.present)[:STRIDE_STEPS]
        self.reward += SCORE_WEIGHT * float(earned.sum() / self._sightings)
        if pick is not None:
            step, sent = first + pick, self.plan.sent
            gain = decision.gains[pick] if sent else representativeness(self.rows)[step]
            sent_worth = max((self._worths[each.step] for each in sent), default=worths[pick])
            self.reward += float(max(self._realness * gain, worths[pick] - sent_worth) - PRICE)
            sent.append(Sent(step, self.rows[step], float(decision.scores[pick])))


def roll_out(
    policy: WindowScorer, examples: Sequence[Example], keeps_experience: bool = True
) -> list[Rollout]:
    """All visits at once, window by window, each with its own picks and carried state."""
    rollouts = [Rollout(each, keeps_experience) for each in examples]
    for first in range(0, max(len(each.rows) for each in examples), STRIDE_STEPS):
        steps = slice(first, first + WINDOW_STEPS)
        if active := [each for each in rollouts if each.rows[steps, QUALITY].any()]:
            plans, windows = [each.plan for each in active], [Window(each.rows[steps]) for each in active]
            for rollout, decision in zip(active, decide(policy, plans, windows, first), strict=True):
                rollout.note(decision, first)
    return rollouts
