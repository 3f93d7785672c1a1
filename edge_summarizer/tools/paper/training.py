"""REINFORCE over whole videos, one update per video. It sees features and never a label."""

import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from edge_summarizer.arrays import Floats
from edge_summarizer.errors import UserError
from edge_summarizer.files import PUBLIC_MODE, write_whole
from edge_summarizer.tools.paper.model import PaperModel
from edge_summarizer.tools.paper.rewards import DrDsnReward, PaperReward, PricedCoverage
from edge_summarizer.tools.paper.settings import Settings
from edge_summarizer.training.reinforce import descend, draw_actions, flip_advantages, policy_loss

BASELINE_MEMORY = 0.9

Reward = PaperReward | DrDsnReward | PricedCoverage


def reward_for(features: Floats, settings: Settings) -> Reward:
    if settings.reward == "priced":
        return PricedCoverage(features, settings.price)
    return PaperReward(features) if settings.reward == "paper" else DrDsnReward(features)


class Training:
    def __init__(self, settings: Settings, videos: list[Floats], backbone: str | None = None) -> None:
        torch.manual_seed(settings.seed)
        self.settings = settings
        self.model = PaperModel(settings, videos[0].shape[1], backbone)
        self.mean_rewards: list[float] = []
        """One for each finished epoch."""
        self._inputs = [self.model.inputs(features) for features in videos]
        self._rewards = [reward_for(features, settings) for features in videos]
        self._baselines = [0.0] * len(videos)
        self._optimizer = torch.optim.Adam(
            self.model.scorer.parameters(), weight_decay=settings.weight_decay, fused=True
        )

    def epochs(self) -> Iterator[float]:
        """Run the epochs that are left, and yield each one's mean reward."""
        settings = self.settings
        for epoch in range(len(self.mean_rewards), settings.epochs):
            decays = epoch // settings.decay_every
            self._optimizer.param_groups[0]["lr"] = settings.learning_rate * settings.decay**decays
            rewards = [self._update(video) for video in torch.randperm(len(self._inputs)).tolist()]
            self.mean_rewards.append(float(np.mean(rewards)))
            yield self.mean_rewards[-1]

    def _update(self, video: int) -> float:
        settings, reward = self.settings, self._rewards[video]
        logits = self.model.logits(self._inputs[video])
        actions = draw_actions(logits, settings.episodes)
        rewards = torch.tensor([reward(picked) for picked in actions.numpy()])
        loss = policy_loss(logits, actions, self._advantages(video, logits, actions, rewards))
        if settings.reward == "dr-dsn":  # it sums over episodes and averages over steps
            loss = loss * settings.episodes / len(logits)
        loss = loss + settings.length_penalty * (logits.sigmoid().mean() - 0.5) ** 2
        descend(loss, self._optimizer, self.model.scorer.parameters())
        mean = rewards.mean().item()
        self._baselines[video] += (1 - BASELINE_MEMORY) * (mean - self._baselines[video])
        return mean

    def _advantages(self, video: int, logits: Tensor, actions: Tensor, rewards: Tensor) -> Tensor:
        if isinstance(reward := self._rewards[video], PricedCoverage):
            gains = np.stack([reward.gains(picked) for picked in actions.numpy()])
            return flip_advantages(logits, actions, torch.from_numpy(gains))
        return (rewards - self._baselines[video])[:, None]

    def save(self, path: Path) -> None:
        """All that is needed to go on as if there had been no interruption."""
        state = {
            "scorer": self.model.scorer.state_dict(),
            "optimizer": self._optimizer.state_dict(),
            "random": torch.get_rng_state(),
            "baselines": self._baselines,
            "mean_rewards": self.mean_rewards,
        }
        saved = io.BytesIO()
        torch.save(state, saved)
        write_whole(path, saved.getvalue(), PUBLIC_MODE)

    def restore(self, path: Path) -> None:
        try:
            state: dict[str, Any] = torch.load(path, map_location="cpu", weights_only=True)
        except Exception:  # torch has a different error for each way in which a file can be cut short
            raise UserError(f"{path} is damaged. Remove it to start that fold again") from None
        self.model.scorer.load_state_dict(state["scorer"])
        self._optimizer.load_state_dict(state["optimizer"])
        torch.set_rng_state(state["random"])
        self._baselines, self.mean_rewards = state["baselines"], state["mean_rewards"]
