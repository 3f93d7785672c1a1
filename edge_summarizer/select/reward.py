"""The paper's reward, adapted to a fixed camera.

Representativeness wants each subject shown once, by its best picture. Diversity charges a picture for its
likeness to those already sent of that subject, and to the camera's history. Each picture has a price, so
that the best summary of nothing is no picture.
"""

from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.select.sightings import KINDS, SIZE

PRICE = 0.4
# A good bid earns a few hundredths more than a poor one. This puts a visit's bids on a par with its pick.
BID_WEIGHT = 20.0
# Of a picture's worth, the share that its being unusual decides. The rest is kind and size.
NOVELTY_SHARE = 0.85
NOVELTY_WITHOUT_HISTORY = 0.3
KIND_WORTH = np.array([1.0, 0.7, 0.7, 0.4], np.float32)
PROMINENT_SHARE = 0.05


class Hindsight(NamedTuple):
    """What a camera's history says of one visit. The policy never sees it."""

    novelty: Floats
    """For each step, from 0 for this camera's routine to 1 for what it has never shown."""
    junk: float = 0.0
    """From 0 to 1: how like it is to a nuisance that keeps coming back."""


def without_history(rows: Floats) -> Hindsight:
    return Hindsight(np.full(len(rows), NOVELTY_WITHOUT_HISTORY, np.float32))


def worth_of(rows: Floats, hindsight: Hindsight) -> Floats:
    """What a picture at each step is worth to the owner, from 0 to 1."""
    prominence = np.minimum(1, np.exp(rows[:, SIZE].sum(axis=1)) / PROMINENT_SHARE) ** 0.25
    plain = prominence * (rows[:, KINDS] @ KIND_WORTH)
    worth = NOVELTY_SHARE * hindsight.novelty + (1 - NOVELTY_SHARE) * plain
    return np.asarray(worth * (1 - hindsight.junk), np.float32)


def flip_gains(gains: Floats, picked: Flags) -> Floats:
    """For each step, the reward with that step picked less the reward without it.

    The reward is the best gain among the picked steps, less PRICE for each. Steps are the last axis.
    """
    shown = gains * picked
    ranked = np.sort(shown, axis=-1)
    best, second = ranked[..., -1:], ranked[..., -2:-1]
    best_of_others = np.where(shown == best, second, best)
    return np.asarray(np.maximum(gains - best_of_others, 0) - PRICE, np.float32)


def bid_reward(bids: Floats, worths: Floats) -> Floats:
    """A budget buys a picture whose bid beats its price, and gains the worth less that price.

    This is the mean over prices from 0 to 1. It is highest when the bid is the worth.
    """
    return np.asarray(bids * worths - bids**2 / 2, np.float32)
