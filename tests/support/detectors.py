"""A detector of a user's own, which costs nothing to run."""

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper


def own_file(path, boxes=((0.1, 0.2, 0.3, 0.9),), scores=((0.0, 0.0, 0.95),), name="pictures"):
    """A detector of 96x64 pictures that always finds the same."""
    values = {"boxes": boxes, "scores": scores}
    nodes = [
        helper.make_node("Constant", [], [key], value=numpy_helper.from_array(np.float32([each])))
        for key, each in values.items()
    ]
    pictures = helper.make_tensor_value_info(name, TensorProto.UINT8, [1, 64, 96, 3])
    outputs = [helper.make_tensor_value_info(key, TensorProto.FLOAT, None) for key in values]
    graph = helper.make_graph(nodes, "own", [pictures], outputs)
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 20)], ir_version=9), path)
    return path
