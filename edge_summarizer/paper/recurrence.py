"""torch's GRU and LSTM for one long sequence on a CPU: the same weights, outputs and gradients, sooner.

Only the recurrence itself is a loop, in numpy. Everything else, the weight gradients above all, is one matrix
product over all steps.
"""

from typing import Any

import numpy as np
import torch
from scipy.special import expit
from torch import Tensor, nn


def run_recurrent(network: nn.RNNBase, inputs: Tensor) -> Tensor:
    """`network(inputs)[0]` for a bidirectional network and inputs (steps, width)."""
    recur = _Gru.apply if isinstance(network, nn.GRU) else _Lstm.apply
    for layer in range(network.num_layers):
        directions = []
        for suffix, order in ((f"l{layer}", ()), (f"l{layer}_reverse", (0,))):
            weight_in, bias_in, weight, bias = (
                getattr(network, f"{name}_{suffix}")
                for name in ("weight_ih", "bias_ih", "weight_hh", "bias_hh")
            )
            drive = nn.functional.linear(inputs, weight_in).flip(order) + bias_in
            directions.append(recur(drive, weight, bias).flip(order))
        inputs = torch.cat(directions, dim=1)
    return inputs


class _Gru(torch.autograd.Function):
    """h' = n + z (h - n), where r, z = sigmoid(drive + echo), n = tanh(drive + r echo) and echo = W h + b."""

    @staticmethod
    def forward(ctx: Any, drive: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        steps, units = len(drive), weight.shape[1]
        matrix, offset = weight.detach().numpy(), bias.detach().numpy()
        gates = drive.detach().numpy().copy()  # each row is turned into r, z, n in place
        echoes = np.empty_like(gates)
        states = np.zeros((steps + 1, units), np.float32)
        r, z, n = np.hsplit(gates, 3)
        rz, echo_rz, echo_n = gates[:, : 2 * units], echoes[:, : 2 * units], echoes[:, 2 * units :]
        for t in range(steps):
            np.add(matrix @ states[t], offset, out=echoes[t])
            expit(rz[t] + echo_rz[t], out=rz[t])
            candidate = np.tanh(n[t] + r[t] * echo_n[t], out=n[t])
            np.add(candidate, z[t] * (states[t] - candidate), out=states[t + 1])
        ctx.trace = matrix, r, z, n, echo_n, states[:-1]
        return torch.from_numpy(states[1:])

    @staticmethod
    def backward(ctx: Any, from_above: Tensor) -> tuple[Tensor, ...]:
        matrix, r, z, n, echo_n, previous = ctx.trace
        # Given the forward pass, each gate's gradient is the state's gradient times a known slope.
        slope_n = (1 - z) * (1 - n * n)
        by_gate = np.stack([slope_n * echo_n * r * (1 - r), (previous - n) * z * (1 - z), slope_n * r], 1)
        to_echoes = by_gate.reshape(len(z), -1)
        to_states = from_above.numpy().copy()
        from_next = np.zeros_like(to_states[0])
        for t in reversed(range(len(z))):
            to_state = np.add(to_states[t], from_next, out=to_states[t])
            by_gate[t] *= to_state
            from_next = to_echoes[t] @ matrix + z[t] * to_state
        to_drive = np.hstack([to_echoes[:, : 2 * z.shape[1]], slope_n * to_states])
        return tuple(map(torch.from_numpy, (to_drive, to_echoes.T @ previous, to_echoes.sum(0))))


class _Lstm(torch.autograd.Function):
    """c' = f c + i g and h' = o tanh(c'), where i, f, o = sigmoid(drive + W h + b) and g is its tanh."""

    @staticmethod
    def forward(ctx: Any, drive: Tensor, weight: Tensor, bias: Tensor) -> Tensor:
        steps, units = len(drive), weight.shape[1]
        matrix = weight.detach().numpy()
        gates = (drive + bias).numpy()  # each row is turned into i, f, g, o in place
        states, cells = np.zeros((2, steps + 1, units), np.float32)
        i, f, g, o = np.hsplit(gates, 4)
        for t in range(steps):
            total = gates[t] + matrix @ states[t]
            expit(total, out=gates[t])
            np.tanh(total[2 * units : 3 * units], out=g[t])
            cell = np.add(f[t] * cells[t], i[t] * g[t], out=cells[t + 1])
            np.multiply(o[t], np.tanh(cell), out=states[t + 1])
        ctx.trace = matrix, i, f, g, o, cells, states[:-1]
        return torch.from_numpy(states[1:])

    @staticmethod
    def backward(ctx: Any, from_above: Tensor) -> tuple[Tensor, ...]:
        matrix, i, f, g, o, cells, previous = ctx.trace
        shown = np.tanh(cells[1:])
        slope_cell = o * (1 - shown * shown)
        slopes = [g * i * (1 - i), cells[:-1] * f * (1 - f), i * (1 - g * g), shown * o * (1 - o)]
        by_gate = np.stack(slopes, 1)
        to_gates = by_gate.reshape(len(o), -1)
        to_states = from_above.numpy()
        from_next_state, from_next_cell = np.zeros((2, o.shape[1]), np.float32)
        for t in reversed(range(len(o))):
            to_state = to_states[t] + from_next_state
            to_cell = to_state * slope_cell[t] + from_next_cell
            by_gate[t, :3] *= to_cell
            by_gate[t, 3] *= to_state
            from_next_state, from_next_cell = to_gates[t] @ matrix, to_cell * f[t]
        return tuple(map(torch.from_numpy, (to_gates, to_gates.T @ previous, to_gates.sum(0))))
