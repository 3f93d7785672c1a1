"""Stores every picture, and numbers those that the budget admits."""

from datetime import datetime
from pathlib import Path
from typing import Self

from edge_summarizer.config.schema import BudgetConfig
from edge_summarizer.messages.message import (
    Header,
    Keyframe,
    Span,
    State,
    SubjectMessage,
    Visit,
    new_series_id,
    topic,
)
from edge_summarizer.store.budget import Budget, Offer
from edge_summarizer.store.journal import Journal
from edge_summarizer.store.records import Origin
from edge_summarizer.store.store import Store


class Recorder:
    """Adds a new series to a folder, and leaves what is already there alone.

    `now_seconds` is the caller's clock for intervals. For a file, that is stream time.
    """

    origin: Origin = "summarize"

    def __init__(self, folder: Path, camera: str, budget: BudgetConfig) -> None:
        self.camera = camera
        self.series = new_series_id()
        self.newest = 0
        self.withheld = 0
        self.last_subject = self._subject_offset = 0
        self.journal = Journal()
        self.present: dict[int, Visit] = {}
        self._budget = Budget(budget)
        self._now_seconds = 0.0
        self.store = Store(folder, self.origin)

    def record(self, keyframe: Keyframe, now_seconds: float) -> Header | None:
        """The header to publish, or None if the budget withholds the picture."""
        subjects = tuple(
            each.model_copy(update={"id": self.subject_id(each.id)}) for each in keyframe.header.subjects
        )
        stamp = {"camera": self.camera, "series": self.series, "subjects": subjects}
        unnumbered = keyframe.header.model_copy(update=stamp)
        header = self._numbered(unnumbered, self.newest + 1)
        if not self._budget.admit(offer_of(header, len(keyframe.jpeg), now_seconds)):
            self.withheld += 1
            self.journal.note_withheld()
            self._keep(unnumbered, keyframe.jpeg, now_seconds)
            return None
        self._keep(header, keyframe.jpeg, now_seconds)
        self.newest = header.sequence
        return header

    def note_subject(self, message: SubjectMessage) -> SubjectMessage:
        """The message to publish, with its lasting id. `keep_visit` stores it."""
        number = self.subject_id(message.id)
        arrived = self.present.pop(number, message).arrived
        stamp = {"id": number, "camera": self.camera, "series": self.series, "arrived": arrived}
        message = message.model_copy(update=stamp)
        if message.event != "left":
            self.present[number] = message.visit
        return message

    def keep_visit(self, message: SubjectMessage) -> None:
        self.store.add_visits(self.camera, self.series, self.journal.note_visit(), [message.visit])

    def is_view_due(self, now_seconds: float) -> bool:
        """Whether the budget withheld a changed view, and has room for a picture of it now."""
        return self._budget.is_view_due(now_seconds)

    def subject_id(self, core_id: int) -> int:
        """The id, never reused in this series, of the subject that the summarizer knows by that number."""
        self.last_subject = max(self.last_subject, self._subject_offset + core_id)
        return self._subject_offset + core_id

    def begin_subjects(self) -> None:
        """Call when a new summarizer takes over, as it counts from 1 again."""
        self._subject_offset = self.last_subject

    def observe(self, state: State, time: datetime, now_seconds: float, blind: bool = False) -> None:
        """Feeds the review page's timeline. Call it about once a second."""
        self._now_seconds = now_seconds
        if spans := self.journal.observe(state, time, now_seconds, blind):
            self._keep_spans(spans)

    def close(self) -> None:
        try:
            if spans := self.journal.count_withheld():
                self._keep_spans(spans)
        finally:
            self.store.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _numbered(self, header: Header, sequence: int) -> Header:
        return header.model_copy(update={"series": self.series, "sequence": sequence})

    def _keep(self, header: Header, jpeg: bytes, now_seconds: float) -> None:
        self.store.add(header, jpeg, now_seconds)

    def _keep_spans(self, spans: list[Span]) -> None:
        self.store.add_spans(self.camera, self.series, spans, self._now_seconds)


def offer_of(header: Header, jpeg_size: int, now_seconds: float) -> Offer:
    """The budget is charged for all three frames of a keyframe."""
    size = len(topic("keyframe", header.camera)) + len(header.to_json()) + jpeg_size
    return Offer(now_seconds, header.score, size, header.reason == "scene", header.blind)
