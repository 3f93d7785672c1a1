"""The two-layer bidirectional GRU in numpy, so that the daemon needs no torch."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from edge_summarizer.arrays import Floats, sigmoid
from edge_summarizer.select.routine import Routine
from edge_summarizer.select.window import STRIDE_STEPS, Window

LAYERS = 2
UNITS = 64
ENCODED = 128


class Outputs(NamedTuple):
    probabilities: Floats
    """(windows, steps): of taking a picture."""
    states: Floats
    """(windows, LAYERS, UNITS): the forward state where each subject's next window starts."""


class WindowRater(Protocol):
    """What the chooser needs of a policy. Benchmarks put simpler rules in its place."""

    @property
    def version(self) -> int: ...

    @property
    def routine(self) -> Routine | None: ...

    def rate(self, windows: Sequence[Window], states: Floats) -> Outputs: ...


def initial_state() -> Floats:
    return np.zeros((LAYERS, UNITS), np.float32)


class Layer:
    """One layer of the GRU. Its two directions are stacked on the first axis, so that one loop runs both."""

    def __init__(self, weights: Mapping[str, Floats], number: int) -> None:
        def stacked(part: str) -> Floats:
            both = [weights[f"recurrent.{part}_l{number}{way}"].T for way in ("", "_reverse")]
            return np.ascontiguousarray(both).reshape(2, -1, 3 * UNITS)

        self._from_input, self._input_bias = stacked("weight_ih"), stacked("bias_ih")
        self._from_hidden, self._hidden_bias = stacked("weight_hh"), stacked("bias_hh")

    def run(self, inputs: Floats, state: Floats) -> tuple[Floats, Floats]:
        """(steps, windows, width) to the outputs of each direction. The backward one starts from zeros."""
        steps, windows, width = inputs.shape
        drives = np.stack([inputs, inputs[::-1]]).reshape(2, -1, width) @ self._from_input + self._input_bias
        hidden = np.stack([state, np.zeros_like(state)])
        outputs = np.empty((steps, *hidden.shape), np.float32)
        for step, driven in enumerate(drives.reshape(2, steps, windows, -1).swapaxes(0, 1)):
            recalled = hidden @ self._from_hidden + self._hidden_bias
            gates = sigmoid((driven + recalled)[..., : 2 * UNITS])
            reset, update = gates[..., :UNITS], gates[..., UNITS:]
            candidate = np.tanh(driven[..., 2 * UNITS :] + reset * recalled[..., 2 * UNITS :])
            outputs[step] = hidden = candidate + update * (hidden - candidate)
        return outputs[:, 0], outputs[::-1, 1]


@dataclass(frozen=True)
class Policy:
    """Reads one subject's window, and says for each step whether to take a picture."""

    weights: Mapping[str, Floats]
    """Named as in torch."""
    version: int = 0
    routine: Routine | None = None
    """What the camera has shown so far, which is served beside the weights."""

    def rate(self, windows: Sequence[Window], states: Floats) -> Outputs:
        inputs = np.stack([window.inputs for window in windows], axis=1)
        values = np.maximum(self._linear("encoder", inputs), 0)
        carried = []
        for layer in range(LAYERS):
            forward, backward = self._layers[layer].run(values, states[:, layer])
            # From the window's end, the next window would be fed the overlap twice.
            carried.append(forward[STRIDE_STEPS - 1])
            values = np.concatenate([forward, backward], axis=-1)
        probabilities = sigmoid(self._linear("head", values))[..., 0].T
        return Outputs(probabilities * (inputs[..., 0].T > 0), np.stack(carried, axis=1))

    @cached_property
    def _layers(self) -> list[Layer]:
        return [Layer(self.weights, layer) for layer in range(LAYERS)]

    def _linear(self, name: str, values: Floats) -> Floats:
        return np.asarray(values @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"])
