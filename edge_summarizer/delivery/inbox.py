"""A subscriber's folder. What it holds is also the record of how far each series has come."""

from pathlib import Path

from edge_summarizer.delivery.follower import Position, Skipped, Spans, Step
from edge_summarizer.messages.message import Gap, Keyframe, Span
from edge_summarizer.store.store import Store

# Each status message makes the current span a little longer. It is written this rarely.
SAVE_SPAN_EVERY_S = 20


class Inbox:
    def __init__(self, folder: Path) -> None:
        self._store = Store(folder, "subscribe")
        self._saved: dict[str, Span] = {}
        try:
            with self._store.transaction() as index:
                rows = index.execute(
                    "SELECT id, camera, newest, (SELECT max(number) FROM spans WHERE series = id) FROM series"
                ).fetchall()
        except BaseException:
            self._store.close()
            raise
        self.positions = {series: Position(newest, span or 0) for series, _, newest, span in rows}
        self.cameras = frozenset(camera for _, camera, _, _ in rows)

    def keep(self, step: Step) -> None:
        match step:
            case Keyframe(header, jpeg):
                self._store.add(header, jpeg)
            case (Gap() as gap) | Skipped(gap):
                self._store.add_gap(gap)
            case Spans(camera, series, spans) if self._is_news(series, spans[-1]):
                self._store.add_spans(camera, series, spans)
                self._saved[series] = spans[-1]

    def close(self) -> None:
        self._store.close()

    def _is_news(self, series: str, span: Span) -> bool:
        saved = self._saved.get(series)
        if saved is None or saved.number != span.number:
            return True
        return (span.end - saved.end).total_seconds() >= SAVE_SPAN_EVERY_S
