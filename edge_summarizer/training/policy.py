"""The camera policy in torch, and one step of REINFORCE on it. All training shares both."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from edge_summarizer.select.policy import ENCODED, LAYERS, UNITS, Policy
from edge_summarizer.select.reward import flip_gains
from edge_summarizer.select.window import INPUTS
from edge_summarizer.training.experience import Experience
from edge_summarizer.training.reinforce import descend, draw_actions, flip_advantages, policy_loss

EPISODES = 8


class PolicyNetwork(nn.Module):
    """`select.policy` serves the same weights."""

    def __init__(self, start: Policy | None = None) -> None:
        super().__init__()
        # A network this small gains nothing from more threads, and they spin on a busy host.
        torch.set_num_threads(1)
        self.encoder = nn.Linear(INPUTS, ENCODED)
        self.recurrent = nn.GRU(ENCODED, UNITS, LAYERS, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * UNITS, 1)
        # Most steps deserve no picture.
        nn.init.constant_(self.head.bias, -2)
        if start:
            self.load_state_dict({name: torch.tensor(values) for name, values in start.weights.items()})

    def forward(self, inputs: Tensor, states: Tensor) -> Tensor:
        """The picks' logits (windows, steps). Each window starts from its carried state."""
        start = torch.zeros(2 * LAYERS, len(inputs), UNITS)
        start[::2] = states.transpose(0, 1)
        logits: Tensor = self.head(self.recurrent(self.encoder(inputs).relu(), start)[0])
        return logits[..., 0]

    def policy(self) -> Policy:
        return Policy({name: values.numpy().copy() for name, values in self.state_dict().items()})


def reinforce_step(
    network: PolicyNetwork,
    optimizer: torch.optim.Optimizer,
    batch: Sequence[Experience],
    entropy_weight: float,
) -> None:
    inputs, states, gains, later = (np.stack(column) for column in zip(*batch, strict=True))
    logits = network(torch.from_numpy(inputs), torch.from_numpy(states))
    present = torch.from_numpy(inputs[..., 0] > 0)

    # Picks are Bernoulli. Each is credited with what flipping it would change.
    picks = draw_actions(logits.flatten(), EPISODES).view(EPISODES, *logits.shape) & present
    pick_advantages = flip_advantages(
        logits, picks, torch.from_numpy(flip_gains(gains, picks.numpy(), later))
    )
    loss = policy_loss(logits, picks, pick_advantages * present)

    # Without it a probability that reaches 0 is never tried again.
    entropy = (torch.distributions.Bernoulli(logits=logits).entropy() * present).sum(-1).mean()
    descend(loss - entropy_weight * entropy, optimizer, network.parameters())
