"""Rewrites of the exported graph: a fixed input shape, half precision, and optimisation for this CPU."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import ModelProto, NodeProto, TensorProto, helper, numpy_helper

from edge_summarizer.models.cache import GRAPH, TENSORS
from edge_summarizer.models.recipe import InputShape
from edge_summarizer.models.sessions import CPU, session_options


def save_graph(model: ModelProto, path: Path) -> None:
    """This moves the tensors out of `model`."""
    onnx.save(model, path, save_as_external_data=True, location=TENSORS)


def load_graph(folder: Path, shape: InputShape | None) -> ModelProto:
    """With no shape, it takes one picture of any size."""
    model = onnx.load(folder / GRAPH)
    sizes = (shape.batch, shape.side, shape.side) if shape else (1, "height", "width")
    model.graph.input[0].CopyFrom(
        helper.make_tensor_value_info(model.graph.input[0].name, TensorProto.UINT8, [*sizes, 3])
    )
    del model.graph.value_info[:]
    return model


def free_batch_size(model: ModelProto) -> None:
    for tensor in (*model.graph.input, *model.graph.output):
        tensor.type.tensor_type.shape.dim[0].dim_param = "batch"


def stage_ends(model: ModelProto) -> list[int]:
    """For each of the ResNet's stages, the index of the first node after it."""
    nodes = list(model.graph.node)
    kinds, outputs = [node.op_type for node in nodes], [node.output[0] for node in nodes]
    # Each stage after the first opens with a shortcut that halves the maps.
    ends = [outputs.index(node.input[0]) for node in nodes if _is_halving_shortcut(node)]
    after_convolutions = len(kinds) - kinds[::-1].index("Conv")
    return [1 + end for end in (*ends, kinds.index("Relu", after_convolutions))]


def _is_halving_shortcut(node: NodeProto) -> bool:
    sizes = {attribute.name: list(attribute.ints) for attribute in node.attribute}
    return node.op_type == "Conv" and sizes["kernel_shape"] == [1, 1] and sizes["strides"] == [2, 2]


def make_half(model: ModelProto) -> None:
    """The ResNet computes in fp16. The input stays uint8, and whatever follows the ResNet stays fp32."""
    end = stage_ends(model)[-1]
    halved = {name for node in model.graph.node[:end] for name in node.input}
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.name in halved:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name)
            )
    (from_bytes,) = (node for node in model.graph.node if node.op_type == "Cast")
    from_bytes.CopyFrom(helper.make_node("Cast", from_bytes.input, from_bytes.output, to=TensorProto.FLOAT16))
    last = model.graph.node[end - 1]
    widening = helper.make_node("Cast", ["half_maps"], [last.output[0]], to=TensorProto.FLOAT)
    last.output[0] = "half_maps"
    model.graph.node.insert(end, widening)


def open_graph(model: ModelProto) -> onnxruntime.InferenceSession:
    return onnxruntime.InferenceSession(model.SerializeToString(), session_options(threads=1), [CPU])


def save_optimized(model: ModelProto, folder: Path) -> None:
    """Optimise now, not on loading, which would leave each process with its own copy of the weights."""
    options = session_options(threads=1)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.optimized_model_filepath = str(folder / GRAPH)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", TENSORS)
    # int8 kernels repack their weights, and can share them too if the file holds them packed.
    options.add_session_config_entry("session.save_external_prepacked_constant_initializers", "1")
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        onnx.save(model, Path(scratch, GRAPH))
        onnxruntime.InferenceSession(Path(scratch, GRAPH), options, providers=[CPU])
