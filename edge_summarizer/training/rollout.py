"""Running a policy over visits that were watched earlier, and judging it by the reward."""

from collections.abc import Sequence

import numpy as np

from edge_summarizer.select.planning import Decision, Plan, decide
from edge_summarizer.select.policy import WindowRater
from edge_summarizer.select.reward import PRICE, Sent, representativeness
from edge_summarizer.select.sightings import QUALITY
from edge_summarizer.select.window import STRIDE_STEPS, WINDOW_STEPS, Window
from edge_summarizer.training.experience import Example


class Rollout:
    """What a policy makes of one visit, and the reward for that."""

    def __init__(self, example: Example) -> None:
        self.rows = np.pad(example.rows, ((0, WINDOW_STEPS), (0, 0)))
        self.plan = Plan()
        self.reward = 0.0
        self._realness = 1 - example.nuisance

    @property
    def pictures(self) -> int:
        return len(self.plan.sent)

    @property
    def view(self) -> float:
        """The quality of its best picture, as a share of the best that the visit offered."""
        best = max((each.row[QUALITY] for each in self.plan.sent), default=0)
        return float(best / self.rows[:, QUALITY].max())

    def note(self, decision: Decision, first: int) -> None:
        if (pick := decision.pick) is not None:
            step, sent = first + pick, self.plan.sent
            gain = decision.gains[pick] if sent else representativeness(self.rows)[step]
            self.reward += float(self._realness * gain - PRICE)
            sent.append(Sent(step, self.rows[step], float(decision.scores[pick])))


def roll_out(policy: WindowRater, examples: Sequence[Example]) -> list[Rollout]:
    """All visits at once, window by window, each with its own picks and carried state."""
    rollouts = [Rollout(each) for each in examples]
    for first in range(0, max(len(each.rows) for each in examples), STRIDE_STEPS):
        steps = slice(first, first + WINDOW_STEPS)
        if active := [each for each in rollouts if each.rows[steps, QUALITY].any()]:
            plans, windows = [each.plan for each in active], [Window(each.rows[steps]) for each in active]
            for rollout, decision in zip(active, decide(policy, plans, windows, first), strict=True):
                rollout.note(decision, first)
    return rollouts
