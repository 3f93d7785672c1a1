"""What a subscriber keeps on disk."""

import math
from pathlib import Path

from edge_summarizer.delivery.follower import FetchedVisits, Position, Skipped, Spans, Update
from edge_summarizer.messages.message import Gap, Keyframe, Span
from edge_summarizer.store.retention import SubscriberRetention
from edge_summarizer.store.store import Store

# Each status message makes the current span a little longer. It is written this rarely.
SAVE_SPAN_EVERY_SECONDS = 20


class Inbox:
    """A subscriber's folder. What it holds is also the record of how far each series has come."""

    def __init__(self, folder: Path, keep_days: float = math.inf, keep_bytes: float = math.inf) -> None:
        self._store = Store(folder, "subscribe")
        self._saved: dict[str, Span] = {}
        try:
            self._retention = SubscriberRetention(self._store, keep_days, keep_bytes)
            rows = self._store.progress()
            with self._store.transaction() as index:
                marks = index.execute("SELECT * FROM marks ORDER BY sequence").fetchall()
                self.name_holders: dict[str, str] = dict(map(tuple, index.execute("SELECT * FROM names")))
        except BaseException:
            self._store.close()
            raise
        self.positions = {series: Position(newest, span) for series, _, newest, span in rows}
        for series, run, sequence, mark in marks:
            if series in self.positions and isinstance(sequence, int) and 0 < sequence < 2**53:
                self.positions[series].note_mark(run, sequence, str(mark))
        self.names_of_series = {series: camera for series, camera, _, _ in rows}
        self.cameras = frozenset(self.names_of_series.values())

    def keep(self, update: Update) -> None:
        match update:
            case Keyframe(header, jpeg):
                self._retention.prune(len(jpeg))
                self._store.add(header, jpeg, self._retention.clock.now_seconds())
            case (Gap() as gap) | Skipped(gap):
                self._store.add_gap(gap)
            case FetchedVisits(camera, series, span, visits):
                self._store.add_visits(camera, series, span, visits)
            case Spans(camera, series, spans) if self._is_news(series, spans[-1]):
                self._store.add_spans(camera, series, spans, self._retention.clock.now_seconds())
                self._saved[series] = spans[-1]

    def keep_name(self, name: str, source: str) -> None:
        with self._store.transaction() as index:
            index.execute("INSERT OR REPLACE INTO names VALUES (?, ?)", (name, source))

    def prune(self) -> None:
        """Costs nothing unless something is due."""
        self._retention.prune()

    def close(self) -> None:
        self._retention.save_clock()
        self._store.close()

    def _is_news(self, series: str, span: Span) -> bool:
        saved = self._saved.get(series)
        if saved is None or (saved.number, saved.withheld) != (span.number, span.withheld):
            return True
        return (span.end - saved.end).total_seconds() >= SAVE_SPAN_EVERY_SECONDS
