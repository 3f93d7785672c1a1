"""Running a policy over moments that were watched earlier, and judging it by the reward."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.samples import S
from edge_summarizer.summary.chooser import Chooser, Experience, Step, choose
from edge_summarizer.summary.moments import Moment, NewView
from edge_summarizer.summary.policy import Scores
from edge_summarizer.summary.reward import greedy_picks, window_reward
from edge_summarizer.summary.watcher import Watcher


def watch(watcher: Watcher[S], samples: Iterable[S]) -> list[Moment[S] | NewView[S]]:
    """The slow half of summarizing, which no policy affects."""
    return [seen for sample in samples for seen in watcher.push(sample)] + list(watcher.flush())


def roll_out(policy: Scores, watched: Iterable[Moment[S] | NewView[S]]) -> Step[S]:
    chooser, step = Chooser[S](policy), Step[S]()
    for seen in watched:
        chooser.push(seen, step)
    chooser.flush(step)
    return step


def plans(policy: Scores, experiences: Sequence[Experience]) -> Flags:
    """The policy's picks (windows, steps), chosen and not sampled."""
    return np.stack([choose(policy.score(each.window, each.state)[0])[0] for each in experiences])


def rewards(planned: Iterable[Flags], experiences: Sequence[Experience]) -> Floats:
    pairs = zip(planned, experiences, strict=True)
    return np.concatenate([window_reward(each.window, picked[None]) for picked, each in pairs])


def mean_reward(policy: Scores, experiences: Sequence[Experience]) -> float:
    return float(rewards(plans(policy, experiences), experiences).mean())


def mean_greedy_reward(experiences: Sequence[Experience]) -> float:
    return float(rewards((greedy_picks(each.window) for each in experiences), experiences).mean())
