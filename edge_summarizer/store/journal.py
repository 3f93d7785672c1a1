"""Turns a report every second into spans, the record of what a camera was doing when."""

from datetime import datetime

from edge_summarizer.messages.message import Span, State

# Bursts of activity closer than this are one span.
ACTIVITY_HOLD_SECONDS = 5
# Nothing is claimed about a longer pause between two reports, or across a step of the wall clock.
LONGEST_PAUSE_SECONDS = 30
CLOCK_STEP_SECONDS = 5
# An unchanged state is written this rarely, to spare flash storage.
SAVE_EVERY_SECONDS = 60
# A span that counts withheld pictures is no longer than this, so that it also says when.
# The same holds for a span with visits, since catch-up sends all of a span's visits at once.
WITHHELD_SPAN_SECONDS = 300


class Journal:
    """Holds the current span, and says when it has to be written."""

    def __init__(self, last_number: int = 0) -> None:
        self.last_number = last_number
        self.current: Span | None = None
        self._reported_seconds = self._saved_seconds = self._active_seconds = 0.0
        self._uncounted = 0
        self._visited = 0

    def note_visit(self) -> int:
        """Returns the number of the span that it belongs to."""
        self._visited = self.last_number + (self.current is None)
        return self._visited

    def note_withheld(self) -> None:
        """The next report puts it in a span."""
        self._uncounted += 1

    def count_withheld(self) -> list[Span]:
        """Adds what was noted to the current span. Returns that span, if there is one, to be saved."""
        if self.current is None:
            return []
        self.current = self.current.model_copy(update={"withheld": self.current.withheld + self._uncounted})
        self._uncounted = 0
        return [self.current]

    def observe(self, state: State, time: datetime, now_seconds: float, blind: bool = False) -> list[Span]:
        """Returns the spans that are due to be saved. `time` only labels them."""
        previous = self.current
        if previous and not self._continues(previous, time, now_seconds):
            return self._begin(state, blind, time, now_seconds, [previous])
        if previous is None:
            return self._begin(state, blind, time, now_seconds, [])
        self.current = previous.model_copy(update={"end": max(time, previous.end)})
        self._reported_seconds = now_seconds
        if state == "active":
            self._active_seconds = now_seconds
        is_held = (previous.state, state) == (
            "active",
            "quiet",
        ) and now_seconds - self._active_seconds < ACTIVITY_HOLD_SECONDS
        is_long = (time - previous.start).total_seconds() >= WITHHELD_SPAN_SECONDS
        is_full = is_long and (previous.withheld or self._uncounted or self._visited == previous.number)
        if (state != previous.state and not is_held) or blind != previous.blind or is_full:
            return self._begin(state, blind, time, now_seconds, [self.current])
        if now_seconds - self._saved_seconds < SAVE_EVERY_SECONDS and not self._uncounted:
            return []
        self._saved_seconds = now_seconds
        return self.count_withheld()

    def _continues(self, span: Span, time: datetime, now_seconds: float) -> bool:
        pause_seconds = now_seconds - self._reported_seconds
        return (
            pause_seconds <= LONGEST_PAUSE_SECONDS
            and abs((time - span.end).total_seconds() - pause_seconds) <= CLOCK_STEP_SECONDS
        )

    def _begin(
        self, state: State, blind: bool, time: datetime, now_seconds: float, ended: list[Span]
    ) -> list[Span]:
        self.last_number += 1
        self.current = Span(number=self.last_number, state=state, start=time, end=time, blind=blind)
        self._reported_seconds = self._saved_seconds = self._active_seconds = now_seconds
        return [*ended, *self.count_withheld()]
