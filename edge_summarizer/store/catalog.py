"""Every question that the review page, the digest and catch-up put to a folder's index."""

import json
import math
import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from itertools import islice
from pathlib import Path
from typing import NamedTuple, TypeVar

from edge_summarizer.messages.message import Header, Span, Visit, caption
from edge_summarizer.messages.protocol import Series
from edge_summarizer.samples import Box
from edge_summarizer.store.contents import Contents, Stay, read_contents, read_stays
from edge_summarizer.store.index import IS_WATCHING, read_index
from edge_summarizer.store.records import RECORD_COLUMNS, SPAN_COLUMNS, PictureRecord, span_of_row
from edge_summarizer.store.visits import visit_of_row, visits_in_spans

_IN_PERIOD = "FROM keyframes WHERE camera = ? AND time >= ? AND time < ?"
# On the wire, a blind view is a field beside the state. To a reader it is a state of its own.
_STATE = "CASE WHEN blind THEN 'blind' ELSE state END"
# To SQLite, text is above every number.
_IS_SPAN = "start > -2e9 AND end BETWEEN start AND 2e10 AND typeof(state) = 'text' AND withheld < 1e9"
_OF_CAMERA = "series IN (SELECT id FROM series WHERE camera = ?1)"
_WANTED = "FROM json_each(?) AS wanted CROSS JOIN keyframes ON keyframes.id = wanted.value"

T = TypeVar("T")


class Period(NamedTuple):
    """One camera from `start` up to `end`, in Unix seconds."""

    camera: str
    start: float
    end: float


@dataclass(frozen=True)
class Picture:
    """A keyframe or a withheld picture, as it lies in a folder."""

    id: int
    header: Header
    folder: Path
    path: Path
    is_from_file: bool
    record: PictureRecord

    @property
    def local_time(self) -> datetime:
        return self.header.time.astimezone()

    @property
    def caption(self) -> str:
        return caption(self.header)

    @property
    def boxes(self) -> list[Box]:
        """One for each subject, or else where the activity is. A left or taken thing has the only one."""
        header = self.header
        if header.frames_a_thing:
            return [header.box]
        return [each.box for each in header.subjects] or ([header.box] if header.reason == "activity" else [])

    @property
    def is_dated(self) -> bool:
        """Whether its time can be trusted, which a file's last change cannot."""
        return not self.is_from_file or getattr(self.header, "dated_by", "change") != "change"

    @property
    def file_name(self) -> str:
        """One that every system can save, that sorts by camera and time, and that ends in its number."""
        camera = re.sub(r"[^\w-]+", "_", self.header.camera)[:60]
        return f"{camera}_{self.local_time:%Y-%m-%d}_{self.moment.replace(':', '-')}_{self.path.name}"

    @property
    def moment(self) -> str:
        """The local time of day, or else the place in the video file."""
        if self.is_dated:
            return f"{self.local_time:%H:%M:%S}"
        minutes, tenths = divmod(round(self.header.media_time * 10), 600)
        return f"{minutes // 60}:{minutes % 60:02d}:{tenths / 10:04.1f}"


@contextmanager
def read_catalog(folder: Path) -> Iterator["Catalog"]:
    with read_index(folder) as index:
        yield Catalog(index, folder)


