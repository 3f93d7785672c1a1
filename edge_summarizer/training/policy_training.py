"""One step of REINFORCE on windows. Factory training and each camera's fine-tuning both take it."""

from collections.abc import Sequence

import torch

from edge_summarizer.summary.chooser import Experience
from edge_summarizer.summary.reward import flip_gains
from edge_summarizer.training.policy_network import PolicyNetwork, stacked
from edge_summarizer.training.reinforce import descend, draw_actions, flip_advantages, policy_loss

EPISODES = 16


def reinforce_step(
    network: PolicyNetwork,
    optimizer: torch.optim.Optimizer,
    batch: Sequence[Experience],
    entropy_weight: float,
) -> None:
    present = stacked([experience.window.present for experience in batch])
    logits = network.logits(batch)
    actions = draw_actions(logits.flatten(), EPISODES).view(EPISODES, *logits.shape) & present
    gains = stacked(
        [flip_gains(experience.window, actions[:, index].numpy()) for index, experience in enumerate(batch)]
    ).transpose(0, 1)
    advantages = flip_advantages(logits, actions, gains) * present
    # Without it a probability that reaches 0 is never tried again.
    entropy = (torch.distributions.Bernoulli(logits=logits).entropy() * present).sum(-1).mean()
    descend(
        policy_loss(logits, actions, advantages) - entropy_weight * entropy, optimizer, network.parameters()
    )
