"""Examines a folder's index, and builds a new one in place of one that is damaged."""

import logging
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import get_args

from edge_summarizer.files import FILE_MODE, sync_folder
from edge_summarizer.messages.protocol import Series
from edge_summarizer.store.damage import note_damage
from edge_summarizer.store.index import INDEX_NAME, Origin, has_true_contents, migrate
from edge_summarizer.store.records import (
    RECORD_COLUMNS,
    SPAN_COLUMNS,
    Record,
    copied_pictures,
    insert_record,
    note_series,
    read_copy,
    remove_picture,
    span_of_row,
)
from edge_summarizer.store.salvage import find_pictures, readable_rows
from edge_summarizer.store.visits import visit_of_row

log = logging.getLogger(__name__)

DAMAGED_NAME = "damaged-index.sqlite"
DRAFT_NAME = ".index.partial"
SIDE_FILES = ("-wal", "-shm", "-journal")


def check_pages(index: sqlite3.Connection) -> None:
    (verdict,) = index.execute("PRAGMA integrity_check(1)").fetchone()
    if verdict != "ok":
        raise sqlite3.DatabaseError(" ".join(verdict.split()))


def check_structure(index: sqlite3.Connection, version: int) -> None:
    """Raises sqlite3.DatabaseError unless its pages are in order and its tables are that format's."""
    check_pages(index)
    with closing(sqlite3.connect(":memory:")) as model:
        migrate(model, 0, version)
        expected, found = schema_of(model), schema_of(index)
    if not expected <= found or (found and not version):
        raise sqlite3.DatabaseError(f"its tables are not those of format {version}")


def has_sound_rows(index: sqlite3.Connection, folder: Path) -> bool:
    """Notes each damaged one."""
    checks: list[tuple[str, Callable[[sqlite3.Row, Path], object]]] = [
        (f"SELECT {RECORD_COLUMNS} FROM keyframes", Record.of_row),
        (f"SELECT {SPAN_COLUMNS} FROM spans", span_of_row),
        ("SELECT * FROM visits", visit_of_row),
        ("SELECT * FROM series", _is_series),
    ]
    if sum(not check(row, folder) for query, check in checks for row in index.execute(query)):
        return False
    at_odds = index.execute(
        "SELECT 1 FROM keyframes LEFT JOIN series ON series.id = keyframes.series"
        " WHERE series.camera IS NOT keyframes.camera OR sequence > newest"
    ).fetchone()
    if at_odds or not has_true_contents(index):
        note_damage(folder, "the index's tables disagree")
        return False
    return True


def adopt_strays(index: sqlite3.Connection, folder: Path) -> None:
    """Gives pictures their rows back. SQLite drops the end of a damaged log without a word."""
    indexed = {path for (path,) in index.execute("SELECT path FROM keyframes")}
    strays = copied_pictures(folder) - indexed
    # Nothing would ever prune a copy that has neither row nor picture.
    for path in strays:
        with suppress(OSError):
            if not (folder / path).exists():
                remove_picture(folder, path)
    copies = [copy for path in strays if (copy := read_copy(folder, path))]
    with index:
        for copy in sorted(copies, key=lambda each: (each.record.clock_s, each.record.path)):
            with suppress(sqlite3.IntegrityError, ValueError):
                insert_record(index, copy.record, copy.record.parsed_header(), copy.origin)
    if copies:
        note_damage(folder, f"the index had lost {len(copies)} rows, which are back")


def rebuild(folder: Path) -> None:
    """The old index stays in place until the new one is whole, and is then kept under another name."""
    path, draft = folder / INDEX_NAME, folder / DRAFT_NAME
    try:
        draft.unlink(missing_ok=True)
        draft.touch(FILE_MODE)
        with closing(sqlite3.connect(draft)) as index:
            index.executescript("PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF")
            migrate(index, 0)
            index.execute("PRAGMA synchronous = FULL")
            with index:
                count = _fill(index, folder)
        for ending in (*SIDE_FILES, ""):
            (folder / f"{DAMAGED_NAME}{ending}").unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                Path(f"{path}{ending}").replace(folder / f"{DAMAGED_NAME}{ending}")
        draft.replace(path)
        sync_folder(folder)
    finally:
        draft.unlink(missing_ok=True)
    log.warning("Rebuilt %s with %d pictures. What was there is now %s.", path, count, DAMAGED_NAME)


def _fill(index: sqlite3.Connection, folder: Path) -> int:
    found = find_pictures(folder)
    cameras = {each.header.series: each.header.camera for each in found}
    for row in readable_rows(folder, "series"):
        if _is_series(row, folder):
            note_series(index, cameras.get(row[0], row[1]), row[0], *row[2:5])
    # No id is used again, since browsers cache pictures by it.
    used = [row[1] for row in readable_rows(folder, "sqlite_sequence") if isinstance(row[1], int)]
    index.execute("INSERT INTO sqlite_sequence VALUES ('keyframes', ?)", (max([0, *used]) % 2**40,))
    for record, header, origin in found:
        with suppress(sqlite3.IntegrityError):
            insert_record(index, record, header, origin)
    checks: dict[str, Callable[[sqlite3.Row, Path], object]] = {
        "spans": span_of_row,
        "visits": visit_of_row,
        "gaps": lambda row, _: all(isinstance(each, int) for each in row[1:]),
        "marks": lambda row, _: True,
        "names": lambda row, _: True,
    }
    for table, check in checks.items():
        for row in readable_rows(folder, table):
            # A bad schema may give the columns other names.
            with suppress(sqlite3.IntegrityError, LookupError):
                if check(row, folder):
                    names = [
                        name for (name,) in index.execute("SELECT name FROM pragma_table_info(?)", [table])
                    ]
                    names = names[: len(row)]
                    places = ", ".join("?" * len(names))
                    insert = f"INSERT INTO {table} ({', '.join(names)}) VALUES ({places})"
                    index.execute(insert, row[: len(names)])
    return int(index.execute("SELECT count(*) FROM keyframes").fetchone()[0])


def _is_series(row: sqlite3.Row, folder: Path) -> bool:
    with suppress(ValueError):
        series, camera, origin, newest, withheld = row[:5]
        Series.model_validate({"id": series, "camera": camera, "newest": newest}, strict=True)
        if origin in get_args(Origin) and isinstance(withheld, int) and 0 <= withheld < 2**40 > newest:
            return True
    note_damage(folder, f"the row of series {row[0]!r}")
    return False


def schema_of(index: sqlite3.Connection) -> set[tuple[str, ...]]:
    rows = index.execute("SELECT type, name, tbl_name, sql FROM sqlite_master")
    return {tuple("".join(str(value).split()) for value in row) for row in rows}
