"""Cuts visits into the windows that the policy would meet, each with the reward for every action in it."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.select.policy import WindowRater, initial_state
from edge_summarizer.select.reward import representativeness
from edge_summarizer.select.sightings import QUALITY
from edge_summarizer.select.window import STRIDE_STEPS, WINDOW_STEPS, Window

# The reward looks this far ahead for a better view, which is three times as far as the policy sees.
HORIZON_STEPS = 60
# Squared, a view that is nearly the best differs enough from the best for REINFORCE to tell them apart.
SHARPNESS = 2
# A policy that waits will not hit the very best moment.
LATER_SHARE = 0.95


class Example(NamedTuple):
    """One visit, with what the camera's history says of it."""

    rows: Floats
    nuisance: float = 0.0
    """From 0 to 1. The policy never sees it."""


class Experience(NamedTuple):
    """One window as the policy met it, with the reward's terms for each step."""

    inputs: Floats
    state: Floats
    gains: Floats
    later: Floats
    """One number: the gain of the best picture after the window."""


def gather_experience(policy: WindowRater, examples: Sequence[Example]) -> list[Experience]:
    """The policy is needed only for the state that it carries from one window to the next."""
    rows = [np.pad(each.rows, ((0, WINDOW_STEPS + 1), (0, 0))) for each in examples]
    states, found = np.stack([initial_state()] * len(examples)), []
    for first in range(0, max(len(each.rows) for each in examples), STRIDE_STEPS):
        steps = slice(first, first + WINDOW_STEPS)
        if not (present := [at for at, its in enumerate(rows) if its[steps, QUALITY].any()]):
            continue
        windows, before = [Window(rows[at][steps]) for at in present], states[present]
        states[present] = policy.rate(windows, before).states
        for at, window, state in zip(present, windows, before, strict=True):
            ahead = representativeness(rows[at][first : first + HORIZON_STEPS]) ** SHARPNESS
            ahead *= 1 - examples[at].nuisance
            later = LATER_SHARE * ahead[WINDOW_STEPS:].max(keepdims=True)
            found.append(Experience(window.inputs, state, ahead[:WINDOW_STEPS], later))
    return found
