"""A day in a few pictures, chosen by the diversity and representativeness reward."""

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.messages.feature import expand
from edge_summarizer.review.day import Day
from edge_summarizer.review.pictures import Picture

DEFAULT_COUNT = 12
# The search compares every pair. A busier day is thinned evenly first.
MAX_CANDIDATES = 1500


def digest_of(day: Day, count: int) -> list[Picture]:
    """In the order of the day."""
    ids = day.ids()
    kept = min(len(ids), max(MAX_CANDIDATES, count))
    ids = [ids[place * len(ids) // kept] for place in range(kept)]
    if len(ids) > count:
        features = day.features(ids)
        ids = list(features)
        ids = [ids[place] for place in sorted(choose(expand(list(features.values())), count))]
    return day.pictures(ids)


def choose(features: Floats, count: int) -> list[int]:
    """Greedily, each time the one that gives the highest diversity plus representativeness.

    These are the two terms of the paper's reward, as running sums, for all candidates at once.
    """
    cosines = features @ features.T
    distances = np.sqrt(np.maximum(2 - 2 * cosines, 0))
    scratch = np.empty_like(distances)
    nearest = np.full(len(features), np.inf, np.float32)
    cosine_to_picks = np.zeros(len(features))
    cosine_among_picks = 0.0
    picks: list[int] = []
    for size in range(1, min(count, len(features)) + 1):
        pairs = size * (size - 1) / 2
        diversity = 1 - (cosine_among_picks + cosine_to_picks) / pairs if pairs else 0
        representativeness = np.exp(-np.minimum(distances, nearest, out=scratch).mean(axis=1))
        reward = diversity + representativeness
        reward[picks] = -np.inf
        best = int(reward.argmax())
        picks.append(best)
        cosine_among_picks += cosine_to_picks[best]
        cosine_to_picks += cosines[best]
        nearest = np.minimum(nearest, distances[best])
    return picks
