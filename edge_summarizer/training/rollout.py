"""Running a policy over visits that were watched earlier, and judging it by the reward."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.select.planning import Decision, Plan, decide
from edge_summarizer.select.policy import Scorer
from edge_summarizer.select.reward import BID_WEIGHT, PRICE, Hindsight, bid_reward, worth_of
from edge_summarizer.select.sightings import MERIT
from edge_summarizer.select.window import STRIDE_STEPS, WINDOW_STEPS, Sent


class Lesson(NamedTuple):
    """One visit, with what hindsight says of it."""

    rows: Floats
    hindsight: Hindsight


class Experience(NamedTuple):
    """One window as the policy met it, with the reward's terms for each step."""

    inputs: Floats
    state: Floats
    gains: Floats
    worths: Floats


class Outcome:
    """What a policy makes of one visit, and the reward for that."""

    def __init__(self, lesson: Lesson, keeps_experience: bool) -> None:
        self._keeps_experience = keeps_experience
        self.rows = np.pad(lesson.rows, ((0, WINDOW_STEPS), (0, 0)))
        self.plan = Plan()
        self.experiences: list[Experience] = []
        self.reward = 0.0
        self._worths = np.pad(worth_of(*lesson), (0, WINDOW_STEPS))
        self._junk = lesson.hindsight.junk
        self._sightings = np.count_nonzero(lesson.rows[:, MERIT])

    @property
    def scores(self) -> list[float]:
        """One for each picture."""
        return [sent.bid for sent in self.plan.sent]

    def note(self, decision: Decision, first: int) -> None:
        window, pick, worths = decision.window, decision.pick, self._worths[first : first + WINDOW_STEPS]
        gains = window.gains * np.float32(1 - self._junk)
        if self._keeps_experience:
            self.experiences.append(Experience(window.inputs, decision.state, gains, worths))
        # Any step may be the one that is sent, so all bids count alike.
        bids = (bid_reward(decision.bids, worths) * window.present)[:STRIDE_STEPS]
        self.reward += BID_WEIGHT * float(bids.sum() / self._sightings)
        if pick is not None:
            sent_worth = max((self._worths[sent.step] for sent in self.plan.sent), default=worths[pick])
            self.reward += float(max(gains[pick], worths[pick] - sent_worth) - PRICE)
            self.plan.sent.append(Sent(first + pick, self.rows[first + pick], float(decision.bids[pick])))


def roll_out(policy: Scorer, lessons: Sequence[Lesson], keeps_experience: bool = True) -> list[Outcome]:
    """All visits at once, window by window, each with its own picks and carried state."""
    outcomes = [Outcome(each, keeps_experience) for each in lessons]
    for first in range(0, max(len(each.rows) for each in lessons), STRIDE_STEPS):
        steps = slice(first, first + WINDOW_STEPS)
        if active := [each for each in outcomes if each.rows[steps, MERIT].any()]:
            plans, rows = [each.plan for each in active], [each.rows[steps] for each in active]
            for outcome, decision in zip(active, decide(policy, plans, rows, first), strict=True):
                outcome.note(decision, first)
    return outcomes
