"""The networks on an NVIDIA GPU. Left to itself, ONNX Runtime would fall back to the CPU without a word."""

import ctypes
import platform
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import onnxruntime

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.errors import UserError
from edge_summarizer.models.cache import GRAPH, Metadata
from edge_summarizer.models.detector import OnnxDetector
from edge_summarizer.models.encoder import OUTPUT, Encoder
from edge_summarizer.models.sessions import INPUT, session_options

CUDA = "CUDAExecutionProvider"
DRIVER = "libcuda.so.1"
WARM_UP_CALLS = 3
# The wheels are built with CUDA 13.0, which came with driver 580 and dropped the cards before Turing.
OLDEST_CUDA = 13_000
# The compute capabilities that the wheel has kernels for. Each also serves later cards of its major number.
KERNELS = ((7, 5), (8, 0), (9, 0), (12, 0))
# CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR and _MINOR.
CAPABILITY_ATTRIBUTES = (75, 76)
_OTHER_CARD = "Use a card of compute capability 7.5, 8.x, 9.0 or 12.0"


class GpuError(UserError):
    """The text is a cause and a remedy, to be set into a longer sentence."""


def has_driver() -> bool:
    try:
        ctypes.CDLL(DRIVER)
    except OSError:
        return False
    return True


def require_gpu() -> None:
    """Ask the driver. ONNX Runtime lists CUDA as available on any host."""
    if not has_driver():
        raise GpuError(f"there is no NVIDIA driver ({DRIVER}). Install it")
    if CUDA not in onnxruntime.get_available_providers():
        if platform.machine() != "x86_64":
            raise GpuError(
                f"on {platform.machine()}, a Jetson included, ONNX Runtime is installed for the CPU alone. "
                "Use an x86-64 host for a GPU"
            )
        raise GpuError(
            "this ONNX Runtime is built without CUDA. Install again with `deploy/install.sh --gpu`, "
            "or with `pip install .` in a new environment"
        )
    _ask_driver("cuInit", 0)
    version = _driver_number("cuDriverGetVersion")
    card = _driver_number("cuDeviceGet", 0)
    major, minor = (_driver_number("cuDeviceGetAttribute", name, card) for name in CAPABILITY_ATTRIBUTES)
    if version < OLDEST_CUDA or (major, minor) < min(KERNELS):
        raise GpuError(
            f"the driver offers CUDA {version // 1000}.{version % 1000 // 10} on a card of compute "
            f"capability {major}.{minor}, where 13.0 and 7.5 are needed. "
            "Use driver 580 or later and a Turing or newer card"
        )
    if major not in dict(KERNELS):
        raise GpuError(f"ONNX Runtime has no kernels for compute capability {major}.{minor}. {_OTHER_CARD}")


def _ask_driver(function: str, *arguments: object) -> None:
    if status := getattr(ctypes.CDLL(DRIVER), function)(*arguments):
        raise GpuError(
            f"the NVIDIA driver offers no GPU (CUDA error {status}). Give this process access to one"
        )


def _driver_number(function: str, *arguments: int) -> int:
    number = ctypes.c_int()
    _ask_driver(function, ctypes.byref(number), *arguments)
    return number.value


def open_encoder(folder: Path, metadata: Metadata, memory_bytes: int) -> Encoder:
    options = session_options(threads=1)
    options.add_session_config_entry("session.disable_cpu_ep_fallback", "1")
    with _opening(folder / GRAPH, options, memory_bytes) as session:
        encoder = BoundEncoder(session, metadata, "cuda")
        encoder.warm_up()
    return encoder


def open_detector(file: Path, metadata: Metadata, memory_bytes: int) -> OnnxDetector:
    """Single nodes may run on the CPU, as the shape arithmetic of most exported detectors does."""
    with _opening(file, session_options(threads=1), memory_bytes) as session:
        detector = OnnxDetector(session, metadata)
        detector.try_out()
    return detector


@contextmanager
def _opening(
    file: Path, options: onnxruntime.SessionOptions, memory_bytes: int
) -> Iterator[onnxruntime.InferenceSession]:
    """Any failure, also of the first calls inside the block, becomes a GpuError."""
    provider_options = {
        "gpu_mem_limit": int(memory_bytes),
        "arena_extend_strategy": "kSameAsRequested",
        # The exhaustive search is slow to start, and takes scratch memory that other cameras need.
        "cudnn_conv_algo_search": "HEURISTIC",
        "cudnn_conv_use_max_workspace": 0,
    }
    try:
        onnxruntime.preload_dlls()  # NVIDIA's libraries come as wheels
        session = onnxruntime.InferenceSession(file, options, [(CUDA, provider_options)], enable_fallback=0)
        session.disable_fallback()
        if session.get_providers()[0] != CUDA:
            raise RuntimeError("its CUDA provider did not load")
        yield session
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = _cause(error)
        remedy = (
            _OTHER_CARD if "no kernel image" in cause else "Check the card's free memory and model.gpu_memory"
        )
        raise GpuError(f"ONNX Runtime cannot use the GPU ({cause}). {remedy}") from None


def _cause(error: Exception) -> str:
    """CUDA's own words, which follow a long run of C++ signatures. Any other error stays whole."""
    text = " ".join(str(error).split())
    failure = re.search(r"\bCU[A-Z_]+ failure [^;]*", text)
    return failure[0].strip() if failure else text


class BoundEncoder(Encoder):
    """Its input and output stay allocated on the device, so a call costs two copies and no allocation."""

    def __init__(self, session: onnxruntime.InferenceSession, metadata: Metadata, device: str) -> None:
        super().__init__(session, metadata)
        batch, side = self.shape
        allocate = onnxruntime.OrtValue.ortvalue_from_shape_and_type
        self._pictures = allocate([batch, side, side, 3], np.uint8, device)
        self._features = allocate([batch, self.width], np.float32, device)
        self._binding = session.io_binding()
        self._binding.bind_ortvalue_input(INPUT, self._pictures)
        self._binding.bind_ortvalue_output(OUTPUT, self._features)

    def warm_up(self) -> None:
        """The first calls choose kernels and grow the arena. Noise also shows whether fp16 overflows."""
        batch, side = self.shape
        noise = np.random.default_rng(0).integers(0, 256, (batch, side, side, 3), np.uint8)
        for _ in range(WARM_UP_CALLS):
            self(noise)

    def _run(self, batch: Pixels) -> Floats:
        self._pictures.update_inplace(batch)
        self._binding.synchronize_inputs()
        self.session.run_with_iobinding(self._binding)
        features: Floats = self._features.numpy()
        if not np.isfinite(features).all():
            raise UserError(f"The weights of {self.identity} overflow in fp16. Set model.device to cpu")
        return features
