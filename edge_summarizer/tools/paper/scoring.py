"""The field's protocol: scores to a 15% summary, F against people's summaries, and rank correlation."""

from itertools import combinations
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import stats

from edge_summarizer.arrays import Flags, knapsack
from edge_summarizer.tools.paper.dataset import Video

SUMMARY_PERCENT = 15

Scores = NDArray[np.floating]
Users = Literal["max", "mean"]


class Result(NamedTuple):
    f: float
    """In percent."""
    tau: float | None
    rho: float | None


def summarize(video: Video, scores: Scores) -> Flags:
    """One flag per frame: the shots of highest mean score that fit into 15% of the video."""
    if scores.min() < 0:  # such as logits: the knapsack would leave out every shot of negative worth
        scores = scores - scores.min()
    # A score holds from its pick until the next one.
    per_frame = np.repeat(np.r_[0.0, scores], np.diff(np.r_[0, video.picks, video.n_frames]))
    means = np.array([per_frame[first : last + 1].mean() for first, last in video.shots])
    lengths = video.shots[:, 1] - video.shots[:, 0] + 1
    summary = np.zeros(video.n_frames, bool)
    for first, last in video.shots[knapsack(means, lengths, video.n_frames * SUMMARY_PERCENT // 100)]:
        summary[first : last + 1] = True
    return summary


def f_measure(summary: Flags, people: Flags, users: Users) -> float:
    each = 200 * (people & summary).sum(1) / np.maximum(people.sum(1) + summary.sum(), 1)
    return float(each.max() if users == "max" else each.mean())


def evaluate(video: Video, scores: Scores, users: Users) -> Result:
    assert video.user_summary is not None
    f = f_measure(summarize(video, scores), video.user_summary, users)
    if video.user_scores is None:
        return Result(f, None, None)
    return Result(f, *np.mean([_correlate(scores, person) for person in video.user_scores], 0).tolist())


def evaluate_people(video: Video, users: Users) -> Result:
    """Each person against the others."""
    people = video.user_summary
    assert people is not None
    f = float(np.mean([f_measure(one, np.delete(people, i, 0), users) for i, one in enumerate(people)]))
    if video.user_scores is None:
        return Result(f, None, None)
    return Result(f, *np.mean([_correlate(*pair) for pair in combinations(video.user_scores, 2)], 0).tolist())


def mean_result(results: list[Result]) -> Result:
    """A correlation is given only if every result has one."""
    f, *correlations = zip(*results, strict=True)
    tau, rho = (None if None in column else float(np.mean(column)) for column in correlations)
    return Result(float(np.mean(f)), tau, rho)


def _correlate(first: Scores, second: Scores) -> tuple[float, float]:
    """Kendall's tau-b and Spearman's rho. Scores that are all equal rank nothing, and count as 0."""
    if np.ptp(first) == 0 or np.ptp(second) == 0:
        return 0.0, 0.0
    rho = np.corrcoef(stats.rankdata(first), stats.rankdata(second))[0, 1]
    return stats.kendalltau(first, second).statistic, rho
