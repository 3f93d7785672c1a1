"""Running a policy over visits that were watched earlier, and judging it by the reward."""

from collections.abc import Sequence

import numpy as np

from edge_summarizer.select.planning import Decision, Plan, decide
from edge_summarizer.select.policy import WindowScorer
from edge_summarizer.select.reward import (
    PRICE,
    SCORE_WEIGHT,
    Sent,
    representativeness,
    score_reward,
    worth_of,
)
from edge_summarizer.select.sightings import QUALITY
from edge_summarizer.select.window import STRIDE_STEPS, WINDOW_STEPS, Window
from edge_summarizer.training.experience import Example


class Rollout:
    """What a policy makes of one visit, and the reward for that."""

    def __init__(self, example: Example) -> None:
        self.rows = np.pad(example.rows, ((0, WINDOW_STEPS), (0, 0)))
        self.plan = Plan()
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
        # Any step may be the one that is sent, so all scores count alike.
        earned = (score_reward(decision.scores, worths) * window.present)[:STRIDE_STEPS]
        self.reward += SCORE_WEIGHT * float(earned.sum() / self._sightings)
        if pick is not None:
            step, sent = first + pick, self.plan.sent
            gain = decision.gains[pick] if sent else representativeness(self.rows)[step]
            sent_worth = max((self._worths[each.step] for each in sent), default=worths[pick])
            self.reward += float(max(self._realness * gain, worths[pick] - sent_worth) - PRICE)
            sent.append(Sent(step, self.rows[step], float(decision.scores[pick])))


def roll_out(policy: WindowScorer, examples: Sequence[Example]) -> list[Rollout]:
    """All visits at once, window by window, each with its own picks and carried state."""
    rollouts = [Rollout(each) for each in examples]
    for first in range(0, max(len(each.rows) for each in examples), STRIDE_STEPS):
        steps = slice(first, first + WINDOW_STEPS)
        if active := [each for each in rollouts if each.rows[steps, QUALITY].any()]:
            plans, windows = [each.plan for each in active], [Window(each.rows[steps]) for each in active]
            for rollout, decision in zip(active, decide(policy, plans, windows, first), strict=True):
                rollout.note(decision, first)
    return rollouts
