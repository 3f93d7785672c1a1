"""Rewrites a ResNet's stages, and any linear layers after them, in int8."""

from typing import Any, NamedTuple

import numpy as np
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from edge_summarizer.models.build.calibration import Channels, channel_units
from edge_summarizer.models.build.graphs import stage_ends

# With a constant zero point, ONNX Runtime convolves up to three times as fast, but each process keeps its own
# copy of the weights. So only small kernels get one, and for the others it is an input with a default.
SHARED_ZERO, LEAST_SHARED_WEIGHTS = "weight_zero", 200_000
# Narrower layers give the boxes and scores. They cost next to nothing, and must be exact.
LEAST_LINEAR_WIDTH = 256


class Bytes(NamedTuple):
    """The names of a uint8 tensor, its step and its zero point, in the order that operators take them."""

    values: str
    step: str
    zero: str


def quantize(model: ModelProto, activations: dict[str, Channels], float_stages: int, top: int) -> ModelProto:
    """Weights become whole numbers from -`top` to `top`. The stem and the first `float_stages` stay fp32."""
    nodes = list(model.graph.node)
    ends = stage_ends(model)
    stem_end = [node.op_type for node in nodes].index("MaxPool") + 1
    first = [stem_end, *ends][float_stages]
    boundary, body, tail = nodes[first - 1].output[0], nodes[first : ends[-1]], nodes[ends[-1] :]
    writer = _Writer(model, body, activations, top)
    writer.enter(boundary)
    for node in body:
        {"Conv": writer.convolve, "Add": writer.add, "Relu": writer.rectify}[node.op_type](node)
    writer.leave(body[-1].output[0])
    for node in tail:
        if node.op_type == "Gemm" and min(writer.constants[node.input[1]].shape) >= LEAST_LINEAR_WIDTH:
            writer.multiply(node)
        else:
            writer.nodes.append(node)
    nodes = [*nodes[:first], *writer.nodes]
    used = {name for node in nodes for name in node.input}
    tensors = [
        numpy_helper.from_array(value, name) for name, value in writer.constants.items() if name in used
    ]
    tensors.append(numpy_helper.from_array(np.array(0, np.int8), SHARED_ZERO))
    inputs = [*model.graph.input, helper.make_tensor_value_info(SHARED_ZERO, TensorProto.INT8, [])]
    graph = helper.make_graph(nodes, "int8", inputs, model.graph.output, tensors)
    opsets = [*model.opset_import, helper.make_opsetid("com.microsoft", 1)]
    return helper.make_model(graph, opset_imports=opsets, ir_version=model.ir_version)


class _Writer:
    def __init__(self, model: ModelProto, body: list[NodeProto], activations: dict[str, Channels], top: int):
        self.nodes: list[NodeProto] = []
        self.constants = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
        self._activations, self._top = activations, top
        self._units = channel_units(body, self.constants, activations)
        self._rectified = {node.input[0]: node.output[0] for node in body if node.op_type == "Relu"}
        self._bytes: dict[str, Bytes] = {}

    def enter(self, tensor: str) -> None:
        result = self._declare(tensor)
        self._emit("Div", [tensor, self._constant(self._units[tensor][:, None, None])], f"{tensor}.even")
        self._emit("QuantizeLinear", [f"{tensor}.even", result.step, result.zero], result.values)

    def leave(self, tensor: str) -> None:
        self._emit("DequantizeLinear", [*self._bytes[tensor]], f"{tensor}.even")
        self._emit("Mul", [f"{tensor}.even", self._constant(self._units[tensor][:, None, None])], tensor)

    def convolve(self, node: NodeProto) -> None:
        source, result = self._bytes[node.input[0]], self._declare(node.output[0])
        unit_in, unit_out = self._units[node.input[0]], self._units[node.output[0]]
        kernel = self.constants[node.input[1]] * unit_in[:, None, None] / unit_out[:, None, None, None]
        bias = self.constants[node.input[2]] / unit_out
        source_step = self.constants[source.step]
        # A dead filter has a bias but no weights. Its step must still let that bias fit into an int32.
        steps = np.maximum(np.abs(kernel).max(axis=(1, 2, 3)) / self._top, np.abs(bias) / source_step / 2**30)
        steps = np.maximum(steps, 1e-12, dtype=np.float32)
        whole = np.rint(kernel / steps[:, None, None, None])
        # Rounding shifts each filter's mean output, and the bias takes that back.
        rounding = (kernel - whole * steps[:, None, None, None]).sum(axis=(2, 3))
        bias = bias + rounding @ (self._activations[node.input[0]].mean / unit_in)
        zero = SHARED_ZERO if kernel.size >= LEAST_SHARED_WEIGHTS else self._constant(np.int8(0))
        filters = self._constant(whole.astype(np.int8)), self._constant(steps), zero
        whole_bias = self._constant(np.rint(bias / steps / source_step).astype(np.int32))
        self._emit("QLinearConv", [*source, *filters, result.step, result.zero, whole_bias], result.values)
        self.nodes[-1].attribute.extend(node.attribute)

    def add(self, node: NodeProto) -> None:
        left, right = (self._bytes[name] for name in node.input)
        result = self._declare(node.output[0])
        self._emit("QLinearAdd", [*left, *right, result.step, result.zero], result.values, "com.microsoft")

    def rectify(self, node: NodeProto) -> None:
        """Nothing to do: its input was declared with a range that starts at zero."""
        self._bytes[node.output[0]] = self._bytes[node.input[0]]

    def multiply(self, node: NodeProto) -> None:
        """A linear layer as torch exports it. Its input is scaled in each call, and needs no calibration."""
        source, weights, bias = node.input
        matrix = self.constants[weights].T
        steps = np.maximum(np.abs(matrix).max(axis=0) / self._top, 1e-12, dtype=np.float32)
        whole = self._constant(np.rint(matrix / steps).astype(np.int8))
        inputs = [source, whole, self._constant(steps), "", bias]
        self._emit("DynamicQuantizeMatMul", inputs, node.output[0], "com.microsoft")

    def _declare(self, tensor: str) -> Bytes:
        seen, unit = self._activations[self._rectified.get(tensor, tensor)], self._units[tensor]
        lowest, highest = min((seen.lowest / unit).min(), 0), max((seen.highest / unit).max(), 1e-6)
        step = np.float32((highest - lowest) / 255)
        zero = np.uint8(round(-lowest / step))
        self._bytes[tensor] = Bytes(f"{tensor}.bytes", self._constant(step), self._constant(zero))
        return self._bytes[tensor]

    def _constant(self, value: Any) -> str:
        name = f"constant.{len(self.constants)}"
        self.constants[name] = np.asarray(value)
        return name

    def _emit(self, operator: str, inputs: list[str], output: str, domain: str = "") -> None:
        self.nodes.append(helper.make_node(operator, inputs, [output], domain=domain))
