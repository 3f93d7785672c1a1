"""Running a policy over moments that were watched earlier, and judging it by the reward."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.summary.chooser import Chooser, Experience, Step, choose
from edge_summarizer.summary.moments import Moment, NewView
from edge_summarizer.summary.policy import Scores
from edge_summarizer.summary.samples import S
from edge_summarizer.summary.watcher import Watcher
from edge_summarizer.summary.window import WINDOW_STEPS
from edge_summarizer.summary.window_reward import greedy_picks, window_reward


def watch(watcher: Watcher[S], samples: Iterable[S]) -> list[Moment[S] | NewView[S]]:
    """The slow half of summarizing, which no policy affects."""
    return [seen for sample in samples for seen in watcher.push(sample)] + list(watcher.flush())


def roll_out(policy: Scores, watched: Iterable[Moment[S] | NewView[S]]) -> Step[S]:
    chooser, step = Chooser[S](policy), Step[S]()
    for seen in watched:
        chooser.push(seen, step)
    chooser.flush(step)
    return step


def rewards(policy: Scores, experiences: Sequence[Experience], steps: int = WINDOW_STEPS) -> Floats:
    """Of the policy's plan for the first `steps` of each window, with picks chosen and not sampled."""
    earned = []
    for each in experiences:
        picked, _ = choose(policy.score(each.window, each.state)[0])
        picked[steps:] = False
        earned.append(window_reward(each.window, picked[None]))
    return np.concatenate(earned)


def mean_reward(policy: Scores, experiences: Sequence[Experience], steps: int = WINDOW_STEPS) -> float:
    return float(rewards(policy, experiences, steps).mean())


def mean_greedy_reward(experiences: Sequence[Experience]) -> float:
    return float(
        np.mean([window_reward(each.window, greedy_picks(each.window)[None]) for each in experiences])
    )
