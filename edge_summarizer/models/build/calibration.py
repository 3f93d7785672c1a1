"""What a ResNet's activations look like, and how to scale their channels so that 8 bits suit them all."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, ValueInfoProto

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.models.build.graphs import open_graph, stage_ends
from edge_summarizer.models.sessions import INPUT

# Evening out the activations' channels makes the next weights uneven. This much of it did best.
EVENING_POWER = 0.3
# A channel that calibration hardly reached must not be blown up.
LEAST_SHARE_OF_PEAK = 0.01


class Channels(NamedTuple):
    lowest: Floats
    highest: Floats
    mean: Floats


def measure_activations(model: ModelProto, pictures: Pixels) -> dict[str, Channels]:
    resnet = model.graph.node[: stage_ends(model)[-1]]
    names = [node.output[0] for node in resnet if node.op_type in ("Conv", "Relu", "MaxPool")]
    model.graph.output.extend(ValueInfoProto(name=name) for name in names)
    session = open_graph(model)
    del model.graph.output[-len(names) :]
    batch = session.get_inputs()[0].shape[0]
    seen = defaultdict(list)
    for start in range(0, len(pictures) - batch + 1, batch):
        for name, maps in zip(
            names, session.run(names, {INPUT: pictures[start : start + batch]}), strict=True
        ):
            seen[name].append([reduce(maps, axis=(0, 2, 3)) for reduce in (np.min, np.max, np.mean)])
    return {
        name: Channels(np.min(rows, 0)[0], np.max(rows, 0)[1], np.mean(rows, 0)[2])
        for name, rows in seen.items()
    }


def channel_units(
    nodes: list[NodeProto], weights: Mapping[str, Any], activations: dict[str, Channels]
) -> dict[str, Floats]:
    """For each tensor, what to divide each channel by. The convolutions on either side absorb it."""
    # A ReLU or a sum passes its channels' units on, so the tensors around it must share them.
    families: dict[str, str] = {}
    for node in reversed(nodes):
        family = families.setdefault(node.output[0], node.output[0])
        if node.op_type in ("Relu", "Add"):
            families.update(dict.fromkeys(node.input, family))
    readers = defaultdict(list)
    for node in nodes:
        if node.op_type == "Conv":
            readers[families.setdefault(node.input[0], node.input[0])].append(node)
    units = {}
    for family, convolutions in readers.items():
        peaks = np.max([activations[node.input[0]].highest for node in convolutions], axis=0)
        uses = np.max([_use_of_inputs(weights[node.input[1]]) for node in convolutions], axis=0)
        units[family] = _floored(peaks) ** EVENING_POWER / _floored(uses) ** (1 - EVENING_POWER)
    return {tensor: units[family] for tensor, family in families.items()}


def _use_of_inputs(kernel: Floats) -> Floats:
    """Each input channel's largest weight, as a share of the largest in the same filter."""
    sizes = np.abs(kernel).max(axis=(2, 3))
    return np.asarray((sizes / np.maximum(sizes.max(axis=1, keepdims=True), 1e-12)).max(axis=0))


def _floored(values: Floats) -> Floats:
    return np.maximum(values, max(LEAST_SHARE_OF_PEAK * values.max(), 1e-12), dtype=np.float32)
