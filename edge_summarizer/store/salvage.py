"""Finds all that can still be read in a folder, whatever state its index is in. Its memory is bounded."""

import sqlite3
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, get_args

from PIL import Image

from edge_summarizer.messages.message import Header
from edge_summarizer.samples import Box
from edge_summarizer.store.clock import HOST_CLOCKS, ClockState
from edge_summarizer.store.index import INDEX_NAME, SQLITE_FAILURES, connect_to_read, scratch_database
from edge_summarizer.store.ledger import Ledger, LedgerEntry
from edge_summarizer.store.records import (
    PICTURE_PATH,
    Origin,
    PictureRecord,
    copied_pictures,
    header_text,
    is_sound_picture,
    picture_files,
    read_copy,
)
from edge_summarizer.store.upgrade import CLOCK_NAME, checksum_if_whole, upgraded_record


class FoundPicture(NamedTuple):
    record: PictureRecord
    header: Header
    origin: Origin


def readable_rows(folder: Path, table: str, name: str = INDEX_NAME) -> Iterator[sqlite3.Row]:
    """The rows before the first bad page, and those after the last. Some may then come twice."""
    for order in ("", "ORDER BY 1 DESC", "ORDER BY 1 DESC, 2 DESC"):
        with suppress(OSError, *SQLITE_FAILURES), closing(connect_to_read(folder / name)) as index:
            # This makes SQLite put up with a bad schema, and with a file that was cut short.
            index.execute("PRAGMA writable_schema = ON")
            yield from index.execute(f"SELECT * FROM {table} {order}")
            return


class Salvage:
    """Gives each picture of a folder once: from its row, else from its copy, else from its file alone."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._seen = folder, scratch_database()
        self._seen.execute("CREATE TABLE seen (path TEXT PRIMARY KEY) WITHOUT ROWID")
        series = [row for row in readable_rows(folder, "series") if len(row) > 2]
        self.cameras = {str(row[0]): row[1] for row in series if isinstance(row[1], str) and row[1]}
        self._origins: dict[str, Origin] = {row[0]: row[2] for row in series if row[2] in get_args(Origin)}
        ledger = Ledger(folder / "ledger", LedgerEntry, HOST_CLOCKS).entry
        clock = ledger or Ledger(folder / CLOCK_NAME, ClockState, HOST_CLOCKS).entry
        self._latest_seconds = clock.clock_s if clock else 0.0
        self._usual_origin: Origin = "run" if ledger else "subscribe"
        if ledger:
            self.cameras.setdefault(ledger.series, ledger.camera)

    def pictures(self, is_of_interest: Callable[[str], bool] = lambda _: True) -> Iterator[FoundPicture]:
        """Their files may be gone.

        Parsing is slow, so a sound row may be left out if its header's text is of no interest.
        """
        parsed_series = set()
        for row in readable_rows(self._folder, "keyframes"):
            is_of_known_series = is_sound_picture(row) and _series_in(row["path"]) in parsed_series
            if is_of_known_series and not is_of_interest(row["header"]):
                self.is_new(row["path"])
            elif (record := self._record_of(row)) and self.is_new(record.path):
                found = self._found(record)
                parsed_series.add(found.header.series)
                yield found
        yield from self.unseen_pictures()

    def unseen_pictures(self) -> Iterator[FoundPicture]:
        for path in copied_pictures(self._folder):
            if self.is_new(path, remember=False) and (copy := read_copy(self._folder, path)):
                self.is_new(path)
                self._origins.setdefault(_series_in(path), copy.origin)
                yield self._found(copy.record)
        for path in filter(self.is_new, picture_files(self._folder)):
            if record := self._record_of_file(path):
                yield self._found(record)

    def is_new(self, path: str, remember: bool = True) -> bool:
        if remember:
            return self._seen.execute("INSERT OR IGNORE INTO seen VALUES (?)", (path,)).rowcount > 0
        return not self._seen.execute("SELECT 1 FROM seen WHERE path = ?", (path,)).fetchone()

    def close(self) -> None:
        self._seen.close()

    def _found(self, record: PictureRecord) -> FoundPicture:
        header = record.parsed_header()
        self.cameras[header.series], self._latest_seconds = (
            header.camera,
            max(self._latest_seconds, record.clock_s),
        )
        return FoundPicture(record, header, self._origins.get(header.series) or self._origin_of(record.path))

    def _origin_of(self, path: str) -> Origin:
        if (series := _series_in(path)) not in self._origins:
            copy = read_copy(self._folder, path)
            self._origins[series] = copy.origin if copy else self._usual_origin
        return self._origins[series]

    def _record_of(self, row: sqlite3.Row) -> PictureRecord | None:
        # A bad schema may lack any column, and one that was never migrated lacks the checksums.
        values = {"id": row[0], "checksum": None} | dict(row)
        old = values["checksum"] is None and self._origin_of(str(values.get("path")))
        return (old and upgraded_record(values, self._folder, old)) or PictureRecord.of_row(
            values, self._folder
        )

    def _record_of_file(self, path: str) -> PictureRecord | None:
        """Its age is not known, so it counts as the newest."""
        with suppress(OSError, ValueError, Image.DecompressionBombError):
            size = (self._folder / path).stat().st_size
            checksum = checksum_if_whole(self._folder / path, size)
            header = header_text(self._recovered_header(path))
            return PictureRecord(
                path=path, size=size, clock_s=self._latest_seconds, picture_checksum=checksum, header=header
            )
        return None

    def _recovered_header(self, path: str) -> Header:
        name = PICTURE_PATH.fullmatch(path)
        assert name
        with Image.open(self._folder / path) as image:
            width, height = image.size
        known = {
            "camera": self.cameras.get(name["series"], name["camera"]),
            "series": name["series"],
            "sequence": 0 if name["withheld"] else int(name["number"]),
            "time": datetime.fromtimestamp((self._folder / path).stat().st_mtime, UTC),
            "width": width,
            "height": height,
            "recovered": True,
        }
        unknown = {"media_time": 0, "score": 0, "reason": "activity", "box": Box(0, 0, 1, 1), "policy": 0}
        return Header.model_validate(known | unknown | {"feature": "A" * 256})


def oldest_first(pictures: Iterable[FoundPicture]) -> Iterator[FoundPicture]:
    """Retention goes by the order of an index's rows. All are read before the first is given."""
    with closing(scratch_database()) as scratch:
        scratch.execute("CREATE TABLE found (clock_s, time, path, origin, record)")
        rows = (
            (record.clock_s, header.time.timestamp(), record.path, origin, record.to_json())
            for record, header, origin in pictures
        )
        scratch.executemany("INSERT INTO found VALUES (?, ?, ?, ?, ?)", rows)
        for origin, text in scratch.execute("SELECT origin, record FROM found ORDER BY clock_s, time, path"):
            record = PictureRecord.model_validate_json(text)
            yield FoundPicture(record, record.parsed_header(), origin)


def _series_in(path: str) -> str:
    return path.rpartition("/")[0][-16:]
