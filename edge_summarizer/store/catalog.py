"""Reads a folder's pictures and visits from its index, for the review page, the digest and catch-up."""

import json
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from itertools import islice
from pathlib import Path
from typing import TypeVar

from edge_summarizer.files import identity
from edge_summarizer.messages.message import Header, Span, Visit
from edge_summarizer.messages.protocol import Series
from edge_summarizer.store.contents import Contents, Stay, read_contents, read_stays
from edge_summarizer.store.index import INDEX_NAME, read_index
from edge_summarizer.store.period import OF_CAMERA, Period
from edge_summarizer.store.picture import Picture
from edge_summarizer.store.records import RECORD_COLUMNS, SPAN_COLUMNS, PictureRecord, span_of_row
from edge_summarizer.store.timeline import StoredTimeline
from edge_summarizer.store.visits import visit_of_row, visits_in_spans

_IN_PERIOD = "FROM keyframes WHERE camera = ?1 AND time >= ?2 AND time < ?3"
_WANTED = "FROM json_each(?) AS wanted CROSS JOIN keyframes ON keyframes.id = wanted.value"

T = TypeVar("T")

_kept_open: ContextVar[dict[Path, tuple[sqlite3.Connection, ExitStack]] | None] = ContextVar(
    "kept_open", default=None
)


@contextmanager
def read_catalog(folder: Path) -> Iterator["Catalog"]:
    kept = _kept_open.get()
    with ExitStack() as stack:
        if kept and folder in kept:
            index, opened = kept.pop(folder)
            stack.enter_context(opened)
        else:
            index = stack.enter_context(read_index(folder))
        yield Catalog(index, folder)
        # After a failure we do not get here: `read_index` explains it, and closes the index.
        if kept is not None and folder not in kept:
            kept[folder] = index, stack.pop_all()


@contextmanager
def keeping_indexes_open() -> Iterator[None]:
    """In this block, `read_catalog` opens each index once. Opening takes longer than most queries."""
    token = _kept_open.set(kept := dict[Path, tuple[sqlite3.Connection, ExitStack]]())
    try:
        yield
    finally:
        _kept_open.reset(token)
        for _, opened in kept.values():
            opened.close()


