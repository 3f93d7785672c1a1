"""The workers of an existing Dask cluster, as an executor."""

import logging
import uuid
from collections.abc import Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from functools import partial
from importlib.metadata import PackageNotFoundError, version
from typing import Any

from distributed import Client, KilledWorker, get_worker

from edge_summarizer.apps.executors import Workers
from edge_summarizer.apps.worker import Progress
from edge_summarizer.errors import UserError

log = logging.getLogger(__name__)

CONNECT_SECONDS = 10
PACKAGE = "edge-summarizer"


@contextmanager
def dask_workers(address: str, on_progress: Progress) -> Iterator[Workers]:
    # Dask logs tracebacks for what is told here in one line.
    logging.getLogger("distributed").setLevel(logging.CRITICAL)
    try:
        client = Client(address, timeout=CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise UserError(
            f"No Dask scheduler answers at {address}. Its address is like tcp://192.0.2.7:8786"
        ) from None
    topic = f"{PACKAGE}-{uuid.uuid4().hex}"

    def size() -> int:
        return max(1, sum(client.nthreads().values()))

    # Closing the client cancels the tasks that are left.
    with client:
        try:
            client.subscribe_topic(topic, lambda event: on_progress(event[1]))
            client.subscribe_topic("all", _note_lost_worker)
            if not client.nthreads():
                log.info("Waiting for a worker to join %s", address)
                client.wait_for_workers(1)
            # The scheduler unpickles each task too.
            client.run_on_scheduler(version, PACKAGE)
            client.run(version, PACKAGE)
            log.info("Reading on the cluster at %s, %d at a time", address, size())
            yield Workers(client.get_executor(pure=False), size, partial(_send_progress, topic))
        except PackageNotFoundError:
            raise UserError(f"Install {PACKAGE} for the scheduler at {address} and for each worker") from None
        except KilledWorker:
            raise UserError(
                "Several workers died on the same files. Give each more memory, and run this again to resume"
            ) from None
        except (CancelledError, OSError):
            raise UserError(f"The scheduler at {address} was lost. Run this again to resume") from None


def _send_progress(topic: str, progress: tuple[int, float]) -> None:
    """Runs inside a task, and ends it if its run was interrupted. Dask would let it read to its end."""
    worker = get_worker()
    if worker.state.tasks[worker.get_current_task()].state == "cancelled":
        raise CancelledError
    worker.log_event(topic, progress)


def _note_lost_worker(event: tuple[float, Any]) -> None:
    """Without this line, a run whose last worker has died would only stand still."""
    details = event[1]
    if details.get("action") == "remove-worker" and details.get("processing-tasks"):
        log.warning("The worker at %s is gone, so its files wait for another", details["worker"])
