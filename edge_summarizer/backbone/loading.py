"""From a model config to a running encoder."""

import logging
import subprocess
import sys

from edge_summarizer.backbone import cuda
from edge_summarizer.backbone.cache import Facts, read_entry
from edge_summarizer.backbone.encoder import Encoder, cpu_session
from edge_summarizer.backbone.recipe import CAMERA_SHAPE, InputShape, Recipe, recipe_for
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.errors import ConfigError, UserError

log = logging.getLogger(__name__)


def load_encoder(model: ModelConfig, shape: InputShape = CAMERA_SHAPE) -> Encoder:
    """Load the backbone, first preparing it in a child process if the cache lacks it."""
    encoder = _load_on_gpu(model, shape) or _load_on_cpu(model, shape)
    log.info("Backbone %s runs on %s in %s", encoder.identity, encoder.provider, encoder.precision)
    return encoder


def _load_on_gpu(model: ModelConfig, shape: InputShape) -> Encoder | None:
    if model.device == "cpu" or (model.device == "auto" and not cuda.has_driver()):
        return None
    try:
        cuda.require_gpu()
        recipe = recipe_for(model, shape, "cuda")
        facts = ensure_prepared(recipe)
        return cuda.open_encoder(recipe.build_folder, facts, model.gpu_memory)
    except cuda.GpuError as error:
        if model.device == "cuda":
            raise UserError(f"model.device is cuda, but {error}, or set model.device to cpu") from None
        log.warning("Using the CPU, since %s", error)
        return None


def _load_on_cpu(model: ModelConfig, shape: InputShape) -> Encoder:
    # int8 is judged on the daemon's crops, so it serves no other input.
    may_be_int8 = model.precision == "auto" and shape == CAMERA_SHAPE
    recipe = recipe_for(model, shape, "cpu-auto" if may_be_int8 else "cpu-float")
    facts = ensure_prepared(recipe)
    return Encoder(cpu_session(recipe.build_folder, model.threads), facts)


def ensure_prepared(recipe: Recipe) -> Facts:
    if (facts := read_entry(recipe.build_folder)) is None:
        log.info("Preparing %s in %s; this is done once", recipe.backbone, recipe.folder)
        _prepare_in_child(recipe)
        if (facts := read_entry(recipe.build_folder)) is None:
            raise UserError(f"The model just prepared in {recipe.build_folder} is damaged. Check that disk")
    return facts


def _prepare_in_child(recipe: Recipe) -> None:
    command = [sys.executable, "-P", "-m", "edge_summarizer.backbone.build.prepare", recipe.model_dump_json()]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, process_group=0
    ) as child:
        assert child.stdout is not None
        complaint = child.stdout.read().strip()
        status = child.wait()
    if status == ConfigError.exit_code:
        raise ConfigError(complaint)
    if status < 0:
        raise UserError(f"Preparing {recipe.backbone} was ended by signal {-status}. Is 2 GB of memory free?")
    if status:
        raise UserError(complaint or f"Preparing {recipe.backbone} failed; the cause is in the lines above")
