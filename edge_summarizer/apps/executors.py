"""Runs batches of files in parallel, on any `concurrent.futures` executor."""

import logging
import multiprocessing
import os
import signal
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, ProcessPoolExecutor
from contextlib import AbstractContextManager, contextmanager, suppress
from itertools import islice
from typing import NamedTuple

from edge_summarizer.apps.batches import Batch, joined
from edge_summarizer.apps.progress import progress_bar
from edge_summarizer.apps.watching import Report
from edge_summarizer.apps.worker import BatchResult, Progress, WorkerSetup, watch_batch
from edge_summarizer.errors import UserError

log = logging.getLogger(__name__)

# Each worker may be this many batches ahead of what is stored, since their pictures wait in memory.
BATCHES_AHEAD = 2


class Workers(NamedTuple):
    executor: Executor
    size: Callable[[], int]
    """How many tasks run at once. A cluster may grow during a run."""
    progress: Progress
    """A task calls this to move the progress bar, from whichever process or host it runs on."""


StartWorkers = Callable[[Progress], AbstractContextManager[Workers]]


def watch_in_parallel(
    start: StartWorkers, setup: WorkerSetup, batches: Sequence[Batch]
) -> Generator[Report, None, None]:
    """The reports of all batches, in the order of the files."""
    watched: dict[int, float] = {}
    lock, said = threading.Lock(), set[str]()

    def show(progress: tuple[int, float]) -> None:
        first_file, seconds = progress
        with lock:
            watched[first_file] = max(seconds, watched.get(first_file, 0))
            bar.update(min(sum(watched.values()), bar.total or 0) - bar.n)

    def results(workers: Workers) -> Iterator[list[Report]]:
        waiting, begun = iter(batches), deque[Future[BatchResult]]()
        for number, batch in enumerate(batches, 1):
            for each in islice(waiting, max(0, BATCHES_AHEAD * workers.size() - len(begun))):
                begun.append(workers.executor.submit(watch_batch, setup, each, workers.progress))
            reports, log_lines = begun.popleft().result()
            # The file at a cut is opened by two workers.
            for level, line in log_lines:
                if line not in said:
                    said.add(line)
                    log.log(level, "%s", line)
            show((batch.first_file, batch.seconds))
            yield reports
            # There is no bar without a terminal, as in a scheduled job.
            if bar.disable:
                log.info("%d of %d batches are done", number, len(batches))

    with progress_bar(sum(each.seconds for each in batches)) as bar, start(show) as workers:
        yield from joined(results(workers))


@contextmanager
def local_processes(count: int, on_progress: Progress) -> Iterator[Workers]:
    log.info("Reading on %d processes", count)
    # A forked child would inherit the threads of FFmpeg and ONNX Runtime in whatever state they are.
    context = multiprocessing.get_context("spawn")
    others, (receiver, sender) = set(context.active_children()), context.Pipe(duplex=False)

    def listen() -> None:
        with receiver, suppress(EOFError):
            while progress := receiver.recv():
                on_progress(progress)

    listener = threading.Thread(target=listen, name="progress", daemon=True)
    listener.start()
    with sender, ProcessPoolExecutor(count, context, _start_process) as pool:
        try:
            yield Workers(pool, lambda: count, sender.send)
        except BrokenExecutor:
            raise UserError(
                "A process that read the files was killed. "
                "Run this again to resume, on fewer cores if memory is short"
            ) from None
        finally:
            # The pool would wait for the batches that have begun.
            for process in set(context.active_children()) - others:
                process.kill()
            sender.send(None)
            listener.join()


def _start_process() -> None:
    """A worker process leaves Ctrl-C and the log to its parent, and ends when the parent does."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    logging.getLogger().addHandler(logging.NullHandler())

    def end_with_parent() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    threading.Thread(target=end_with_parent, daemon=True).start()