class Catalog:
    """A folder's index, open for reading. Times are Unix seconds, and ids are those of its rows.

    Damaged rows are left out.
    """

    def __init__(self, index: sqlite3.Connection, folder: Path) -> None:
        self._index, self.folder = index, folder
        self.timeline = StoredTimeline(index)
        self.has_met_damage = False

    def cameras(self) -> list[str]:
        return [name for (name,) in self._index.execute("SELECT DISTINCT camera FROM series")]

    def origins(self, camera: str) -> dict[str, str]:
        """The command that wrote each of the camera's series, oldest first."""
        query = "SELECT id, origin FROM series WHERE camera = ? ORDER BY rowid"
        return dict(map(tuple, self._index.execute(query, (camera,))))

    def last_keyframe(self, series: str) -> tuple[int, float] | None:
        """The id and the time of the one with the highest number."""
        query = (
            "SELECT id, time FROM keyframes WHERE series = ? AND time BETWEEN -2e9 AND 2e10"
            " ORDER BY sequence DESC LIMIT 1"
        )
        return next(map(tuple, self._index.execute(query, (series,))), None)

    def stamp(self) -> list[float]:
        """It changes with each new picture, span or erasure, and when somebody comes or leaves."""
        query = (
            "SELECT total((SELECT max(number) FROM spans WHERE series = id)),"
            " (SELECT total(since) FROM erasures),"
            " (SELECT total(span + id + 1) FROM visits WHERE left IS NULL) FROM series"
        )
        return [self.newest_id(), *self._index.execute(query).fetchone()]

    def newest_id(self) -> int:
        return int(self._index.execute("SELECT max(id) FROM keyframes").fetchone()[0] or 0)

    def count(self, period: Period) -> int:
        return int(self._index.execute(f"SELECT count(*) {_IN_PERIOD}", period).fetchone()[0])

    def fingerprint(self, period: Period) -> tuple[object, ...]:
        """It changes when a picture of the period comes or goes, since no index gives an id twice."""
        amounts = self._index.execute(f"SELECT count(*), max(id) {_IN_PERIOD}", period).fetchone()
        return identity(self.folder / INDEX_NAME), *self.origins(period.camera), *amounts

    def count_withheld(self, period: Period) -> int:
        return int(
            self._index.execute(f"SELECT count(*) {_IN_PERIOD} AND sequence IS NULL", period).fetchone()[0]
        )

    def first_and_last_time(self, period: Period) -> list[float]:
        """Empty if there is no picture."""
        times = self._index.execute(f"SELECT min(time), max(time) {_IN_PERIOD}", period).fetchone()
        return [time for time in times if time is not None]

    def ids_in(self, period: Period) -> list[int]:
        return [
            row_id for (row_id,) in self._index.execute(f"SELECT id {_IN_PERIOD} ORDER BY time, id", period)
        ]

    def first_picture(self, period: Period) -> Picture | None:
        rows = self._index.execute(f"SELECT id {_IN_PERIOD} ORDER BY time LIMIT 1", period)
        return next(iter(self.pictures([row["id"] for row in rows])), None)

    def missing(self, period: Period) -> int:
        """How many keyframes never arrived, in gaps that may reach into the period."""
        query = """
            SELECT total(last - first + 1) FROM (
                SELECT first, last,
                    (SELECT time FROM keyframes WHERE series = gaps.series AND sequence < first
                        ORDER BY sequence DESC) AS since,
                    (SELECT time FROM keyframes WHERE series = gaps.series AND sequence > last
                        ORDER BY sequence) AS until
                FROM gaps WHERE series IN (SELECT id FROM series WHERE camera = ?1)
            ) WHERE coalesce(since, until, ?2) < ?3 AND coalesce(until, ?2) >= ?2
        """
        return int(self._index.execute(query, period).fetchone()[0])

    def nearest_times(self, period: Period) -> list[float]:
        """Of the last picture before the period and the first after it."""
        query = (
            "SELECT (SELECT max(time) FROM keyframes WHERE camera = ?1 AND time < ?2 AND time > -2e9),"
            " (SELECT min(time) FROM keyframes WHERE camera = ?1 AND time >= ?3 AND time < 2e10)"
        )
        return [time for time in self._index.execute(query, period).fetchone() if time is not None]

    def contents(self, period: Period) -> Contents:
        return read_contents(self._index, period)

    def stays(self, period: Period, subjects: set[tuple[str, int]]) -> dict[tuple[str, int], Stay]:
        return read_stays(self._index, period, subjects)

    def visits_across(self, period: Period, open_until: float) -> list[tuple[str, int, float, float]]:
        """The series, id, arrival and leaving of each visit that began in the period and outlasted it."""
        query = (
            f"SELECT series, id, arrived, coalesce(left, ?4) AS until FROM visits WHERE {OF_CAMERA}"
            " AND arrived >= ?2 AND arrived < ?3 AND until > ?3 AND until < 2e10"
        )
        return list(map(tuple, self._index.execute(query, (*period, open_until))))

    def visits_in(self, period: Period, open_until: float) -> list[tuple[str, Visit]]:
        """Each that overlaps the period with its series, in the order of arrival."""
        query = (
            f"SELECT * FROM visits WHERE {OF_CAMERA} AND coalesce(left, ?4) >= ?2 AND arrived < ?3"
            " ORDER BY arrived"
        )
        rows = self._index.execute(query, (*period, open_until))
        return [(row["series"], visit) for row, visit in self._sound(rows, visit_of_row)]

    def visit(self, series: str, subject: int) -> Visit | None:
        rows = self._index.execute("SELECT * FROM visits WHERE series = ? AND id = ?", (series, subject))
        return next((visit for _, visit in self._sound(rows, visit_of_row)), None)

    def ids_of_subject(self, series: str, subject: int) -> list[int]:
        """Of every picture that lists it, in the order of time."""
        query = (
            "SELECT DISTINCT keyframe FROM contents WHERE series = ? AND subject = ? ORDER BY time, keyframe"
        )
        return [row_id for (row_id,) in self._index.execute(query, (series, subject))]

    def ids_after(self, series: str, sequence: int) -> list[int]:
        query = "SELECT id FROM keyframes WHERE series = ? AND sequence > ? ORDER BY sequence"
        return [row_id for (row_id,) in self._index.execute(query, (series, sequence))]

    def comes_through_broker(self, camera: str) -> bool:
        query = "SELECT 1 FROM names WHERE name = ? AND source LIKE 'mqtt%'"
        return bool(self._index.execute(query, (camera,)).fetchone())

    def ids_of_camera(self, camera: str) -> list[int]:
        query = "SELECT id FROM keyframes WHERE camera = ? ORDER BY time, id"
        return [row_id for (row_id,) in self._index.execute(query, (camera,))]

    def ids_of_series(self, series: str | None) -> list[int]:
        """In the order of arrival. None stands for every series."""
        query = "SELECT id FROM keyframes WHERE series = coalesce(?, series) ORDER BY id"
        return [row_id for (row_id,) in self._index.execute(query, (series,))]

    def pictures(self, ids: Sequence[int]) -> list[Picture]:
        """In the order of `ids`, without those that are gone."""
        rows = self._index.execute(
            f"SELECT {RECORD_COLUMNS}, origin {_WANTED}"
            " JOIN series ON series.id = keyframes.series ORDER BY wanted.key",
            (json.dumps(ids),),
        )
        folder = self.folder
        return [
            Picture(
                row["id"],
                each.parsed_header(),
                folder,
                folder / each.path,
                row["origin"] == "summarize",
                each,
            )
            for row, each in self._sound(rows, PictureRecord.of_row)
        ]

    def headers(self, ids: Sequence[int]) -> dict[int, Header]:
        """In the order of `ids`. For many, this is much quicker than `pictures`."""
        query = f"SELECT {RECORD_COLUMNS} {_WANTED} ORDER BY wanted.key"
        rows = self._index.execute(query, (json.dumps(ids),))
        return {row["id"]: record.parsed_header() for row, record in self._sound(rows, PictureRecord.of_row)}

    def neighbours(self, picture: Picture) -> list[Picture | None]:
        """The same camera's picture before this one, and the one after."""
        found = []
        for comparison, order in (("<", "DESC"), (">", "ASC")):
            rows = self._index.execute(
                f"SELECT id FROM keyframes WHERE camera = ? AND (time, id) {comparison} (?, ?)"
                f" ORDER BY time {order}, id {order} LIMIT 10",
                (picture.header.camera, picture.header.time.timestamp(), picture.id),
            )
            found.append(next(iter(self.pictures([row["id"] for row in rows])), None))
        return found

    def earlier_series(self, current: str, limit: int) -> list[Series]:
        """The daemon's latest other series that still have pictures, oldest first."""
        rows = self._index.execute(
            "SELECT id, camera, newest FROM series WHERE origin = 'run' AND id != ?"
            " AND EXISTS (SELECT 1 FROM keyframes WHERE series = series.id) ORDER BY rowid DESC LIMIT ?",
            (current, limit),
        )
        found = []
        for row in rows:
            try:
                found.append(Series(**row))
            except ValueError:
                self.has_met_damage = True
        return found[::-1]

    def keyframes_after(self, series: Series, after: int) -> Iterator[PictureRecord]:
        rows = self._index.execute(
            f"SELECT {RECORD_COLUMNS} FROM keyframes WHERE series = ? AND sequence > ? AND sequence <= ?"
            " ORDER BY sequence",
            (series.id, after, series.newest),
        )
        return (record for _, record in self._sound(rows, PictureRecord.of_row))

    def visits_in_spans(self, series: str, first: int, last: int) -> list[Visit]:
        rows = visits_in_spans(self._index, series, first, last)
        return [visit for _, visit in self._sound(rows, visit_of_row)]

    def spans(self, series: str, numbers: range, limit: int) -> list[Span]:
        rows = self._index.execute(
            f"SELECT {SPAN_COLUMNS} FROM spans WHERE series = ? AND number >= ? AND number < ?"
            " ORDER BY number",
            (series, numbers.start, numbers.stop),
        )
        return [span for _, span in islice(self._sound(rows, span_of_row), limit)]

    def _sound(
        self, rows: Iterable[sqlite3.Row], parse: Callable[[sqlite3.Row, Path], T | None]
    ) -> Iterator[tuple[sqlite3.Row, T]]:
        for row in rows:
            if (parsed := parse(row, self.folder)) is None:
                self.has_met_damage = True
            else:
                yield row, parsed
