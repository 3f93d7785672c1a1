"""Simple rules to put in the GRU's place."""

from dataclasses import dataclass

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.summary.reward import greedy_picks
from edge_summarizer.summary.window import Window


class GreedyOptimum:
    version = 0

    def score(self, window: Window, state: Floats) -> tuple[Floats, Floats]:
        return greedy_picks(window).astype(np.float32), state


@dataclass(frozen=True)
class PeakRule:
    """Picks where the gain over what was already sent is the highest within `radius` steps."""

    radius: int
    version: int = 0

    def score(self, window: Window, state: Floats) -> tuple[Floats, Floats]:
        gain = window.gains.sum(axis=0)
        around = np.lib.stride_tricks.sliding_window_view(np.pad(gain, self.radius), 2 * self.radius + 1)
        return ((around.argmax(axis=1) == self.radius) & (gain > 0.5)).astype(np.float32), state
