"""Writes the networks as a model repository for Triton's ONNX Runtime backend."""

import shutil
from collections.abc import Iterator, Mapping
from pathlib import Path

from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.errors import UserError
from edge_summarizer.models.cache import GRAPH, TENSORS
from edge_summarizer.models.loading import ensure_prepared, open_own_detector, wants_gpu
from edge_summarizer.models.recipe import (
    BUILD_VERSION,
    CAMERA_SHAPE,
    Target,
    detector_recipe,
    own_detector_name,
    recipe_for,
)

LARGEST_BATCH = 16
# Triton reads the tensors' names and shapes from the graph.
CONFIG = """\
backend: "onnxruntime"
instance_group {{ count: 1, kind: {kind} }}
# The default search for kernels would stall the first call with each new shape. 1 is the heuristic one.
parameters {{ key: "cudnn_conv_algo_search" value {{ string_value: "1" }} }}
"""
BATCHING = f"""\
# The crops that arrive while one batch runs make up the next, so a lone camera never waits.
max_batch_size: {LARGEST_BATCH}
dynamic_batching {{}}
"""


def write_repository(model: ModelConfig, repository: Path) -> Iterator[str]:
    """Writes both networks for a Triton server, and yields a line about each. This needs no GPU."""
    on_gpu = wants_gpu(model)
    target: Target = "triton-fp16" if on_gpu else "triton-fp32"
    device = "a GPU" if on_gpu else "the CPU"
    recipes = [recipe_for(model, CAMERA_SHAPE, target)]
    if model.detector:
        open_own_detector(model.detector, model, "cpu-float")
        name = own_detector_name(model.detector)
        _write_model(repository / name, {GRAPH: model.detector}, on_gpu, is_batched=False)
        yield f"{name} will run on {device} in its own precision"
    else:
        recipes.append(detector_recipe(model, target))
    for recipe in recipes:
        metadata = ensure_prepared(recipe)
        files = {name: recipe.build_folder / name for name in (GRAPH, TENSORS)}
        # The detector's pictures differ in size, so only the backbone's crops can share a batch.
        _write_model(repository / metadata["identity"], files, on_gpu, is_batched=recipe.shape is not None)
        yield f"{metadata['identity']} will run on {device} in {metadata['precision']}"


def _write_model(folder: Path, files: Mapping[str, Path], on_gpu: bool, is_batched: bool) -> None:
    """Replaces that one model. Others in the repository stay, for the cameras that use them."""
    config = CONFIG.format(kind="KIND_GPU" if on_gpu else "KIND_CPU") + (BATCHING if is_batched else "")
    version = folder / str(BUILD_VERSION)
    try:
        # A running server keeps the files that it has mapped, since these are unlinked and not overwritten.
        shutil.rmtree(folder, ignore_errors=True)
        made = [each for each in (version, *version.parents) if not each.exists()]
        version.mkdir(parents=True)
        for name, source in files.items():
            made.append(shutil.copyfile(source, version / name))
        made.append(folder / "config.pbtxt")
        made[-1].write_text(config)
        # The server runs as another user.
        for path in made:
            path.chmod(0o755 if path.is_dir() else 0o644)
    except OSError as error:
        raise UserError(f"Cannot write the model repository {folder.parent}: {error.strerror}") from None
