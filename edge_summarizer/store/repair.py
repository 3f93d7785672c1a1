"""Examines a folder's index, and builds a new one in place of one that is damaged."""

import logging
import os
import sqlite3
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path
from typing import get_args

from edge_summarizer.files import FILE_MODE, sync_folder
from edge_summarizer.messages.protocol import Series
from edge_summarizer.store.damage import note_damage
from edge_summarizer.store.index import INDEX_NAME, connect_to_write
from edge_summarizer.store.records import (
    Origin,
    PictureRecord,
    copy_path,
    insert_record,
    is_sound_picture,
    is_sound_span,
    note_series,
    remove_drafts,
    remove_picture,
    series_folder,
    span_of_row,
    write_copy,
)
from edge_summarizer.store.salvage import Salvage, oldest_first, readable_rows
from edge_summarizer.store.schema import has_true_contents, migrate
from edge_summarizer.store.upgrade import upgrade_spans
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
    rows = (
        (check, row) for table, check in _CHECKS.items() for row in index.execute(f"SELECT * FROM {table}")
    )
    if sum(not check(row, folder) for check, row in rows):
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
    """Gives pictures their rows back, since SQLite drops the end of a damaged log without a word.

    What a killed writer left unfinished is deleted, as nothing would ever prune it.
    """
    count = 0
    with closing(Salvage(folder)) as salvage, index:
        unfinished = {path for row in index.execute("SELECT * FROM series") for path in _next_paths(row)}
        for (path,) in index.execute("SELECT path FROM keyframes"):
            salvage.is_new(path)
        for record, header, origin in oldest_first(salvage.unseen_pictures()):
            with suppress(OSError, sqlite3.IntegrityError):
                is_unfinished = record.path in unfinished and not copy_path(folder, record.path).exists()
                if is_unfinished or not (folder / record.path).exists():
                    remove_picture(folder, record.path)
                else:
                    insert_record(index, record, header, origin)
                    count += 1
    with suppress(OSError):
        remove_drafts(folder)
    if count:
        note_damage(folder, f"the index had lost {count} rows, which are back")


def _next_paths(series: sqlite3.Row) -> list[str]:
    place = series_folder(series["camera"], series["id"]).as_posix()
    return [f"{place}/{series['newest'] + 1:06d}.jpg", f"{place}/withheld-{series['withheld'] + 1:06d}.jpg"]


def rebuild(folder: Path) -> None:
    """The old index stays in place until the new one is whole, and is then kept under another name."""
    path, draft = folder / INDEX_NAME, folder / DRAFT_NAME
    try:
        draft.unlink(missing_ok=True)
        draft.touch(FILE_MODE)
        with closing(connect_to_write(draft)) as index:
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
    # No id is used again, since browsers cache pictures by it.
    used = [row[1] for row in readable_rows(folder, "sqlite_sequence") if isinstance(row[1], int)]
    index.execute("INSERT INTO sqlite_sequence VALUES ('keyframes', ?)", (max([0, *used]) % 2**40,))
    for series in readable_rows(folder, "series"):
        if _is_series(series, folder):
            note_series(index, series[1], series[0], *series[2:5])
    with closing(Salvage(folder)) as salvage:
        for record, header, origin in oldest_first(salvage.pictures()):
            if os.path.lexists(folder / record.path):
                with suppress(sqlite3.IntegrityError):
                    insert_record(index, record, header, origin)
                if not os.path.lexists(copy_path(folder, record.path)):
                    write_copy(folder, record, origin)
        # A header has a checksum, and a series' row has none.
        index.executemany("UPDATE series SET camera = ?2 WHERE id = ?1", salvage.cameras.items())
    for table in ("spans", "visits", "erasures", "gaps", "marks", "names"):
        _copy_table(index, folder, table)
    return int(index.execute("SELECT count(*) FROM keyframes").fetchone()[0])


def _copy_table(index: sqlite3.Connection, folder: Path, table: str) -> None:
    """Copies all that can be read, and then deletes what is damaged."""
    names = [name for (name,) in index.execute("SELECT name FROM pragma_table_info(?)", [table])]
    for row in readable_rows(folder, table):
        # An older format has fewer columns, and a bad schema may give them other names.
        columns = names[: len(row)]
        insert = (
            f"INSERT OR IGNORE INTO {table} ({', '.join(columns)}) VALUES ({', '.join('?' * len(columns))})"
        )
        index.execute(insert, row[: len(columns)])
    upgrade_spans(index)
    if check := _CHECKS.get(table):
        for row in index.execute(f"SELECT * FROM {table}"):
            if not check(row, folder):
                index.execute(f"DELETE FROM {table} WHERE {names[0]} = ? AND {names[1]} = ?", row[:2])


def _is_series(row: sqlite3.Row, folder: Path) -> bool:
    with suppress(ValueError):
        series, camera, origin, newest, withheld = row[:5]
        Series.model_validate({"id": series, "camera": camera, "newest": newest}, strict=True)
        if origin in get_args(Origin) and isinstance(withheld, int) and 0 <= withheld < 2**40 > newest:
            return True
    note_damage(folder, f"the row of series {row[0]!r}")
    return False


_CHECKS: dict[str, Callable[[sqlite3.Row, Path], object]] = {
    # Every start reads all these rows, so only one that fails the quick check is parsed, to note its damage.
    "keyframes": lambda row, folder: is_sound_picture(row) or PictureRecord.of_row(row, folder),
    "spans": lambda row, folder: is_sound_span(row) or span_of_row(row, folder),
    "visits": visit_of_row,
    "series": _is_series,
    "gaps": lambda row, _: all(isinstance(each, int) for each in row[1:]),
    "erasures": lambda row, _: all(isinstance(each, int | float | None) for each in row[1:]),
}


def schema_of(index: sqlite3.Connection) -> set[tuple[str, ...]]:
    rows = index.execute("SELECT type, name, tbl_name, sql FROM sqlite_master")
    return {tuple("".join(str(value).split()) for value in row) for row in rows}
