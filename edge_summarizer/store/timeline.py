"""Reads what a camera was doing when, and which of its pictures were withheld or erased."""

import math
import sqlite3
from collections.abc import Iterator

from edge_summarizer.store.period import OF_CAMERA, Period
from edge_summarizer.store.schema import IS_WATCHING

# On the wire, a blind view is a field beside the state. To a reader it is a state of its own.
_STATE = "CASE WHEN blind THEN 'blind' ELSE state END"
# To SQLite, text is above every number. Without the +, it would read its index from that bound on.
_IS_SPAN = "+start > -2e9 AND end BETWEEN start AND 2e10 AND typeof(state) = 'text' AND withheld < 1e9"


class StoredTimeline:
    """The spans and erasures in an index. Times are Unix seconds, and damaged rows are left out."""

    def __init__(self, index: sqlite3.Connection) -> None:
        self._index = index

    def last_state(self, series: str) -> tuple[float, str, float] | None:
        """The end, the state and the length of the span with the highest number."""
        query = (
            f"SELECT end, {_STATE}, end - start FROM spans WHERE series = ? AND {_IS_SPAN}"
            " ORDER BY number DESC LIMIT 1"
        )
        return next(map(tuple, self._index.execute(query, (series,))), None)

    def states(self, period: Period) -> Iterator[tuple[float, float, str]]:
        """The start, end and state of each span that touches the period.

        Each unbroken run of watching comes as one "quiet" span, whether something moved in it or not.
        """
        yield from self._touching(period, "spans", _STATE, f"NOT {IS_WATCHING} AND {_IS_SPAN}")
        yield from self._touching(period, "watched", "'quiet'", "end BETWEEN start AND 2e10")

    def activity(self, period: Period) -> list[tuple[float, float]]:
        """The start and end of each span in which something moved."""
        spans = self._touching(period, "spans", "NULL", f"state = 'active' AND NOT blind AND {_IS_SPAN}")
        return [span[:2] for span in spans]

    def pruned_until(self, camera: str) -> float:
        """The time before which the camera's timeline is no longer kept, or was never fetched."""
        query = "SELECT number, start FROM spans WHERE series = ? AND start < 2e10 ORDER BY number LIMIT 1"
        firsts = [self._index.execute(query, (series,)).fetchone() for series in self._series_of(camera)]
        starts = [first["start"] for first in firsts if first]
        return min(starts) if starts and (not firsts[0] or firsts[0]["number"] > 1) else -math.inf

    def erasures(self, period: Period) -> list[tuple[float, float, int]]:
        """The start, the end and the number of pictures of each erasure that touches the period."""
        query = (
            f"SELECT since, until, pictures FROM erasures WHERE {OF_CAMERA} AND until >= ?2 AND since < ?3"
            " AND since > -2e9 AND until < 2e10 AND pictures BETWEEN 1 AND 1e9 ORDER BY since"
        )
        return list(map(tuple, self._index.execute(query, period)))

    def withheld(self, period: Period) -> list[tuple[float, float, int]]:
        """The start, end and count of each span that began in the period and had pictures withheld."""
        query = (
            f"SELECT start, end, withheld FROM spans WHERE {OF_CAMERA}"
            f" AND start >= ?2 AND start < ?3 AND withheld AND {_IS_SPAN} ORDER BY start"
        )
        return list(map(tuple, self._index.execute(query, period)))

    def _touching(
        self, period: Period, table: str, state: str, condition: str
    ) -> Iterator[tuple[float, float, str]]:
        select = f"SELECT start, end, {state} FROM {table} WHERE series = ?1 AND {condition}"
        for series in self._series_of(period.camera):
            # Only the last few that began earlier can reach into it.
            yield from self._index.execute(
                f"{select} AND start >= ?2 AND start < ?3"
                f" UNION ALL SELECT * FROM ({select} AND start < ?2 ORDER BY start DESC LIMIT 20)"
                " WHERE end > ?2",
                (series, period.start, period.end),
            )

    def _series_of(self, camera: str) -> list[str]:
        """Oldest first."""
        query = "SELECT id FROM series WHERE camera = ? ORDER BY rowid"
        return [series for (series,) in self._index.execute(query, (camera,))]
