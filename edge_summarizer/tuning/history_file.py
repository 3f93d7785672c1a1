"""The history's SQLite file: its tables, their migrations, and the checksum of each row."""

import sqlite3
import zlib
from collections.abc import Sequence
from contextlib import closing
from numbers import Real
from pathlib import Path

import numpy as np

from edge_summarizer.files import FILE_MODE
from edge_summarizer.select.routine import PastVisit
from edge_summarizer.select.rows import quality_of, with_path
from edge_summarizer.select.sightings import CLARITY, COLUMNS, LOOK, QUALITY
from edge_summarizer.store.index import IMPOSSIBLE_FORMAT
from edge_summarizer.tuning.folder import FORMAT, LearningFolder, NewerFormat

SCHEMA = """
BEGIN;
DROP TABLE IF EXISTS views;
DROP TABLE IF EXISTS memories;
CREATE TABLE views (
    id INTEGER PRIMARY KEY AUTOINCREMENT, clock REAL NOT NULL, outlines BLOB NOT NULL, checksum INTEGER
);
CREATE TABLE memories (
    id INTEGER PRIMARY KEY, view INTEGER NOT NULL, pool TEXT NOT NULL, priority REAL NOT NULL,
    clock REAL NOT NULL, first REAL, last REAL, event INTEGER NOT NULL, minutes INTEGER NOT NULL,
    is_new INTEGER NOT NULL, rows BLOB NOT NULL, checksum INTEGER
);
CREATE INDEX memories_by_priority ON memories (view, pool, priority, is_new, clock);
PRAGMA user_version = 2;
COMMIT;
"""
# `stored_s` is the state folder's running clock, and `saved` a Unix time. Neither is under the checksum.
# `hours` lists those that were watched, counted from 1970 in UTC.
ADD_DATES = """
BEGIN IMMEDIATE;
ALTER TABLE views ADD COLUMN saved REAL;
ALTER TABLE views ADD COLUMN stored_s REAL;
ALTER TABLE memories ADD COLUMN stored_s REAL;
CREATE INDEX memories_by_age ON memories (stored_s);
CREATE TABLE hours (view INTEGER NOT NULL, hour INTEGER NOT NULL, clock REAL NOT NULL, UNIQUE (view, hour));
DELETE FROM memories WHERE pool = 'clutter';
UPDATE memories SET is_new = 1;
"""


def connect(path: Path) -> sqlite3.Connection:
    # SQLite gives its side files the same mode.
    if not path.exists():
        path.touch(FILE_MODE)
    db = sqlite3.connect(path, isolation_level=None, timeout=1)
    db.row_factory, db.text_factory = sqlite3.Row, lambda text: text.decode(errors="replace")
    try:
        # The daemon must not wait for the disk or the trainer. At worst a power cut costs the history.
        db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA secure_delete = ON")
        version = db.execute("PRAGMA user_version").fetchone()[0]
        if not 0 <= version < IMPOSSIBLE_FORMAT:
            raise sqlite3.DatabaseError(f"there is no format {version}")
        if version > FORMAT:
            raise NewerFormat(path)
        if version < 2:
            _migrate_to_2(db, LearningFolder(path.parents[1]))
        if version < 3:
            _migrate_to_3(db)
    except BaseException:
        db.close()
        raise
    return db


def _migrate_to_2(db: sqlite3.Connection, folder: LearningFolder) -> None:
    """The training windows of format 1 fit no policy, and hold looks with no time to `forget` them by."""
    for file in folder.windows_files():
        file.unlink()
    db.executescript(SCHEMA)


def _migrate_to_3(db: sqlite3.Connection) -> None:
    """Place, motion and kind keep their meaning. Looks came from another embedding, and are cleared.

    Every visit counts as new again, so that the camera is tuned when it is next idle.
    """
    with db:
        db.executescript(ADD_DATES)
        for row in filter(is_sound_visit, db.execute("SELECT * FROM memories").fetchall()):
            rows = np.pad(unpack(row["rows"], (-1, LOOK.stop)), ((0, 0), (0, COLUMNS - LOOK.stop)))
            rows[:, LOOK], rows[:, CLARITY] = 0, rows[:, QUALITY] > 0
            rows[:, QUALITY] = quality_of(rows)
            data = pack(with_path(rows))
            update = "UPDATE memories SET rows = ?, checksum = ? WHERE id = ?"
            db.execute(update, [data, row_checksum(row[1:9], data), row["id"]])
        db.execute("PRAGMA user_version = 3")


def is_sound_view(row: sqlite3.Row) -> bool:
    """Its outlines are not checked: with some of them wrong, it is still recognised."""
    return len(row) >= 4 and isinstance(row[2], bytes) and row[3] == row_checksum([row[1], len(row[2])])


def is_sound_visit(row: sqlite3.Row) -> bool:
    is_whole = len(row) >= 12 and row[9] in (0, 1) and isinstance(row[10], bytes)
    return is_whole and row[11] == row_checksum(row[1:9], row[10])


def row_checksum(facts: Sequence[object], data: bytes = b"") -> int:
    """SQLite may give a number back as another type."""
    plain = [float(each) if isinstance(each, Real) else each for each in facts]
    return zlib.crc32(data, zlib.crc32(repr(plain).encode()))


def read_visits(path: Path, view: int) -> tuple[list[PastVisit], float]:
    """Oldest first, and the seconds of watching that they span. A row that has rotted is left out."""
    with closing(connect(path)) as db:
        rows = db.execute("SELECT * FROM memories WHERE view = ? ORDER BY clock", [view])
        found = [row for row in rows if is_sound_visit(row) and row["rows"]]
    visits = [visit for row in found if (visit := visit_of(row))]
    return visits, found[-1]["clock"] - found[0]["clock"] if found else 0.0


def visit_of(row: sqlite3.Row) -> PastVisit | None:
    """Of a sound row. None if its numbers are of no use."""
    rows = unpack(row["rows"], (-1, COLUMNS))
    is_usable = len(rows) and np.isfinite(rows).all() and rows[0, QUALITY] > 0
    return PastVisit(rows, row["minutes"], row["event"], row["first"]) if is_usable else None


def pack(values: np.ndarray) -> bytes:
    return values.clip(-60_000, 60_000).astype("<f2").tobytes()


def unpack(data: bytes, shape: tuple[int, ...]) -> np.ndarray:
    return np.frombuffer(data, "<f2").reshape(shape).astype(np.float32)
