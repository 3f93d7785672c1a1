"""An SQLite file that carries on in memory while its disk is full, or after it was deleted or damaged."""

import logging
import sqlite3
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import Any

from edge_summarizer.files import FILE_MODE, identity, write_whole

log = logging.getLogger(__name__)

RETRY_SECONDS = 10.0
FAILURES = (OSError, sqlite3.DatabaseError)


def connect(path: Path) -> sqlite3.Connection:
    connection = sqlite3.connect(f"{path.absolute().as_uri()}?mode=rw", uri=True, check_same_thread=False)
    # What `forget` erases must not linger in free pages.
    connection.execute("PRAGMA secure_delete = ON")
    return connection


class Database:
    """Any thread may use it. `migrate` brings a connection's tables up to date, from nothing if need be."""

    def __init__(self, path: Path, migrate: Callable[[sqlite3.Connection], None]) -> None:
        self.is_in_memory = False
        self._path, self._migrate = path, migrate
        self._lock = threading.RLock()
        self._statements: list[tuple[str, Sequence[object]]] | None = None
        self._retry_seconds = 0.0
        self._connection = sqlite3.connect(":memory:", check_same_thread=False)
        try:
            path.touch(FILE_MODE)
            self._open_file()
        except FAILURES as error:
            self._move_to_memory(error)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        """All that is done inside is saved together, or not at all."""
        with self._lock:
            if self._statements is not None:
                yield
                return
            self._statements = []
            try:
                yield
                self._outlasting_the_file(lambda: self._connection.commit())
            finally:
                self._statements = None
                self._connection.rollback()

    def run(self, statement: str, *values: object) -> list[Any]:
        with self.transaction():
            rows = self._outlasting_the_file(lambda: self._connection.execute(statement, values).fetchall())
            if self._statements is not None and self._connection.in_transaction:
                self._statements.append((statement, values))
            return list(rows)

    def read_file(self, query: str) -> list[Any]:
        """Asks the file, also while the rest is done in memory. No rows if it cannot be read."""
        with suppress(*FAILURES), closing(connect(self._path)) as file:
            return file.execute(query).fetchall()
        return []

    def return_to_disk(self) -> None:
        """Writes the file anew if it is missing or behind. Call it often, and outside a transaction."""
        with self._lock:
            if not self.is_in_memory and identity(self._path) != self._identity:
                self._move_to_memory("it was deleted or replaced")
            if not self.is_in_memory or time.monotonic() < self._retry_seconds:
                return
            memory = self._connection
            try:
                write_whole(self._path, memory.serialize())
                for ending in ("-journal", "-wal", "-shm"):
                    Path(f"{self._path}{ending}").unlink(missing_ok=True)
                self._open_file()
            except FAILURES:
                self._connection, self._retry_seconds = memory, time.monotonic() + RETRY_SECONDS
                return
            memory.close()
            self.is_in_memory = False
            log.info("%s is being written again", self._path)

    def close(self) -> None:
        with self._lock:
            self._retry_seconds = 0.0
            self.return_to_disk()
            self._connection.close()

    def _open_file(self) -> None:
        self._connection, self._identity = connect(self._path), identity(self._path)
        # Unlike a write-ahead log, this journal lets the file be read on a full disk.
        self._connection.execute("PRAGMA journal_mode = DELETE")
        self._migrate(self._connection)

    def _outlasting_the_file(self, action: Callable[[], Any]) -> Any:
        try:
            return action()
        except sqlite3.DatabaseError as error:
            if self.is_in_memory:
                raise
            self._move_to_memory(error)
        for statement, values in self._statements or ():
            self._connection.execute(statement, values).fetchall()
        return action()

    def _move_to_memory(self, cause: object) -> None:
        log.error("Cannot use %s: %s. Alerts go on, from memory. Check the disk", self._path, cause)
        memory = sqlite3.connect(":memory:", check_same_thread=False)
        try:
            with closing(self._connection) as file:
                file.rollback()
                file.backup(memory)
            if memory.execute("PRAGMA quick_check").fetchone() != ("ok",):
                raise sqlite3.DatabaseError
        except sqlite3.DatabaseError:
            memory.close()
            memory = sqlite3.connect(":memory:", check_same_thread=False)
        self._migrate(memory)
        self._connection, self.is_in_memory = memory, True