class Catalog:
    """A folder's index, open for reading. Times are Unix seconds, and ids are those of its rows.

    Damaged rows are left out.
    """

    def __init__(self, index: sqlite3.Connection, folder: Path) -> None:
        self._index, self.folder = index, folder
        self.has_met_damage = False

    def cameras(self) -> list[str]:
        return [name for (name,) in self._index.execute("SELECT DISTINCT camera FROM series")]

    def origins(self, camera: str) -> dict[str, str]:
        """The command that wrote each of the camera's series, oldest first."""
        query = "SELECT id, origin FROM series WHERE camera = ? ORDER BY rowid"
        return dict(map(tuple, self._index.execute(query, (camera,))))

    def last_state(self, series: str) -> tuple[float, str, float] | None:
        """The end, the state and the length of the span with the highest number."""
        query = (
            f"SELECT end, {_STATE}, end - start FROM spans WHERE series = ? AND {_IS_SPAN}"
            " ORDER BY number DESC LIMIT 1"
        )
        return next(map(tuple, self._index.execute(query, (series,))), None)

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

    def states(self, period: Period) -> Iterator[tuple[float, float, str]]:
        """The start, end and state of each span that touches the period."""
        return self._touching(period, "spans", _STATE, _IS_SPAN)

    def outages_and_watching(self, period: Period) -> Iterator[tuple[float, float, str]]:
        """Like `states`, but each unbroken stretch of watching is one "quiet" span."""
        yield from self._touching(period, "spans", _STATE, f"NOT {IS_WATCHING} AND {_IS_SPAN}")
        yield from self._touching(period, "watched", "'quiet'", "end BETWEEN start AND 2e10")

    def pruned_until(self, camera: str) -> float:
        """The time before which the camera's timeline is no longer kept, or was never fetched."""
        query = "SELECT number, start FROM spans WHERE series = ? AND start < 2e10 ORDER BY number LIMIT 1"
        firsts = [self._index.execute(query, (series,)).fetchone() for series in self.origins(camera)]
        starts = [first["start"] for first in firsts if first]
        return min(starts) if starts and (not firsts[0] or firsts[0]["number"] > 1) else -math.inf

    def erasures(self, period: Period) -> list[tuple[float, float, int]]:
        """The start, the end and the number of pictures of each erasure that touches the period."""
        query = (
            f"SELECT since, until, pictures FROM erasures WHERE {_OF_CAMERA} AND until >= ?2 AND since < ?3"
            " AND since > -2e9 AND until < 2e10 AND pictures BETWEEN 1 AND 1e9 ORDER BY since"
        )
        return list(map(tuple, self._index.execute(query, period)))

    def withheld(self, period: Period) -> list[tuple[float, float, int]]:
        """The start, end and count of each span that began in the period and had pictures withheld."""
        query = (
            f"SELECT start, end, withheld FROM spans WHERE {_OF_CAMERA}"
            f" AND start >= ?2 AND start < ?3 AND withheld AND {_IS_SPAN} ORDER BY start"
        )
        return list(map(tuple, self._index.execute(query, period)))

    def contents(self, period: Period) -> Contents:
        return read_contents(self._index, period)

    def stays(self, period: Period, subjects: set[tuple[str, int]]) -> dict[tuple[str, int], Stay]:
        return read_stays(self._index, period, subjects)

    def visits_across(self, period: Period, open_until: float) -> list[tuple[str, int, float, float]]:
        """The series, id, arrival and leaving of each visit that began in the period and outlasted it."""
        query = (
            f"SELECT series, id, arrived, coalesce(left, ?4) AS until FROM visits WHERE {_OF_CAMERA}"
            " AND arrived >= ?2 AND arrived < ?3 AND until > ?3 AND until < 2e10"
        )
        return list(map(tuple, self._index.execute(query, (*period, open_until))))

    def visits_in(self, period: Period, open_until: float) -> list[tuple[str, Visit]]:
        """Each that overlaps the period with its series, in the order of arrival."""
        query = (
            f"SELECT * FROM visits WHERE {_OF_CAMERA} AND coalesce(left, ?4) >= ?2 AND arrived < ?3"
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

    def _touching(
        self, period: Period, table: str, state: str, condition: str
    ) -> Iterator[tuple[float, float, str]]:
        select = f"SELECT start, end, {state} FROM {table} WHERE series = ?1 AND {condition}"
        for series in self.origins(period.camera):
            # Only the last few that began earlier can reach into it.
            yield from self._index.execute(
                f"{select} AND start >= ?2 AND start < ?3"
                f" UNION ALL SELECT * FROM ({select} AND start < ?2 ORDER BY start DESC LIMIT 20)"
                " WHERE end > ?2",
                (series, period.start, period.end),
            )

    def _sound(
        self, rows: Iterable[sqlite3.Row], parse: Callable[[sqlite3.Row, Path], T | None]
    ) -> Iterator[tuple[sqlite3.Row, T]]:
        for row in rows:
            if (parsed := parse(row, self.folder)) is None:
                self.has_met_damage = True
            else:
                yield row, parsed
