"""From a model config to running networks."""

import logging
import subprocess
import sys
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeVar

import onnxruntime

from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.models import cuda
from edge_summarizer.models.cache import GRAPH, Metadata, read_entry
from edge_summarizer.models.detector import OnnxDetector
from edge_summarizer.models.encoder import Encoder
from edge_summarizer.models.recipe import (
    CAMERA_SHAPE,
    InputShape,
    Recipe,
    Target,
    detector_recipe,
    recipe_for,
)
from edge_summarizer.models.sessions import CPU, cpu_session, session_options

if TYPE_CHECKING:
    from edge_summarizer.models.triton import ModelServer

log = logging.getLogger(__name__)

Network = TypeVar("Network", Encoder, OnnxDetector)


class Models(NamedTuple):
    encoder: Encoder
    detector: OnnxDetector | None
    """Without one, whatever travels is still sent, but has no name."""

    @property
    def server(self) -> "ModelServer | None":
        """The model server that runs both networks, if there is one."""
        return self.encoder.server


def load_models(model: ModelConfig) -> Models:
    """Loads both networks. One that the cache lacks is first prepared in a child process."""
    encoder, detector = load_encoder(model), None
    try:
        detector = load_detector(model)
    except ConfigError:
        raise
    except UserError as error:
        # A camera that was upgraded with no internet must go on watching.
        log.warning("There is no detector, so subjects get no names. %s", error)
    return with_server(Models(encoder, detector), model)


def with_server(local: Models, model: ModelConfig) -> Models:
    """The same networks on `model.server`, if that is set. `local` stands in while the server is away."""
    if not model.server:
        return local
    if not (find_spec("tritonclient") and find_spec("grpc")):
        raise ConfigError("model.server needs Triton's client. Install it with `pip install '.[server]'`")
    from edge_summarizer.models.served import connect

    return Models(*connect(model.server, model.detector, *local))


def load_encoder(model: ModelConfig, shape: InputShape = CAMERA_SHAPE) -> Encoder:
    def open_on(target: Target) -> Encoder:
        # int8 is judged on the daemon's crops, so it serves no other input.
        is_float = target == "cpu-auto" and shape != CAMERA_SHAPE
        recipe = recipe_for(model, shape, "cpu-float" if is_float else target)
        metadata = ensure_prepared(recipe)
        if target == "cuda":
            return cuda.open_encoder(recipe.build_folder, metadata, model.gpu_memory)
        return Encoder(cpu_session(recipe.build_folder, model.threads), metadata)

    return _on_best_device(model, "Backbone", open_on)


def load_detector(model: ModelConfig) -> OnnxDetector:
    def open_on(target: Target) -> OnnxDetector:
        if model.detector:
            return open_own_detector(model.detector, model, target)
        recipe = detector_recipe(model, target)
        metadata = ensure_prepared(recipe)
        if target == "cuda":
            return cuda.open_detector(recipe.build_folder / GRAPH, metadata, model.gpu_memory)
        return OnnxDetector(cpu_session(recipe.build_folder, model.threads), metadata)

    return _on_best_device(model, "Detector", open_on)


def _on_best_device(model: ModelConfig, role: str, open_on: Callable[[Target], Network]) -> Network:
    network = None
    # With a server, the GPU is the server's, and what is loaded here only stands by.
    if not model.server and wants_gpu(model):
        try:
            cuda.require_gpu()
            network = open_on("cuda")
        except cuda.GpuError as error:
            if model.device == "cuda":
                raise UserError(f"model.device is cuda, but {error}, or set model.device to cpu") from None
            log.warning("Using the CPU, since %s", error)
    network = network or open_on("cpu-auto" if model.precision == "auto" else "cpu-float")
    state = "stands by" if model.server else "runs"
    log.info("%s %s %s on %s in %s", role, network.identity, state, network.provider, network.precision)
    return network


def wants_gpu(model: ModelConfig) -> bool:
    return model.device == "cuda" or (model.device == "auto" and cuda.has_driver())


def open_own_detector(file: Path, model: ModelConfig, target: Target) -> OnnxDetector:
    """Tries it on the CPU first, so that a fault of the file is not blamed on the GPU."""
    metadata = {"identity": file.name, "precision": "its own precision"}
    try:
        detector = OnnxDetector(
            onnxruntime.InferenceSession(file, session_options(model.threads), [CPU]), metadata
        )
        detector.try_out()
    except Exception as error:  # ONNX Runtime's errors share no narrower base
        cause = " ".join(str(error).split())
        raise ConfigError(f"model.detector: {file} cannot serve as a detector: {cause}") from None
    return cuda.open_detector(file, metadata, model.gpu_memory) if target == "cuda" else detector


def ensure_prepared(recipe: Recipe) -> Metadata:
    if (metadata := read_entry(recipe.build_folder)) is None:
        log.info("Preparing %s in %s; this is done once", recipe.network, recipe.folder)
        _prepare_in_child(recipe)
        if (metadata := read_entry(recipe.build_folder)) is None:
            raise UserError(f"The model just prepared in {recipe.build_folder} is damaged. Check that disk")
    return metadata


def _prepare_in_child(recipe: Recipe) -> None:
    command = [sys.executable, "-P", "-m", "edge_summarizer.models.build.prepare", recipe.model_dump_json()]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, process_group=0
    ) as child:
        assert child.stdout is not None
        complaint = child.stdout.read().strip()
        status = child.wait()
    if status == ConfigError.exit_code:
        raise ConfigError(complaint)
    if status < 0:
        raise UserError(f"Preparing {recipe.network} was ended by signal {-status}. Is 2 GB of memory free?")
    if status:
        raise UserError(complaint or f"Preparing {recipe.network} failed; the cause is in the lines above")
