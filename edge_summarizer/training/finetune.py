"""Tuning a policy on one camera's windows, and judging the result on events that it never saw."""

import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from edge_summarizer.arrays import Floats
from edge_summarizer.summary.chooser import Experience
from edge_summarizer.summary.policy import FEATURE_PATH, Policy
from edge_summarizer.summary.window import STRIDE_STEPS, WINDOW_STEPS
from edge_summarizer.training.policy_network import PolicyNetwork
from edge_summarizer.training.policy_training import reinforce_step
from edge_summarizer.training.rollout import plans, rewards

STEPS = 100
BATCH = 24
LEARNING_RATE = 3e-5
FEATURE_LEARNING_RATE = 3e-4
ENTROPY_WEIGHT = 0.01
STANDARD_ERRORS = 1.2
LEAST_ACTED_SHARE = 0.7


class Tuning:
    def __init__(self, policy: Policy, training: Sequence[Experience], seed: int) -> None:
        torch.manual_seed(seed)
        self._rng = random.Random(seed)
        self._training = training
        self._network = PolicyNetwork(feature_width=training[0].window.features.shape[1])
        self._network.load(policy)
        named = dict(self._network.named_parameters())
        groups: list[dict[str, object]] = [
            {"params": [named.pop(FEATURE_PATH)], "lr": FEATURE_LEARNING_RATE},
            {"params": list(named.values())},
        ]
        self._optimizer = torch.optim.Adam(groups, LEARNING_RATE)
        self.steps_done = 0

    @property
    def is_done(self) -> bool:
        return self.steps_done >= STEPS

    def step(self) -> None:
        reinforce_step(
            self._network, self._optimizer, self._rng.choices(self._training, k=BATCH), ENTROPY_WEIGHT
        )
        self.steps_done += 1

    def candidate(self) -> Policy:
        return self._network.policy()

    def save(self, file: Path, origin: str) -> None:
        state = self._network.state_dict(), self._optimizer.state_dict()
        torch.save((origin, self.steps_done, *state), file.with_suffix(".new"))
        file.with_suffix(".new").replace(file)

    def resume(self, file: Path, origin: str) -> None:
        """Go on from `file`, if that run began at the same policy and backbone."""
        saved_origin, steps_done, network, optimizer = torch.load(file, weights_only=True)
        if saved_origin == origin:
            self._network.load_state_dict(network)
            self._optimizer.load_state_dict(optimizer)
            self.steps_done = steps_done


@dataclass(frozen=True)
class Verdict:
    reward_before: float
    reward_after: float | None
    """None for a candidate that is not finite."""
    is_better: bool


def judge(current: Policy, candidate: Policy, held_out: Sequence[Experience]) -> Verdict:
    before, acted_before = appraise(current, held_out)
    if not all(np.isfinite(values).all() for values in candidate.weights.values()):
        return Verdict(float(before.mean()), None, is_better=False)
    after, acted_after = appraise(candidate, held_out)
    # A win by one lucky window is about one standard error.
    wins = (after - before).mean() > STANDARD_ERRORS * (after - before).std() / np.sqrt(len(held_out))
    # Good plans that are always put off would send nothing.
    acts = acted_after >= LEAST_ACTED_SHARE * acted_before
    return Verdict(float(before.mean()), float(after.mean()), bool(wins and acts))


def appraise(policy: Policy, held_out: Sequence[Experience]) -> tuple[Floats, float]:
    """Each window's reward, and the mean reward of the first stride, which alone is acted on."""
    planned = plans(policy, held_out)
    acted = planned & (np.arange(WINDOW_STEPS) < STRIDE_STEPS)
    return rewards(planned, held_out), float(rewards(acted, held_out).mean())
