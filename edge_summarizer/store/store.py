"""Writes a folder of keyframes: JPEG files and their index."""

import re
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from edge_summarizer.config.schema import RetentionConfig
from edge_summarizer.errors import UserError
from edge_summarizer.files import FILE_MODE, locked, write_whole
from edge_summarizer.messages.message import Gap, Header, Span, Visit
from edge_summarizer.store.index import INDEX_NAME, Origin, format_of, migrate
from edge_summarizer.store.visits import add_visits, prune_visits

OWN_SERIES = "(SELECT id FROM series WHERE origin = 'run')"
# What the index adds to a picture, rounded up.
ROW_SIZE = 1024
# After the limits were lowered, the excess goes in steps that hold up no keyframe.
BATCH = 200


class StoreError(UserError):
    """The disk is full, read-only or failing."""


class Store:
    """The only writer of its folder. Use it from one thread at a time."""

    def __init__(self, folder: Path, origin: Origin) -> None:
        self.folder = folder
        self._origin = origin
        self._index: sqlite3.Connection | None = None
        self._lock = ExitStack()
        try:
            self._lock.enter_context(locked(folder))
        except OSError as error:
            raise StoreError(f"Cannot write to {folder}: {error.strerror}. Choose another folder.") from None

    def add(self, header: Header, jpeg: bytes, clock_s: float = 0.0) -> None:
        """Keep a keyframe or, if `header` has no number, a withheld picture.

        The file is on disk before the row that names it, so a crash leaves no row without its picture.
        """
        sequence = header.sequence or None
        text = header.model_dump_json(exclude=None if sequence else {"sequence"})
        with self.transaction() as index:
            withheld = self._note_series(index, header.camera, header.series, header.sequence, not sequence)
            path = picture_path(header) if sequence else _withheld_path(header, withheld)
            row = (header.camera, header.series, sequence, header.time.timestamp(), clock_s, len(jpeg))
            index.execute(
                "INSERT INTO keyframes (camera, series, sequence, time, clock_s, size, path, header)"
                " VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                (*row, str(path), text),
            )
            try:
                write_whole(self.folder / path, jpeg)
                index.commit()
            except (OSError, sqlite3.Error):
                (self.folder / path).unlink(missing_ok=True)
                raise

    def add_gap(self, gap: Gap) -> None:
        with self.transaction() as index:
            self._note_series(index, gap.camera, gap.series, gap.last)
            index.execute("INSERT OR REPLACE INTO gaps VALUES (?, ?, ?)", (gap.series, gap.first, gap.last))

    def add_spans(self, camera: str, series: str, spans: Iterable[Span], clock_s: float = 0.0) -> None:
        """A span that is already there grows, and never shrinks."""
        with self.transaction() as index:
            self._note_series(index, camera, series)
            index.executemany(
                "INSERT INTO spans"
                " VALUES (:series, :number, :state, :start, :end, :clock_s, :blind, :withheld)"
                " ON CONFLICT DO UPDATE SET end = max(end, excluded.end), clock_s = excluded.clock_s,"
                " withheld = max(withheld, excluded.withheld)",
                [
                    dict(
                        span,
                        series=series,
                        start=span.start.timestamp(),
                        end=span.end.timestamp(),
                        clock_s=clock_s,
                    )
                    for span in spans
                ],
            )

    def add_visits(self, camera: str, series: str, span: int, visits: Iterable[Visit]) -> None:
        with self.transaction() as index:
            self._note_series(index, camera, series)
            add_visits(index, series, span, visits)

    def progress(self) -> list[tuple[str, str, int, int]]:
        """For each series: its id, its camera, and the numbers of its last keyframe and its last span."""
        with self.transaction() as index:
            last_span = "SELECT coalesce(max(number), 0) FROM spans WHERE series = id"
            return index.execute(f"SELECT id, camera, newest, ({last_span}) FROM series").fetchall()

    def move_to_series(self, series: str, after: int, new_series: str) -> None:
        """The keyframes numbered above `after` count from 1 in `new_series`. Their files stay put."""
        values = {"old": series, "after": after, "new": new_series}
        with self.transaction() as index:
            for statement in (
                "INSERT INTO series SELECT :new, camera, origin, max(0, newest - :after), 0 FROM series"
                " WHERE id = :old",
                "UPDATE series SET newest = :after WHERE id = :old",
                "UPDATE keyframes SET series = :new, sequence = sequence - :after,"
                " header = json_set(header, '$.series', :new, '$.sequence', sequence - :after)"
                " WHERE series = :old AND sequence > :after",
            ):
                index.execute(statement, values)

    def prune(self, limits: RetentionConfig, stored_bytes: int, now_s: float) -> tuple[int, int]:
        """Removes up to one batch of a daemon's oldest pictures. Returns how many, and their bytes.

        Age is read from the running clock, and order from the row ids.
        """
        oldest_s = now_s - limits.days * 86400
        count = freed = 0
        with self.transaction() as index:
            # The plus sign makes SQLite walk the rows in order, and not sort them all.
            oldest = f"SELECT id, clock_s, size, path FROM keyframes WHERE +series IN {OWN_SERIES}"
            for row_id, clock_s, size, path in index.execute(
                f"{oldest} ORDER BY id LIMIT {BATCH}"
            ).fetchall():
                if clock_s >= oldest_s and stored_bytes - freed <= limits.size:
                    break
                # The file goes first: that frees room for the index, and a crash leaves no orphan.
                (self.folder / path).unlink(missing_ok=True)
                with suppress(OSError):
                    (self.folder / path).parent.rmdir()
                index.execute("DELETE FROM keyframes WHERE id = ?", (row_id,))
                count, freed = count + 1, freed + size + ROW_SIZE
                # A day whose pictures are gone must not look like a day on which nothing happened.
                oldest_s = max(oldest_s, clock_s)
            for (series,) in index.execute(OWN_SERIES[1:-1]).fetchall():
                index.execute(
                    "DELETE FROM spans WHERE series = :series AND number < coalesce("
                    " (SELECT number FROM spans WHERE series = :series AND clock_s >= :oldest_s"
                    " ORDER BY number), 1 << 62)",
                    {"series": series, "oldest_s": oldest_s},
                )
                prune_visits(index, series)
        return count, freed

    @contextmanager
    def transaction(self) -> Iterator[sqlite3.Connection]:
        try:
            # Opened on demand, because a daemon must be able to start on a full disk.
            self._index = self._index or self._connect()
            with self._index:
                yield self._index
        except (OSError, sqlite3.DatabaseError) as error:
            raise StoreError(
                f"Cannot write to {self.folder}: {error}. Check the disk's free space."
            ) from None

    def close(self) -> None:
        if self._index:
            self._index.close()
        self._lock.close()

    def _connect(self) -> sqlite3.Connection:
        path = self.folder / INDEX_NAME
        with suppress(FileExistsError):
            path.touch(FILE_MODE, exist_ok=False)  # SQLite gives its side files the same mode.
        index = sqlite3.connect(path, check_same_thread=False)
        try:
            version = format_of(index, self.folder)
            index.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
            migrate(index, version)
        except BaseException:
            index.close()
            raise
        return index

    def _note_series(
        self, index: sqlite3.Connection, camera: str, series: str, newest: int = 0, withheld: bool = False
    ) -> int:
        """Returns how many pictures of the series were withheld so far."""
        index.execute(
            "INSERT INTO series VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET newest = max(newest, excluded.newest), withheld = withheld + excluded.withheld",
            (series, camera, self._origin, newest, withheld),
        )
        return int(index.execute("SELECT withheld FROM series WHERE id = ?", (series,)).fetchone()[0])


def picture_path(header: Header) -> Path:
    """Where a keyframe's JPEG lies within its folder."""
    return _series_folder(header) / f"{header.sequence:06d}.jpg"


def _withheld_path(header: Header, count: int) -> Path:
    return _series_folder(header) / f"withheld-{count:06d}.jpg"


def _series_folder(header: Header) -> Path:
    # The name may come from the network. The series id, which is validated, keeps folders apart.
    readable = re.sub(r"[^A-Za-z0-9]+", "_", header.camera)[:40]
    return Path("pictures", f"{readable}-{header.series}")
