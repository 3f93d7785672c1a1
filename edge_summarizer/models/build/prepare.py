"""The child process that fills the cache. It is given a recipe, and prints what a user must fix."""

import contextlib
import logging
import os
import shutil
import sys
import threading
from pathlib import Path

from filelock import FileLock, Timeout

from edge_summarizer.errors import UserError
from edge_summarizer.models.build.graphs import (
    free_batch_size,
    load_graph,
    make_half,
    save_graph,
    save_optimized,
)
from edge_summarizer.models.cache import GRAPH, Metadata, new_entry, read_entry
from edge_summarizer.models.recipe import Recipe

log = logging.getLogger("edge_summarizer.models.build.prepare")


def prepare(recipe: Recipe) -> None:
    recipe.folder.mkdir(parents=True, exist_ok=True)
    lock = FileLock(recipe.folder / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        log.info("Waiting for another process that is preparing %s", recipe.network)
        lock.acquire()
    try:
        if read_entry(recipe.build_folder) is None:
            exported = read_entry(recipe.export_folder) or _export(recipe)
            with new_entry(recipe.build_folder) as (draft, metadata):
                metadata.update(exported | _build(recipe, draft))
            for outdated in recipe.outdated_builds():
                shutil.rmtree(outdated)
    finally:
        lock.release()


def _export(recipe: Recipe) -> Metadata:
    from edge_summarizer.models.build.export import export  # torch takes seconds to import

    with new_entry(recipe.export_folder) as (draft, metadata):
        metadata.update(export(recipe, draft))
    return metadata


def _build(recipe: Recipe, draft: Path) -> Metadata:
    from edge_summarizer.models.build import embedding, int8  # only these need the drawn scene

    model = load_graph(recipe.export_folder, recipe.shape)
    if recipe.shape:
        embedding.add_pooling(model, recipe.shape)
        if recipe.target.startswith("triton"):
            free_batch_size(model)
    if not recipe.target.startswith("cpu"):
        is_half = recipe.target != "triton-fp32"
        if is_half:
            make_half(model)
        save_graph(model, draft / GRAPH)
        return {"precision": "fp16" if is_half else "fp32"}
    save_optimized(model, draft)
    if recipe.target == "cpu-float":
        return {"precision": "fp32"}
    log.info("Measuring whether int8 is faithful and faster with these weights on this CPU")
    return int8.try_int8(model, draft, int8.ENCODER_TRIAL if recipe.shape else int8.DETECTOR_TRIAL)


def _exit_with_parent() -> None:
    """The parent holds our standard input open for as long as it wants the result."""
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def main() -> None:
    threading.Thread(target=_exit_with_parent, daemon=True).start()
    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("edge_summarizer").setLevel(logging.INFO)
    logging.getLogger("edge_summarizer.models.cache").setLevel(logging.ERROR)  # the parent has warned
    logging.getLogger("huggingface_hub").setLevel(logging.ERROR)
    os.umask(0o022)  # daemons of other users read this cache
    recipe = Recipe.model_validate_json(sys.argv[1])
    try:
        with contextlib.redirect_stdout(sys.stderr):
            prepare(recipe)
    except UserError as error:
        print(error)
        sys.exit(error.exit_code)
    except OSError as error:
        print(
            f"Cannot prepare {recipe.network} in {recipe.folder}: {error.strerror or error}. Run "
            "`edge-summarizer prepare` on this host as a user who may write there, or set model.cache_dir"
        )
        sys.exit(1)


if __name__ == "__main__":
    main()
