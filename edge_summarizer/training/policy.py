"""The camera policy in torch, and one step of REINFORCE on it. All training shares both."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from edge_summarizer.select.policy import ENCODED, LAYERS, UNITS, Policy
from edge_summarizer.select.reward import SCORE_WEIGHT, flip_gains, score_reward
from edge_summarizer.select.window import INPUTS
from edge_summarizer.training.experience import Experience
from edge_summarizer.training.reinforce import descend, draw_actions, flip_advantages, policy_loss

EPISODES = 8
SCORE_SPREAD = 0.1


class PolicyNetwork(nn.Module):
    """`select.policy` serves the same weights."""

    def __init__(self, start: Policy | None = None) -> None:
        super().__init__()
        self.encoder = nn.Linear(INPUTS, ENCODED)
        self.recurrent = nn.GRU(ENCODED, UNITS, LAYERS, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * UNITS, 2)
        # Most steps deserve no picture.
        nn.init.constant_(self.head.bias, -2)
        if start:
            self.load_state_dict({name: torch.tensor(values) for name, values in start.weights.items()})

    def forward(self, inputs: Tensor, states: Tensor) -> tuple[Tensor, Tensor]:
        """The picks' logits and the scores (windows, steps). Each window starts from its carried state."""
        start = torch.zeros(2 * LAYERS, len(inputs), UNITS)
        start[::2] = states.transpose(0, 1)
        logits, scores = self.head(self.recurrent(self.encoder(inputs).relu(), start)[0]).unbind(dim=-1)
        return logits, scores.sigmoid()

    def policy(self) -> Policy:
        return Policy({name: values.numpy().copy() for name, values in self.state_dict().items()})


def reinforce_step(
    network: PolicyNetwork,
    optimizer: torch.optim.Optimizer,
    batch: Sequence[Experience],
    entropy_weight: float,
) -> None:
    inputs, states, gains, later, worths = (np.stack(column) for column in zip(*batch, strict=True))
    logits, scores = network(torch.from_numpy(inputs), torch.from_numpy(states))
    present = torch.from_numpy(inputs[..., 0] > 0)

    # Picks are Bernoulli. Each is credited with what flipping it would change.
    picks = draw_actions(logits.flatten(), EPISODES).view(EPISODES, *logits.shape) & present
    pick_advantages = flip_advantages(
        logits, picks, torch.from_numpy(flip_gains(gains, picks.numpy(), later))
    )
    loss = policy_loss(logits, picks, pick_advantages * present)

    # Scores are Gaussian. They are drawn in mirrored pairs, and each is the other's baseline.
    noise = SCORE_SPREAD * torch.randn(EPISODES // 2, *scores.shape)
    offers = scores.detach() + torch.stack([noise, -noise])
    rewards = torch.from_numpy(score_reward(offers.numpy(), worths))
    shares = present / present.sum(dim=-1, keepdim=True)
    log_chances = -(((offers - scores) / SCORE_SPREAD) ** 2) / 2
    loss -= SCORE_WEIGHT * ((rewards - rewards.mean(dim=0)) * log_chances * shares).sum(dim=-1).mean()

    # Without it a probability that reaches 0 is never tried again.
    entropy = (torch.distributions.Bernoulli(logits=logits).entropy() * present).sum(-1).mean()
    descend(loss - entropy_weight * entropy, optimizer, network.parameters())
