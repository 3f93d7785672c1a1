"""ONNX Runtime on the CPU."""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime

from edge_summarizer.arrays import Pixels
from edge_summarizer.models.cache import GRAPH

CPU = "CPUExecutionProvider"
INPUT = "pictures"


def session_options(threads: int) -> onnxruntime.SessionOptions:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.log_severity_level = 3  # errors only
    # With memory patterns, what is planned for each size of picture would stay allocated.
    options.enable_mem_pattern = False
    # An idle worker would otherwise burn about 50 ms of CPU after every call.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    return options


def cpu_session(folder: Path, threads: int) -> onnxruntime.InferenceSession:
    options = session_options(threads)
    # The graph is optimised already. Left alone, its tensors stay mapped from the file, for all to share.
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    return onnxruntime.InferenceSession(folder / GRAPH, options, providers=[CPU])


def seconds_per_call(
    run: Callable[[Pixels], object], pictures: Pixels, calls: int, clock: Callable[[], float]
) -> float:
    """The median, so that neither the first call nor a busy neighbour decides."""
    durations = []
    for _ in range(calls):
        started = clock()
        run(pictures)
        durations.append(clock() - started)
    return float(np.median(durations))
