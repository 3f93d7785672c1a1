"""What `notify` must not forget: what is still to be sent, and how far it has come."""

import json
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, Literal, NamedTuple

from edge_summarizer.errors import UserError
from edge_summarizer.files import FILE_MODE

SCHEMA = """
PRAGMA journal_mode = WAL;
PRAGMA synchronous = FULL;
CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE IF NOT EXISTS waiting (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    address TEXT NOT NULL,
    is_held INTEGER NOT NULL,
    what TEXT NOT NULL,
    camera TEXT NOT NULL,
    time REAL NOT NULL,
    text TEXT NOT NULL,
    picture INTEGER,
    score REAL NOT NULL
);
CREATE INDEX IF NOT EXISTS waiting_by_address ON waiting (address, is_held);
"""


class Alert(NamedTuple):
    """Something to tell. `picture` is a row of the folder's index, and `time` is in Unix seconds."""

    what: Literal["subjects", "health", "digest"]
    camera: str
    time: float
    text: str
    picture: int | None = None
    score: float = 0.0


class State:
    """Any thread may use it. An alert leaves it only after its address has taken it."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "notify.sqlite"
        self._lock = threading.RLock()
        self._is_changing = False
        self._path.touch(FILE_MODE)
        self._database = sqlite3.connect(self._path, check_same_thread=False)
        with self.change():
            self._database.executescript(SCHEMA)

    @contextmanager
    def change(self) -> Iterator[None]:
        """All that is done inside is saved together, or not at all."""
        with self._lock:
            if self._is_changing:
                yield
                return
            self._is_changing = True
            try:
                with self._database:
                    yield
            except sqlite3.DatabaseError as error:
                raise UserError(
                    f"Cannot use {self._path}: {error}. Check for a full disk. If it is damaged, delete it."
                ) from None
            finally:
                self._is_changing = False

    def recall(self, key: str, default: Any = None) -> Any:
        rows = self._run("SELECT value FROM notes WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else default

    def note(self, key: str, value: Any) -> None:
        if self.recall(key) != value:
            self._run("REPLACE INTO notes VALUES (?, ?)", key, json.dumps(value))

    def add(self, address: str, alert: Alert, is_held: bool) -> None:
        """One that is held waits for `release`. A digest takes the place of one that was never sent."""
        with self.change():
            if alert.what == "digest":
                self._run("DELETE FROM waiting WHERE address = ? AND what = 'digest'", address)
            self._run("INSERT INTO waiting VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?)", address, is_held, *alert)

    def hold(self) -> None:
        self._run("UPDATE waiting SET is_held = 1")

    def release(self) -> None:
        self._run("UPDATE waiting SET is_held = 0 WHERE is_held")

    def due(self, address: str) -> dict[int, Alert]:
        """By id, oldest first."""
        query = f"SELECT id, {', '.join(Alert._fields)} FROM waiting WHERE address = ? AND NOT is_held"
        return {number: Alert(*rest) for number, *rest in self._run(f"{query} ORDER BY id", address)}

    def remove(self, ids: list[int]) -> None:
        self._run("DELETE FROM waiting WHERE id IN (SELECT value FROM json_each(?))", json.dumps(ids))

    def drop_all_but(self, addresses: list[str]) -> int:
        query = "DELETE FROM waiting WHERE address NOT IN (SELECT value FROM json_each(?)) RETURNING id"
        return len(self._run(query, json.dumps(addresses)))

    def counts(self) -> dict[str, int]:
        return dict(self._run("SELECT address, count(*) FROM waiting GROUP BY address"))

    def close(self) -> None:
        with self._lock:
            self._database.close()

    def _run(self, statement: str, *values: object) -> list[Any]:
        with self.change():
            return self._database.execute(statement, values).fetchall()
