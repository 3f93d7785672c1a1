"""The two-layer bidirectional GRU in numpy, so that the daemon needs no torch."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.summary.window import STRIDE_STEPS, Window

LAYERS = 2
UNITS = 256
FEATURE_PATH = "feature_path"


class Scores(Protocol):
    """What the chooser needs of a policy. Benchmarks put simpler rules in its place."""

    @property
    def version(self) -> int: ...

    def score(self, window: Window, state: Floats) -> tuple[Floats, Floats]: ...


def initial_state() -> Floats:
    return np.zeros((LAYERS, UNITS), np.float32)


@dataclass(frozen=True)
class Policy:
    weights: Mapping[str, Floats]
    """Named as in torch. Only a tuned policy has the path from the feature vector."""
    version: int = 0

    def score(self, window: Window, state: Floats) -> tuple[Floats, Floats]:
        """A probability for each step, and the forward state where the next window starts."""
        values = window.signals
        if FEATURE_PATH in self.weights:
            values = values + window.features @ self.weights[FEATURE_PATH]
        carried = []
        for layer in range(LAYERS):
            forward = self._run(f"l{layer}", values, state[layer])
            backward = self._run(f"l{layer}_reverse", values[::-1], np.zeros(UNITS, np.float32))[::-1]
            # From the window's end, the next window would be fed the overlap twice.
            carried.append(forward[STRIDE_STEPS - 1])
            values = np.hstack([forward, backward])
        logits = values @ self.weights["head.weight"][0] + self.weights["head.bias"]
        return sigmoid(logits) * window.present, np.stack(carried)

    def _run(self, name: str, inputs: Floats, hidden: Floats) -> Floats:
        from_input, from_hidden, input_bias, hidden_bias = (
            self.weights[f"recurrent.{part}_{name}"]
            for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        outputs = []
        for driven in (inputs @ from_input.T + input_bias).reshape(-1, 3, UNITS):
            recalled = (from_hidden @ hidden + hidden_bias).reshape(3, UNITS)
            reset, update = sigmoid(driven[:2] + recalled[:2])
            hidden = (1 - update) * np.tanh(driven[2] + reset * recalled[2]) + update * hidden
            outputs.append(hidden)
        return np.stack(outputs)


def sigmoid(values: np.ndarray) -> Floats:
    return np.asarray(0.5 + 0.5 * np.tanh(0.5 * values), np.float32)
