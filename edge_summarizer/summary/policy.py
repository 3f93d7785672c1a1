"""The two-layer bidirectional GRU in numpy, so that the daemon needs no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from edge_summarizer.arrays import Floats, sigmoid
from edge_summarizer.summary.window import STRIDE_STEPS, Window

LAYERS = 2
UNITS = 64
ENCODED = 128


class Outputs(NamedTuple):
    probabilities: Floats
    """(windows, steps): of taking a picture."""
    bids: Floats
    """(windows, steps): what that picture would be worth, from 0 to 1."""
    states: Floats
    """(windows, LAYERS, UNITS): the forward state where each subject's next window starts."""


class Scorer(Protocol):
    """What the chooser needs of a policy. Benchmarks put simpler rules in its place."""

    @property
    def version(self) -> int: ...

    def score(self, windows: Sequence[Window], states: Floats) -> Outputs: ...


def initial_state() -> Floats:
    return np.zeros((LAYERS, UNITS), np.float32)


@dataclass(frozen=True)
class Policy:
    """Reads one subject's window, and says for each step whether to take a picture and what it is worth."""

    weights: Mapping[str, Floats]
    """Named as in torch."""
    version: int = 0

    def score(self, windows: Sequence[Window], states: Floats) -> Outputs:
        inputs = np.stack([window.inputs for window in windows], axis=1)
        values = np.maximum(self._linear("encoder", inputs), 0)
        carried = []
        for layer in range(LAYERS):
            forward = self._run(f"l{layer}", values, states[:, layer])
            backward = self._run(f"l{layer}_reverse", values[::-1], np.zeros_like(states[:, layer]))[::-1]
            # From the window's end, the next window would be fed the overlap twice.
            carried.append(forward[STRIDE_STEPS - 1])
            values = np.concatenate([forward, backward], axis=-1)
        probabilities, bids = sigmoid(self._linear("head", values)).T
        return Outputs(probabilities * (inputs[..., 0].T > 0), bids, np.stack(carried, axis=1))

    def _linear(self, name: str, values: Floats) -> Floats:
        return np.asarray(values @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"])

    def _run(self, name: str, inputs: Floats, hidden: Floats) -> Floats:
        from_input, from_hidden, input_bias, hidden_bias = (
            self.weights[f"recurrent.{part}_{name}"]
            for part in ("weight_ih", "weight_hh", "bias_ih", "bias_hh")
        )
        outputs = []
        for driven in inputs @ from_input.T + input_bias:
            recalled = hidden @ from_hidden.T + hidden_bias
            gates = sigmoid(driven[:, : 2 * UNITS] + recalled[:, : 2 * UNITS])
            reset, update = gates[:, :UNITS], gates[:, UNITS:]
            candidate = np.tanh(driven[:, 2 * UNITS :] + reset * recalled[:, 2 * UNITS :])
            hidden = (1 - update) * candidate + update * hidden
            outputs.append(hidden)
        return np.stack(outputs)
