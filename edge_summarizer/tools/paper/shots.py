"""Kernel temporal segmentation (Potapov et al., ECCV 2014) with the cosine kernel."""

import math

import numpy as np
from numpy.typing import NDArray

from edge_summarizer.arrays import Floats, unit_length
from edge_summarizer.tools.paper.dataset import Indices

# The published SumMe and TVSum files have one shot for about every ten samples; we allow no more.
SAMPLES_PER_SHOT = 10
# The search is cubic in length, so longer videos are cut into blocks. No TVSum or SumMe video is.
BLOCK_SAMPLES = 1500


def find_shots(features: Floats, picks: Indices, n_frames: int) -> Indices:
    """The first and last frame of each shot."""
    blocks = np.array_split(np.arange(len(picks)), math.ceil(len(picks) / BLOCK_SAMPLES))
    starts = np.concatenate([block[_shot_starts(features[block])] for block in blocks])
    first = np.r_[0, picks[starts[1:]]]
    return np.stack([first, np.r_[first[1:], n_frames] - 1], axis=1)


def _shot_starts(features: Floats) -> list[int]:
    count = len(features)
    scatter = _scatter(unit_length(features).astype(np.float64))
    # cost[end]: the least scatter of samples before `end`, with as many cuts as the loop has reached.
    cost = scatter[:, 0]
    penalized, last_cuts = [cost[count]], []
    for cuts in range(1, math.ceil(count / SAMPLES_PER_SHOT)):
        options = scatter + cost
        last_cuts.append(options.argmin(axis=1))
        cost = options[np.arange(count + 1), last_cuts[-1]]
        penalized.append(cost[count] + cuts / 2 * (math.log(count / cuts) + 1))
    starts = [count]
    for last_cut in reversed(last_cuts[: np.argmin(penalized)]):
        starts.append(int(last_cut[starts[-1]]))
    return [0, *reversed(starts[1:])]


def _scatter(features: NDArray[np.float64]) -> NDArray[np.float64]:
    """[end, start]: the summed squared distance of samples start to end - 1 from their mean."""
    kernel = features @ features.T
    sums = np.pad(kernel.cumsum(0).cumsum(1), (1, 0))
    own = np.r_[0, kernel.diagonal().cumsum()]
    lengths = np.subtract.outer(np.arange(len(own)), np.arange(len(own)))
    within = np.add.outer(sums.diagonal(), sums.diagonal()) - 2 * sums
    return np.where(lengths > 0, np.subtract.outer(own, own) - within / np.maximum(lengths, 1), np.inf)
