"""Turns a ResNet's maps into features. Nothing here is fitted, so it suits any ResNet's weights."""

from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from edge_summarizer.models.build.drawn import CALIBRATION_SEEDS, drawn_crops, half_harshened
from edge_summarizer.models.build.graphs import open_graph, stage_ends
from edge_summarizer.models.encoder import OUTPUT
from edge_summarizer.models.recipe import CAMERA_SHAPE, InputShape
from edge_summarizer.models.sessions import INPUT

# The last stage knows what a thing is, and the one before it knows which one: a red coat over dark trousers.
CAMERA_STAGE, CAMERA_STRIDE = 3, 16
STRIPES = 4


def add_pooling(model: ModelProto, shape: InputShape) -> None:
    """A camera gets horizontal stripes of one stage. The paper gets the mean of the last stage."""
    if shape != CAMERA_SHAPE:
        _end_with(model, stage_ends(model)[-1], "GlobalAveragePool")
        return
    side = shape.side // CAMERA_STRIDE
    stripe = [side // STRIPES, side]
    _end_with(model, stage_ends(model)[CAMERA_STAGE - 1], "AveragePool", kernel_shape=stripe, strides=stripe)
    _centre(model)


def _end_with(model: ModelProto, end: int, pooling: str, **attributes: Any) -> None:
    graph = model.graph
    del graph.node[end:]
    graph.node.append(helper.make_node(pooling, graph.node[-1].output, ["pooled"], **attributes))
    graph.node.append(helper.make_node("Flatten", ["pooled"], [OUTPUT]))
    graph.output[0].CopyFrom(helper.make_tensor_value_info(OUTPUT, TensorProto.FLOAT, [None, None]))
    used = {name for node in graph.node for name in node.input}
    for tensor in [tensor for tensor in graph.initializer if tensor.name not in used]:
        graph.initializer.remove(tensor)


def _centre(model: ModelProto) -> None:
    """A rectifier's outputs are all positive, so without this any two crops would have a high cosine."""
    session, crops = open_graph(model), half_harshened(drawn_crops(CALIBRATION_SEEDS))
    mean = np.mean([session.run([OUTPUT], {INPUT: crop[None]})[0] for crop in crops], axis=0)
    model.graph.initializer.append(numpy_helper.from_array(mean, "mean_features"))
    model.graph.node[-1].output[0] = "uncentred"
    model.graph.node.append(helper.make_node("Sub", ["uncentred", "mean_features"], [OUTPUT]))
