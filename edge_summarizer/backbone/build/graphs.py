"""Rewrites of the exported graph: a fixed input shape, half precision, and optimisation for this CPU."""

import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from onnx import ModelProto, TensorProto, helper, numpy_helper

from edge_summarizer.backbone.cache import GRAPH, TENSORS
from edge_summarizer.backbone.encoder import CPU, OUTPUT, session_options
from edge_summarizer.backbone.recipe import CAMERA_SHAPE, InputShape


def save_graph(model: ModelProto, path: Path) -> None:
    """This moves the tensors out of `model`."""
    onnx.save(model, path, save_as_external_data=True, location=TENSORS)


def load_graph(folder: Path, shape: InputShape) -> ModelProto:
    """A camera gets the logits. Any other shape is for the paper, which takes the layer before them."""
    model = onnx.load(folder / GRAPH)
    if shape != CAMERA_SHAPE:
        _drop_classes(model)
    sizes = model.graph.input[0].type.tensor_type.shape.dim
    sizes[0].dim_value, sizes[1].dim_value, sizes[2].dim_value = shape.batch, shape.side, shape.side
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_value = shape.batch
    del model.graph.value_info[:]
    return model


def pooling_index(model: ModelProto) -> int:
    """The nodes from here on stay in fp32."""
    return [node.op_type for node in model.graph.node].index("ReduceMean")


def make_half(model: ModelProto) -> None:
    """Compute in fp16. The input stays uint8, and everything from the final mean on stays fp32."""
    index = pooling_index(model)
    halved = {name for node in model.graph.node[:index] for name in node.input}
    for tensor in model.graph.initializer:
        if tensor.data_type == TensorProto.FLOAT and tensor.name in halved:
            tensor.CopyFrom(
                numpy_helper.from_array(numpy_helper.to_array(tensor).astype(np.float16), tensor.name)
            )
    (from_bytes,) = (node for node in model.graph.node if node.op_type == "Cast")
    from_bytes.CopyFrom(helper.make_node("Cast", from_bytes.input, from_bytes.output, to=TensorProto.FLOAT16))
    pooling = model.graph.node[index]
    widening = helper.make_node("Cast", [pooling.input[0]], ["maps"], to=TensorProto.FLOAT)
    pooling.input[0] = "maps"
    model.graph.node.insert(index, widening)


def _drop_classes(model: ModelProto) -> None:
    classes = model.graph.node.pop()
    model.graph.node[-1].output[0] = OUTPUT
    for tensor in [tensor for tensor in model.graph.initializer if tensor.name in classes.input]:
        if len(tensor.dims) == 2:
            model.graph.output[0].type.tensor_type.shape.dim[1].dim_value = tensor.dims[1]
        model.graph.initializer.remove(tensor)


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
