"""REINFORCE for Bernoulli picks: equation 5 of the paper."""

from collections.abc import Iterable

import torch
from torch import Tensor, nn

MAX_GRADIENT_NORM = 5.0


def draw_actions(logits: Tensor, episodes: int) -> Tensor:
    """Logits (steps) to picks (episodes, steps)."""
    return torch.bernoulli(logits.detach().sigmoid().expand(episodes, -1)).bool()


def policy_loss(logits: Tensor, actions: Tensor, advantages: Tensor) -> Tensor:
    """The loss whose gradient is minus the mean over episodes of advantage times grad log pi.

    `advantages` is (episodes, 1) when a whole episode shares its credit, as in the paper, or
    (episodes, steps) when each action has its own.
    """
    log_probabilities = torch.distributions.Bernoulli(logits=logits).log_prob(actions.float())
    loss: Tensor = -(advantages * log_probabilities).sum(-1).mean()
    return loss


def flip_advantages(logits: Tensor, actions: Tensor, gains: Tensor) -> Tensor:
    """Each action's reward less its expectation, given the episode's other actions.

    `gains` (episodes, steps) is the reward with that step picked, less the reward without it.
    """
    return (actions.float() - logits.detach().sigmoid()) * gains


def descend(loss: Tensor, optimizer: torch.optim.Optimizer, parameters: Iterable[Tensor]) -> None:
    optimizer.zero_grad()
    loss.backward()
    nn.utils.clip_grad_norm_(parameters, MAX_GRADIENT_NORM)
    optimizer.step()
