"""The camera policy in torch, for training. `summary.policy` serves the same weights."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor, nn

from edge_summarizer.summary.chooser import Experience
from edge_summarizer.summary.policy import FEATURE_PATH, LAYERS, UNITS, Policy
from edge_summarizer.summary.window import SIGNALS
from edge_summarizer.training.network import Scorer


class PolicyNetwork(Scorer):
    def __init__(self, feature_width: int | None = None) -> None:
        """Without `feature_width` there is no path from the features, and any backbone will do."""
        super().__init__(SIGNALS, UNITS, LAYERS)
        # Most steps deserve no picture.
        nn.init.constant_(self.head.bias, -2.5)
        self.feature_path = nn.Parameter(torch.zeros(feature_width, SIGNALS)) if feature_width else None

    def logits(self, experiences: Sequence[Experience]) -> Tensor:
        """(windows, steps), each window starting from the forward state that was carried into it."""
        inputs = stacked([experience.window.signals for experience in experiences])
        if self.feature_path is not None:
            inputs = (
                inputs
                + stacked([experience.window.features for experience in experiences]) @ self.feature_path
            )
        start = torch.zeros(2 * LAYERS, len(experiences), UNITS)
        start[::2] = stacked([experience.state for experience in experiences]).transpose(0, 1)
        logits: Tensor = self.head(self.recurrent(inputs, start)[0]).squeeze(-1)
        return logits

    def load(self, policy: Policy) -> None:
        weights = {name: torch.tensor(values) for name, values in policy.weights.items()}
        if self.feature_path is not None:
            weights.setdefault(FEATURE_PATH, torch.zeros_like(self.feature_path))
        self.load_state_dict(weights)

    def policy(self, version: int = 0) -> Policy:
        return Policy({name: values.numpy().copy() for name, values in self.state_dict().items()}, version)


def stacked(arrays: Sequence[np.ndarray]) -> Tensor:
    return torch.from_numpy(np.stack(arrays))
