"""Writes a folder of keyframes: JPEG files and their index."""

import errno
import logging
import math
import os
import sqlite3
import time
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.files import FolderInUse, identity, locked, write_whole
from edge_summarizer.messages.message import Gap, Header, Span, Visit
from edge_summarizer.store.index import (
    DAEMONS_WAIT_SECONDS,
    INDEX_NAME,
    LONGEST_WAIT_SECONDS,
    SQLITE_FAILURES,
    close_writer,
    format_of,
    is_damage,
    read_index,
)
from edge_summarizer.store.opening import open_examined
from edge_summarizer.store.records import (
    RECORD_COLUMNS,
    Origin,
    PictureRecord,
    header_text,
    insert_record,
    note_series,
    picture_path,
    span_checksum,
    withheld_path,
    write_copy,
)
from edge_summarizer.store.visits import add_visits

__all__ = ["ROW_BYTES", "Store", "StoreError", "picture_path"]

log = logging.getLogger(__name__)

# What the index adds to a picture, rounded up.
ROW_BYTES = 1024
# SQLite opens no path above 512 bytes.
LONGEST_PATH_BYTES = 470
# A folder that cannot be made for one of these reasons is a mistake, and not a failing disk.
MISPLACED = (errno.EACCES, errno.EPERM, errno.EEXIST, errno.ENOTDIR, errno.ENOENT, errno.ENAMETOOLONG)


class StoreError(UserError):
    """The disk is full, read-only or failing."""


class IndexDamaged(StoreError):
    """The next use of the store rebuilds the index."""


