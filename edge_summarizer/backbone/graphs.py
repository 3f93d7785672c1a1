"""Rewrites of the exported graph: a fixed input shape, half precision, and optimisation for this CPU."""

import tempfile
from pathlib import Path

import onnx
import onnxruntime
from onnx import ModelProto

from edge_summarizer.backbone.cache import GRAPH, TENSORS
from edge_summarizer.backbone.encoder import CPU, session_options
from edge_summarizer.backbone.recipe import InputShape


def save_graph(model: ModelProto, path: Path) -> None:
    """This moves the tensors out of `model`."""
    onnx.save(model, path, save_as_external_data=True, location=TENSORS)


def load_graph(folder: Path, shape: InputShape) -> ModelProto:
    model = onnx.load(folder / GRAPH)
    sizes = model.graph.input[0].type.tensor_type.shape.dim
    sizes[0].dim_value, sizes[1].dim_value, sizes[2].dim_value = shape.batch, shape.side, shape.side
    model.graph.output[0].type.tensor_type.shape.dim[0].dim_value = shape.batch
    del model.graph.value_info[:]
    return model


def save_optimized(model: ModelProto, folder: Path) -> None:
    """Optimise now, not on loading, which would leave each process with its own copy of the weights."""
    options = session_options(threads=1)
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_ALL
    options.optimized_model_filepath = str(folder / GRAPH)
    options.add_session_config_entry("session.optimized_model_external_initializers_file_name", TENSORS)
    with tempfile.TemporaryDirectory(dir=folder) as scratch:
        onnx.save(model, Path(scratch, GRAPH))
        onnxruntime.InferenceSession(Path(scratch, GRAPH), options, providers=[CPU])
