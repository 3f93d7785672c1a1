"""The paper's reward, adapted to a fixed camera.

Representativeness counts each subject once, by its best picture, and the empty scene not at all.
Diversity charges for every pair of pictures that look alike, those just sent included. Each
picture has a price, so that the best summary of nothing is no picture.
"""

import numpy as np

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.summary.window import Window

PRICE = 0.4
DIVERSITY_WEIGHT = 0.1


def window_reward(window: Window, picked: Flags) -> Floats:
    """Picks (episodes, steps) to rewards (episodes)."""
    represented = (window.gains * picked[:, None]).max(axis=2).sum(axis=1)
    alike = (picked @ likeness(window) * picked).sum(axis=1) / 2 + picked @ window.staleness
    return np.asarray(represented - DIVERSITY_WEIGHT * alike - PRICE * picked.sum(axis=1), np.float32)


def flip_gains(window: Window, picked: Flags) -> Floats:
    """For each episode and step, the reward with that step picked less the reward without it."""
    shown = window.gains * picked[:, None]
    ranked = np.sort(shown, axis=2)
    best, second = ranked[..., -1:], ranked[..., -2:-1]
    best_of_others = np.where(shown == best, second, best)
    represented = np.maximum(window.gains - best_of_others, 0).sum(axis=1)
    alike = picked @ likeness(window) + window.staleness
    return np.asarray(represented - DIVERSITY_WEIGHT * alike - PRICE, np.float32)


def greedy_picks(window: Window) -> Flags:
    """Add the most rewarding step for as long as one pays."""
    picked = np.zeros(len(window.signals), bool)
    while (gains := np.where(picked, 0, flip_gains(window, picked[None])[0])).max() > 0:
        picked[gains.argmax()] = True
    return picked


def likeness(window: Window) -> Floats:
    cosines = np.maximum(window.features @ window.features.T, 0)
    np.fill_diagonal(cosines, 0)
    return np.asarray(cosines, np.float32)
