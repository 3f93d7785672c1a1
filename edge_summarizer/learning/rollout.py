"""Running a policy over moments that were watched earlier, and judging it by the reward."""

from collections.abc import Iterable, Sequence

import numpy as np

from edge_summarizer.summary.chooser import Chooser, Experience, Step, choose
from edge_summarizer.summary.moments import Moment, NewView
from edge_summarizer.summary.policy import Scores
from edge_summarizer.summary.samples import S
from edge_summarizer.summary.watcher import Watcher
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


def mean_reward(policy: Scores, experiences: Sequence[Experience]) -> float:
    """Of the picks that the daemon would make, not of sampled ones."""
    picks = (choose(policy.score(each.window, each.state)[0])[0] for each in experiences)
    return float(
        np.mean(
            [
                window_reward(each.window, picked[None])
                for each, picked in zip(experiences, picks, strict=True)
            ]
        )
    )


def mean_greedy_reward(experiences: Sequence[Experience]) -> float:
    return float(
        np.mean([window_reward(each.window, greedy_picks(each.window)[None]) for each in experiences])
    )
