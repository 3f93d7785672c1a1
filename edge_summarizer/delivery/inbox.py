"""What a subscriber keeps on disk."""

import math
import time
from pathlib import Path

from edge_summarizer.delivery.follower import Position, Skipped, Spans, Step, Visits
from edge_summarizer.messages.message import Gap, Keyframe, Span
from edge_summarizer.store.store import Store

# Each status message makes the current span a little longer. It is written this rarely.
SAVE_SPAN_EVERY_S = 20
PRUNE_EVERY_S = 60


class Inbox:
    """A subscriber's folder. What it holds is also the record of how far each series has come."""

    def __init__(self, folder: Path, keep_days: float = math.inf, keep_bytes: float = math.inf) -> None:
        self._store = Store(folder, "subscribe")
        self._saved: dict[str, Span] = {}
        self._keep_days, self._keep_bytes, self._prune_due_s = keep_days, keep_bytes, -math.inf
        try:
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

    def keep(self, step: Step) -> None:
        match step:
            case Keyframe(header, jpeg):
                self._store.add(header, jpeg, time.time())
            case (Gap() as gap) | Skipped(gap):
                self._store.add_gap(gap)
            case Visits(camera, series, span, visits):
                self._store.add_visits(camera, series, span, visits)
            case Spans(camera, series, spans) if self._is_news(series, spans[-1]):
                self._store.add_spans(camera, series, spans, time.time())
                self._saved[series] = spans[-1]

    def keep_name(self, name: str, source: str) -> None:
        with self._store.transaction() as index:
            index.execute("INSERT OR REPLACE INTO names VALUES (?, ?)", (name, source))

    def prune(self) -> None:
        """Costs nothing unless something is due."""
        is_due = self._keep_days < math.inf and time.monotonic() >= self._prune_due_s
        if is_due or self._store.is_over(self._keep_bytes):
            _, is_more_due = self._store.prune(self._keep_days, self._keep_bytes, time.time())
            self._prune_due_s = time.monotonic() + (0 if is_more_due else PRUNE_EVERY_S)

    def close(self) -> None:
        self._store.close()

    def _is_news(self, series: str, span: Span) -> bool:
        saved = self._saved.get(series)
        if saved is None or (saved.number, saved.withheld) != (span.number, span.withheld):
            return True
        return (span.end - saved.end).total_seconds() >= SAVE_SPAN_EVERY_S
