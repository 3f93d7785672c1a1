"""Has shares watched by several processes at once, and gives their reports in the order of the files."""

import logging
import os
import pickle
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import accumulate
from pathlib import Path
from queue import SimpleQueue
from tempfile import TemporaryFile
from typing import IO

from edge_summarizer.apps.shares import Share, joined
from edge_summarizer.apps.watching import Report
from edge_summarizer.apps.worker import Item, Setup
from edge_summarizer.errors import UserError

# So many shares for each process may be begun before the first of them is stored.
SHARES_AHEAD = 3


class Spool:
    """A queue from one thread to another. It lies in a nameless file, since reports hold pictures."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file, self._sizes = file, SimpleQueue[int]()

    def fill(self, items: Iterable[Item]) -> None:
        try:
            for item in items:
                size = self._file.write(pickle.dumps(item))
                self._file.flush()
                self._sizes.put(size)
        finally:
            self._sizes.put(0)

    def __iter__(self) -> Iterator[Item]:
        offset = 0
        while size := self._sizes.get():
            yield pickle.loads(os.pread(self._file.fileno(), size, offset))
            offset += size
        self._file.close()


class Crew:
    """Its processes live for one call of `reports`. What is not yet due waits in `folder`."""

    def __init__(self, setup: Setup, size: int, folder: Path, advance: Callable[[float], object]) -> None:
        """`advance` is told of the seconds of video that were watched."""
        self._setup, self._size, self._folder, self._advance = setup, size, folder, advance
        self._idle = SimpleQueue[subprocess.Popen[bytes]]()
        self._lock = threading.Lock()
        self._said: set[str] = set()

    def reports(self, shares: Sequence[Share]) -> Generator[Report, None, None]:
        with ExitStack() as files, ExitStack() as stack:
            processes = [stack.enter_context(self._start()) for _ in range(self._size)]
            pool = ThreadPoolExecutor(self._size, "crew")
            stack.callback(pool.shutdown, cancel_futures=True)
            for process in processes:
                stack.callback(process.kill)
                self._idle.put(process)
            yield from joined(self._in_order(shares, pool, files))

    def _start(self) -> "subprocess.Popen[bytes]":
        # In a group of its own, so that Ctrl-C is only ours to handle.
        command = [sys.executable, "-P", "-m", "edge_summarizer.apps.worker"]
        return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, process_group=0)

    def _in_order(
        self, shares: Sequence[Share], pool: ThreadPoolExecutor, files: ExitStack
    ) -> Iterator[Iterator[Report]]:
        begun: deque[tuple[Spool, Future[None]]] = deque()
        for share in shares:
            spool = Spool(files.enter_context(TemporaryFile(dir=self._folder)))  # noqa: SIM115
            begun.append((spool, pool.submit(self._watch, share, spool)))
            if len(begun) == SHARES_AHEAD * self._size:
                yield self._replay(*begun.popleft())
        while begun:
            yield self._replay(*begun.popleft())

    def _watch(self, share: Share, spool: Spool) -> None:
        process = self._idle.get()
        try:
            spool.fill(self._with_progress(self._ask(process, share), share))
        except BaseException:
            # It is in the middle of this share, and must not be taken to answer the next.
            process.kill()
            process.wait()
            raise
        finally:
            self._idle.put(process)

    def _ask(self, process: "subprocess.Popen[bytes]", share: Share) -> Iterator[Item]:
        assert process.stdin and process.stdout
        try:
            process.stdin.write(pickle.dumps((self._setup, share)))
            process.stdin.flush()
            while (item := pickle.load(process.stdout)) is not None:
                yield item
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            with suppress(BrokenPipeError):
                process.stdin.close()
            raise UserError(
                f"The process that read from {share.recordings[0].file.path} on ended with status "
                f"{process.wait()}. Run this again to resume, on fewer cores if memory is short"
            ) from None

    def _with_progress(self, items: Iterator[Item], share: Share) -> Iterator[Item]:
        own = share.recordings[: share.next_file - share.first_file]
        *starts, total = accumulate((each.file.seconds for each in own), initial=0.0)
        done = 0.0
        for item in items:
            if isinstance(item, list) and item and item[-1].place.file < share.next_file:
                file, media_time = item[-1].place
                before, done = done, min(max(done, starts[file - share.first_file] + media_time), total)
                with self._lock:
                    self._advance(done - before)
            yield item
        with self._lock:
            self._advance(total - done)

    def _replay(self, spool: Spool, watching: Future[None]) -> Iterator[Report]:
        for item in spool:
            if isinstance(item, list):
                yield from item
            # The file at a cut is opened by two processes.
            elif item.msg not in self._said:
                self._said.add(item.msg)
                logging.getLogger(item.name).handle(item)
        watching.result()
