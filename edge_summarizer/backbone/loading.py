"""From a model config to a running encoder."""

import logging
import subprocess
import sys

from edge_summarizer.backbone.cache import Facts, read_entry
from edge_summarizer.backbone.encoder import Encoder, cpu_session
from edge_summarizer.backbone.recipe import InputShape, Recipe, recipe_for
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.summary.samples import CROP_SIDE, CROPS_PER_CALL

log = logging.getLogger(__name__)

CAMERA_SHAPE = InputShape(CROPS_PER_CALL, CROP_SIDE)


def load_encoder(model: ModelConfig, shape: InputShape = CAMERA_SHAPE) -> Encoder:
    """Load the backbone, first preparing it in a child process if the cache lacks it."""
    recipe = recipe_for(model, shape, "cpu-float")
    facts = ensure_prepared(recipe)
    encoder = Encoder(cpu_session(recipe.build_folder, model.threads), facts)
    log.info("Backbone %s runs on %s in %s", encoder.identity, encoder.provider, encoder.precision)
    return encoder


def ensure_prepared(recipe: Recipe) -> Facts:
    if (facts := read_entry(recipe.build_folder)) is None:
        log.info("Preparing %s in %s; this is done once", recipe.backbone, recipe.folder)
        _prepare_in_child(recipe)
        if (facts := read_entry(recipe.build_folder)) is None:
            raise UserError(f"The model just prepared in {recipe.build_folder} is damaged. Check that disk")
    return facts


def _prepare_in_child(recipe: Recipe) -> None:
    command = [sys.executable, "-P", "-m", "edge_summarizer.backbone.prepare", recipe.model_dump_json()]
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
