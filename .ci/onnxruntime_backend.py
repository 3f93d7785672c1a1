"""A Python backend for Triton that serves ONNX models on the CPU, as NVIDIA's `onnxruntime` backend does."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import triton_python_backend_utils as triton

TYPES = {"tensor(uint8)": "TYPE_UINT8", "tensor(float)": "TYPE_FP32"}


def open_session():
    [graph] = Path(triton.get_model_dir()).glob("**/model.onnx")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(graph, options)


class TritonPythonModel:
    @staticmethod
    def auto_complete_config(config):
        session, batch_axes = open_session(), int(config.as_dict().get("max_batch_size", 0) > 0)
        for add, tensors in (
            (config.add_input, session.get_inputs()),
            (config.add_output, session.get_outputs()),
        ):
            for tensor in tensors:
                dims = [size if isinstance(size, int) else -1 for size in tensor.shape]
                if batch_axes and dims[0] != -1:
                    raise ValueError(f"{tensor.name} has a fixed batch size")
                add({"name": tensor.name, "data_type": TYPES[tensor.type], "dims": dims[batch_axes:]})
        return config

    def initialize(self, arguments):
        self.session = open_session()
        self.config = json.loads(arguments["model_config"])

    def execute(self, requests):
        """The requests of one batch go through the network in one call."""
        [name], outputs = ([each["name"] for each in self.config[key]] for key in ("input", "output"))
        inputs = [triton.get_input_tensor_by_name(each, name).as_numpy() for each in requests]
        ends = np.cumsum([len(each) for each in inputs])[:-1]
        results = [np.split(each, ends) for each in self.session.run(outputs, {name: np.concatenate(inputs)})]
        return [
            triton.InferenceResponse(list(map(triton.Tensor, outputs, own)))
            for own in zip(*results, strict=True)
        ]
