"""Opens a folder's index for its writer: examined, migrated, and rebuilt if it is damaged."""

import sqlite3
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from edge_summarizer.files import FILE_MODE, is_lost
from edge_summarizer.store.damage import note_damage
from edge_summarizer.store.index import (
    INDEX_NAME,
    LOG_PAGES,
    SQLITE_FAILURES,
    connect_to_write,
    format_of,
    is_damage,
)
from edge_summarizer.store.records import picture_files
from edge_summarizer.store.repair import SIDE_FILES, adopt_strays, check_structure, has_sound_rows, rebuild
from edge_summarizer.store.schema import upgrade


def open_examined(folder: Path, wait_seconds: float) -> tuple[sqlite3.Connection, bool]:
    """The index, and whether it had to be rebuilt. The caller holds the folder's lock."""
    try:
        with ExitStack() as unless_sound:
            index = unless_sound.enter_context(closing(_connect(folder, wait_seconds)))
            if has_sound_rows(index, folder):
                adopt_strays(index, folder)
                unless_sound.pop_all()
                return index, False
    except SQLITE_FAILURES as error:
        if not is_damage(error):
            raise
        note_damage(folder, f"{INDEX_NAME} ({error})")
    is_rebuilt = False
    # If the disk has no room for a new index, one that only has bad rows is still of use.
    with suppress(OSError, sqlite3.OperationalError):
        rebuild(folder)
        is_rebuilt = True
    return _connect(folder, wait_seconds), is_rebuilt


def _connect(folder: Path, wait_seconds: float) -> sqlite3.Connection:
    path = folder / INDEX_NAME
    for lost in filter(is_lost, (Path(f"{path}{ending}") for ending in SIDE_FILES)):
        note_damage(folder, lost.name)
        lost.unlink()
    if is_lost(path):
        raise sqlite3.DatabaseError("the disk cannot read it")
    if not (path.exists() and path.stat().st_size) and any(picture_files(folder)):
        raise sqlite3.DatabaseError("it is gone or empty")
    with suppress(FileExistsError):
        path.touch(FILE_MODE, exist_ok=False)  # SQLite gives its side files the same mode.
    index = connect_to_write(path, wait_seconds)
    try:
        version = format_of(index, folder)
        check_structure(index, version)
        index.executescript(
            "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
            f"PRAGMA journal_size_limit = {LOG_PAGES * 4096}; BEGIN IMMEDIATE; COMMIT"
        )
        upgrade(index, folder, version)
    except BaseException:
        index.close()
        raise
    return index
