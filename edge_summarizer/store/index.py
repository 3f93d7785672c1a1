"""The SQLite index of a folder of keyframes: its tables, and how to open it for reading."""

import sqlite3
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from typing import Literal

from edge_summarizer.errors import ConfigError, UserError

INDEX_NAME = "index.sqlite"
FORMAT_VERSION = 1

Origin = Literal["run", "summarize", "subscribe"]
"""The command that wrote a series. Retention removes only what `run` wrote."""

SCHEMA = f"""
BEGIN;
CREATE TABLE series (
    id TEXT PRIMARY KEY,
    camera TEXT NOT NULL,
    origin TEXT NOT NULL,
    newest INTEGER NOT NULL DEFAULT 0,
    withheld INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE keyframes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    camera TEXT NOT NULL,
    series TEXT NOT NULL,
    sequence INTEGER,
    time REAL NOT NULL,
    clock_s REAL NOT NULL,
    size INTEGER NOT NULL,
    path TEXT NOT NULL,
    header TEXT NOT NULL,
    UNIQUE (series, sequence)
);
CREATE INDEX keyframes_by_time ON keyframes (camera, time, id, sequence);
CREATE TABLE spans (
    series TEXT NOT NULL,
    number INTEGER NOT NULL,
    state TEXT NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    clock_s REAL NOT NULL,
    PRIMARY KEY (series, number)
) WITHOUT ROWID;
CREATE INDEX spans_by_time ON spans (series, start);
CREATE TABLE gaps (
    series TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    PRIMARY KEY (series, first)
) WITHOUT ROWID;
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


def has_tables(index: sqlite3.Connection, folder: Path) -> bool:
    """False for an index that is still empty. One that we cannot use is an error."""
    try:
        version: int = index.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError as error:
        raise ConfigError(
            f"{folder / INDEX_NAME} is damaged ({error}). Move the folder away, or restore it."
        ) from None
    if version > FORMAT_VERSION:
        raise ConfigError(f"{folder} has format {version}, from a newer release. Upgrade edge-summarizer.")
    return version > 0


@contextmanager
def read_index(folder: Path) -> Iterator[sqlite3.Connection]:
    """For a moment's reading. It needs no write permission, changes no file and holds up no writer."""
    path = folder.absolute() / INDEX_NAME
    try:
        if not path.is_file():
            raise UserError(
                f"{folder} has no {INDEX_NAME}. Its camera has not run yet, "
                "or it is neither a state folder nor one written with --out."
            )
        with ExitStack() as stack:
            uri = f"{path.as_uri()}?{_read_options(path)}"
            index = stack.enter_context(closing(sqlite3.connect(uri, uri=True)))
            if not has_tables(index, folder):
                index = stack.enter_context(closing(sqlite3.connect(":memory:")))
                index.executescript(SCHEMA)
            index.row_factory = sqlite3.Row
            yield index
    except PermissionError:
        raise UserError(f"Cannot read {folder}: permission denied. Join the group that owns it.") from None
    except sqlite3.DatabaseError as error:
        raise UserError(f"Cannot read {path}: {error}. Check its permissions and its disk.") from None


def _read_options(path: Path) -> str:
    try:
        logged_bytes = Path(f"{path}-wal").stat().st_size
    except FileNotFoundError:
        logged_bytes = 0
    if not logged_bytes:
        # The main file is complete. Without this, SQLite would try to create its two side files.
        return "mode=ro&immutable=1"
    return "mode=ro&readonly_shm=1" if Path(f"{path}-shm").exists() else "mode=ro"