class Store:
    """The only writer of its folder, apart from `forget`. Use it from one thread at a time.

    `stored_bytes` is the size of what its own command wrote, once it has been used.
    """

    def __init__(self, folder: Path, origin: Origin) -> None:
        self.folder, self.stored_bytes, self.rebuilds = folder, 0, 0
        self._origin = origin
        self.own_series = f"SELECT id FROM series WHERE origin = '{origin}'"
        self._index: sqlite3.Connection | None = None
        self._lock = ExitStack()
        self._lock_file: tuple[int, int] | None = None
        self._index_files: list[tuple[int, int] | None] = []
        self._data_version = 0
        self._retry_open_seconds = -math.inf
        if len(os.fsencode(os.path.realpath(folder))) > LONGEST_PATH_BYTES:
            raise ConfigError(
                f"The path of {folder} is longer than {LONGEST_PATH_BYTES} bytes. Choose another."
            )
        try:
            self.hold()
        except OSError as error:
            is_misplaced = error.errno in MISPLACED and not os.path.isdir(folder)  # noqa: PTH112  (Path raises)
            if origin != "run" or is_misplaced:
                message = f"Cannot write to {folder}: {error.strerror}. Choose another folder."
                raise StoreError(message) from None

    def hold(self) -> None:
        """Takes the folder's lock, unless the one that we have is still in the folder."""
        if self._lock_file is None or identity(self.folder / "lock") != self._lock_file:
            self._lock.close()
            self._lock_file = None
            self._lock.enter_context(locked(self.folder))
            self._lock_file = identity(self.folder / "lock")

    def add(self, header: Header, jpeg: bytes, clock_s: float = 0.0) -> None:
        """Keep a keyframe or, if `header` has no number, a withheld picture.

        The file is on disk before the row that names it, so a crash leaves no row without its picture.
        """
        try:
            self._add(header, jpeg, clock_s)
        except IndexDamaged:
            self._add(header, jpeg, clock_s)

    def _add(self, header: Header, jpeg: bytes, clock_s: float) -> None:
        with self.transaction() as index:
            query = "SELECT coalesce(max(withheld), 0) + 1 FROM series WHERE id = ?"
            (count,) = index.execute(query, (header.series,)).fetchone()
            path = picture_path(header) if header.sequence else withheld_path(header, count)
            record = PictureRecord(
                path=path.as_posix(),
                size=len(jpeg),
                clock_s=clock_s,
                picture_checksum=zlib.crc32(jpeg),
                header=header_text(header),
            )
            insert_record(index, record, header, self._origin)
            try:
                write_whole(self.folder / path, jpeg)
                index.commit()
            except (OSError, sqlite3.Error):
                (self.folder / path).unlink(missing_ok=True)
                raise
        write_copy(self.folder, record, self._origin)
        self.stored_bytes += len(jpeg) + ROW_BYTES

    def add_gap(self, gap: Gap) -> None:
        with self.transaction() as index:
            note_series(index, gap.camera, gap.series, self._origin, gap.last)
            index.execute("INSERT OR REPLACE INTO gaps VALUES (?, ?, ?)", (gap.series, gap.first, gap.last))

    def add_spans(self, camera: str, series: str, spans: Iterable[Span], clock_s: float = 0.0) -> None:
        """A span that is already there grows, and never shrinks."""
        with self.transaction() as index:
            note_series(index, camera, series, self._origin)
            index.executemany(
                "INSERT INTO spans"
                " VALUES (:series, :number, :state, :start, :end, :clock_s, :blind, :withheld, :checksum)"
                " ON CONFLICT DO UPDATE SET end = max(end, excluded.end), clock_s = excluded.clock_s,"
                " withheld = max(withheld, excluded.withheld)",
                [
                    dict(
                        span,
                        series=series,
                        start=span.start.timestamp(),
                        end=span.end.timestamp(),
                        clock_s=clock_s,
                        checksum=span_checksum(series, span),
                    )
                    for span in spans
                ],
            )

    def add_visits(self, camera: str, series: str, span: int, visits: Iterable[Visit]) -> None:
        with self.transaction() as index:
            note_series(index, camera, series, self._origin)
            add_visits(index, series, span, visits)

    def progress(self) -> list[tuple[str, str, int, int]]:
        """For each series: its id, its camera, and the numbers of its last keyframe and its last span."""
        with self.transaction() as index:
            last_span = "SELECT coalesce(max(number), 0) FROM spans WHERE series = id"
            return list(map(tuple, index.execute(f"SELECT id, camera, newest, ({last_span}) FROM series")))

    def move_to_series(self, series: str, after: int, restamp: Callable[[Header], Header]) -> None:
        """The keyframes numbered above `after` get the headers that `restamp` gives. Their files stay put."""
        moved = []
        with self.transaction() as index:
            which = "FROM keyframes WHERE series = ? AND sequence > ?"
            rows = index.execute(f"SELECT {RECORD_COLUMNS} {which} ORDER BY id", (series, after)).fetchall()
            index.execute(f"DELETE {which}", (series, after))
            index.execute("UPDATE series SET newest = min(newest, ?) WHERE id = ?", (after, series))
            for record in filter(None, (PictureRecord.of_row(row, self.folder) for row in rows)):
                header = restamp(record.parsed_header())
                moved.append(record.model_copy(update={"header": header_text(header)}))
                insert_record(index, moved[-1], header, self._origin)
        for record in moved:
            write_copy(self.folder, record, self._origin)

    def count_bytes(self) -> None:
        """Brings `stored_bytes` up to date."""
        with self.transaction() as index:
            self._count_bytes_if_changed(index)

    def latest_clock_seconds(self) -> float:
        """The running clock at its own command's last picture, or 0 if there is none."""
        with suppress(UserError), read_index(self.folder) as index:
            query = (
                f"SELECT clock_s FROM (SELECT clock_s FROM keyframes WHERE +series IN ({self.own_series})"
                " ORDER BY id DESC LIMIT 1) WHERE clock_s < 2e10"
            )
            return float((index.execute(query).fetchone() or [0])[0])
        return 0.0

    def try_writing(self, size: int) -> None:
        """Raises StoreError unless a picture of that size could be stored."""
        with self.transaction() as index:
            write_whole(self.folder / ".trial", bytes(size))
            (self.folder / ".trial").unlink()
            index.execute(f"PRAGMA user_version = {format_of(index, self.folder)}")

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            self.hold()
            if self._index and self._index_files != self._files_in_place():
                log.warning("The index in %s was deleted or replaced. Opening it anew.", self.folder)
                self.disconnect()
            # The index is opened on demand, because a daemon must be able to start on a full disk.
            self._index = self._index or self._open()
            with self._index:
                yield self._index
        except (OSError, FolderInUse, *SQLITE_FAILURES) as error:
            if self._index and is_damage(error):
                self.disconnect()
                raise IndexDamaged(f"Cannot write to {self.folder}: {error}. Check its disk.") from None
            raise StoreError(
                f"Cannot write to {self.folder}: {error}. Check the disk and its free space."
            ) from None

    def disconnect(self) -> None:
        """The next use examines the index again."""
        if self._index:
            close_writer(self._index, self.folder / INDEX_NAME)
            self._index = None

    def close(self) -> None:
        self.disconnect()
        self._lock.close()
        self._lock_file = None

    def _count_bytes_if_changed(self, index: sqlite3.Connection) -> None:
        """Another process changes the index when it forgets."""
        (version,) = index.execute("PRAGMA data_version").fetchone()
        if version != self._data_version:
            query = f"SELECT total(size + {ROW_BYTES}) FROM keyframes WHERE +series IN ({self.own_series})"
            self.stored_bytes, self._data_version = int(index.execute(query).fetchone()[0]), version

    def _files_in_place(self) -> list[tuple[int, int] | None]:
        return [identity(self.folder / f"{INDEX_NAME}{ending}") for ending in ("", "-wal", "-shm")]

    def _open(self) -> sqlite3.Connection:
        began_seconds = time.monotonic()
        if began_seconds < self._retry_open_seconds:
            raise OSError("its index could not be opened or rebuilt")
        try:
            wait_seconds = DAEMONS_WAIT_SECONDS if self._origin == "run" else LONGEST_WAIT_SECONDS
            index, is_rebuilt = open_examined(self.folder, wait_seconds)
        except (OSError, *SQLITE_FAILURES):
            # A repair that fails slowly must leave the camera most of the time.
            if (took_seconds := time.monotonic() - began_seconds) > 1:
                self._retry_open_seconds = time.monotonic() + 20 * took_seconds
            raise
        self.rebuilds += is_rebuilt
        self._index_files, self._data_version = self._files_in_place(), 0
        self._count_bytes_if_changed(index)
        return index
