"""The task that a worker runs for `summarize`, in a process on this host or on a cluster."""

import logging
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from itertools import accumulate
from logging.handlers import QueueHandler
from queue import SimpleQueue
from typing import NamedTuple

from edge_summarizer import __version__
from edge_summarizer.apps.batches import Batch, until_handover
from edge_summarizer.apps.progress import play_in_little_memory
from edge_summarizer.apps.watching import Report, Watch
from edge_summarizer.config.schema import Config, ModelConfig
from edge_summarizer.errors import UserError
from edge_summarizer.memory import release_memory
from edge_summarizer.models.loading import Models, load_models
from edge_summarizer.select.policy import Policy
from edge_summarizer.video.failures import VideoError

log = logging.getLogger(__name__)

PROGRESS_EVERY_SAMPLES = 100

Progress = Callable[[tuple[int, float]], object]
"""Takes the number of a batch's first file, and how many seconds of that batch have been watched."""

# A worker keeps its models from one task to the next. A cluster's worker runs tasks on several threads.
_loaded = threading.local()


class WorkerSetup(NamedTuple):
    config: Config
    policy: Policy | None
    cores: int
    version: str = __version__


class BatchResult(NamedTuple):
    reports: list[Report]
    log_lines: list[tuple[int, str]]
    """What the worker logged, each line with its level."""


def watch_batch(setup: WorkerSetup, batch: Batch, progress: Progress) -> BatchResult:
    """It writes nothing, so a cluster may run it again when a worker dies."""
    worker = f"The worker on {socket.gethostname()}"
    _check(setup, batch, worker)
    try:
        with _logged(logging.WARNING) as warnings:
            models = _models(setup.config.model)
        with _logged(logging.INFO) as lines:
            reports = _watch(Watch(setup.config, models, setup.policy), setup, batch, progress)
    except (UserError, OSError) as error:
        raise UserError(f"{worker} failed: {error}") from None
    release_memory()
    return BatchResult(reports, [(level, f"{worker} warns: {line}") for level, line in warnings] + lines)


def _models(config: ModelConfig) -> Models:
    """A missing detector is tried again, so that each run is warned of it."""
    models: Models | None = getattr(_loaded, "models", None)
    if not (models and models.detector and _loaded.config == config):
        _loaded.models = None
        if models and models.server:
            models.server.close()
        models = load_models(config)
        _loaded.models, _loaded.config = models, config
    return models


@contextmanager
def _logged(level: int) -> Iterator[list[tuple[int, str]]]:
    """Once the block has ended, the list holds what was logged in it."""
    records, lines = SimpleQueue[logging.LogRecord](), list[tuple[int, str]]()
    logger, handler = logging.getLogger("edge_summarizer"), QueueHandler(records)
    logger.setLevel(logging.INFO)
    handler.setLevel(level)
    logger.addHandler(handler)
    try:
        yield lines
    finally:
        logger.removeHandler(handler)
    logged = (records.get() for _ in range(records.qsize()))
    lines += [(each.levelno, each.getMessage()) for each in logged]


def _check(setup: WorkerSetup, batch: Batch, worker: str) -> None:
    if setup.version != __version__:
        raise UserError(f"{worker} has edge-summarizer {__version__}. Install {setup.version} there")
    for video in (each.file for each in batch.recordings):
        try:
            video.path.open("rb").close()
        except OSError as error:
            raise UserError(
                f"{worker} cannot read {video.path}: {error.strerror}. "
                "Every worker needs the files under the same path"
            ) from None


def _watch(watch: Watch, setup: WorkerSetup, batch: Batch, progress: Progress) -> list[Report]:
    reports: list[Report] = []
    starts = list(accumulate((each.file.seconds for each in batch.recordings), initial=0.0))
    try:
        with closing(play_in_little_memory(batch.recordings, setup.config.camera, setup.cores)) as samples:
            for report in until_handover(watch.reports(samples, batch.recordings, batch.first_file), batch):
                reports.append(report)
                if len(reports) % PROGRESS_EVERY_SAMPLES == 0:
                    file, media_time = report.place
                    seconds = min(starts[file - batch.first_file] + media_time, batch.seconds)
                    progress((batch.first_file, seconds))
    except VideoError as error:
        log.warning("%s", error)
    return reports + watch.end_scene()
