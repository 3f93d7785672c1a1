"""One camera's day, in this host's time zone."""

import json
import sqlite3
import time
from dataclasses import dataclass
from datetime import date, datetime, timedelta
from functools import cached_property
from itertools import pairwise

from edge_summarizer.errors import UserError
from edge_summarizer.review import timeline
from edge_summarizer.review.cameras import Camera, local_time, midnight
from edge_summarizer.review.pictures import Picture, read_pictures
from edge_summarizer.review.timeline import Stretch

BARS = 144
_OF_THE_DAY = "FROM keyframes WHERE camera = ? AND time >= ? AND time < ?"


@dataclass(frozen=True)
class Bar:
    """The keyframes of ten minutes. `place` is that of the first among the day's."""

    start: float
    count: int
    place: int


def parse_day(text: str) -> date:
    days_ago = {"today": 0, "yesterday": 1}.get(text.lower())
    if days_ago is not None:
        return local_time(time.time()).date() - timedelta(days_ago)
    try:
        if 1900 < (day := date.fromisoformat(text)).year < 9000:
            return day
    except ValueError:
        pass
    raise UserError(f"{text!r} is not a day. Write it like 2026-03-31, or today, or yesterday.")


class Day:
    """Reads from `index` on demand, so it is good only while that is open."""

    def __init__(self, index: sqlite3.Connection, camera: Camera, day: date) -> None:
        self._index, self.camera, self.date = index, camera, day
        self.start, self.end = midnight(day), midnight(day + timedelta(1))
        self._range = (camera.name, self.start, self.end)
        self.count, sent, first, last = index.execute(
            f"SELECT count(*), count(sequence), min(time), max(time) {_OF_THE_DAY}", self._range
        ).fetchone()
        self.withheld = self.count - sent
        spans = self._read_spans()
        known = [edge for span in spans for edge in span[:2]] + ([first, last] if self.count else [])
        if camera.is_from_file and known:
            # A clip is drawn at its own length.
            self.start, self.end = max(self.start, min(known)), min(self.end, max(known) + 0.01)
        # The rest of today is not unknown; it has not happened. Nor is the minute that is not yet written.
        now = camera.last_word if camera.present_state and camera.last_word else time.time()
        self.stretches = timeline.fill(spans, self.start, min(self.end, max([now, *(s.end for s in spans)])))
        self.seconds = timeline.seconds_by_state(self.stretches)

    @property
    def verdict(self) -> tuple[str, str]:
        if self.count:
            return f"{self.count:,} keyframe{'s' * (self.count > 1)}", ""
        if self.missing:
            return "Keyframes are missing", "Some from around this day did not reach this folder."
        if self.start > time.time() and not self.stretches:
            return "This day has not begun", ""
        return timeline.verdict(self.seconds)

    @property
    def troubles(self) -> list[Stretch]:
        is_live = not self.camera.is_from_file
        notable = (each for each in self.stretches if each.seconds >= timeline.NOTABLE_S)
        return [each for each in notable if is_live and each.state in timeline.TROUBLES]

    @property
    def painted(self) -> list[Stretch]:
        return timeline.paint(self.stretches, self.start, self.end)

    @property
    def bars(self) -> list[Bar]:
        edges = [self.start + (self.end - self.start) * step / BARS for step in range(BARS + 1)]
        bars, place = [], 0
        for start, end in pairwise(edges):
            (count,) = self._index.execute(
                f"SELECT count(*) {_OF_THE_DAY}", (self.camera.name, start, end)
            ).fetchone()
            bars.append(Bar(start, count, place))
            place += count
        return bars

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Labels for the timeline, each with its share of the way across."""
        length_s = self.end - self.start
        if self.camera.is_from_file:
            # A video that runs past midnight does not begin with the day.
            first = [picture.caption for picture in self.pictures(self.ids(limit=1))]
            begins_s = max(0, first[0].media_time - (first[0].time.timestamp() - self.start)) if first else 0
            return [
                (step / 4, str(timedelta(seconds=round(begins_s + length_s * step / 4)))) for step in range(4)
            ]
        hours = [datetime.combine(self.date, datetime.min.time().replace(hour)) for hour in range(0, 24, 3)]
        return [((hour.timestamp() - self.start) / length_s, f"{hour:%H:%M}") for hour in hours]

    @cached_property
    def missing(self) -> int:
        """How many keyframes never arrived, in gaps that may reach into this day."""
        (count,) = self._index.execute(
            """
            SELECT total(last - first + 1) FROM (
                SELECT first, last,
                    (SELECT time FROM keyframes WHERE series = gaps.series AND sequence < first
                        ORDER BY sequence DESC) AS since,
                    (SELECT time FROM keyframes WHERE series = gaps.series AND sequence > last
                        ORDER BY sequence) AS until
                FROM gaps WHERE series IN (SELECT id FROM series WHERE camera = ?1)
            ) WHERE coalesce(since, until, ?2) < ?3 AND coalesce(until, ?2) >= ?2
            """,
            self._range,
        ).fetchone()
        return int(count)

    def ids(self, place: int = 0, limit: int = -1) -> list[int]:
        query = f"SELECT id {_OF_THE_DAY} ORDER BY time, id LIMIT ? OFFSET ?"
        # One string is much quicker to fetch than 100,000 rows.
        rows = self._index.execute(
            f"SELECT json_group_array(id) FROM ({query})", (*self._range, limit, place)
        )
        return list(json.loads(rows.fetchone()[0]))

    def pictures(self, ids: list[int]) -> list[Picture]:
        return read_pictures(self._index, self.camera.folder, ids)

    def features(self, ids: list[int]) -> dict[int, str]:
        query = (
            "SELECT keyframes.id, json_extract(header, '$.feature') FROM json_each(?) AS wanted"
            " CROSS JOIN keyframes ON keyframes.id = wanted.value ORDER BY wanted.key"
        )
        return dict(map(tuple, self._index.execute(query, (json.dumps(ids),))))

    def nearest_days(self) -> list[date]:
        """The last day before this one that has keyframes, and the first after."""
        times = self._index.execute(
            "SELECT (SELECT max(time) FROM keyframes WHERE camera = ?1 AND time < ?2),"
            " (SELECT min(time) FROM keyframes WHERE camera = ?1 AND time >= ?3)",
            self._range,
        ).fetchone()
        return [local_time(each).date() for each in times if each is not None]

    def _read_spans(self) -> list[Stretch]:
        spans = []
        for (series,) in self._index.execute("SELECT id FROM series WHERE camera = ?", (self.camera.name,)):
            # Only the last few that began earlier can reach into the day.
            rows = self._index.execute(
                "SELECT start, end, state FROM spans WHERE series = ?1 AND start >= ?2 AND start < ?3"
                " UNION ALL SELECT * FROM (SELECT start, end, state FROM spans"
                " WHERE series = ?1 AND start < ?2 ORDER BY start DESC LIMIT 20) WHERE end > ?2",
                (series, self.start, self.end),
            )
            spans += [Stretch(*row) for row in rows]
        return spans
