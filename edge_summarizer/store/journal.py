"""Turns a report every second into spans, the record of what a camera was doing when."""

from datetime import datetime

from edge_summarizer.messages.message import Span, State

# Bursts of activity closer than this are one span.
ACTIVITY_HOLD_S = 5
# Nothing is claimed about a longer pause between two reports, or across a step of the wall clock.
LONGEST_PAUSE_S = 30
CLOCK_STEP_S = 5
# An unchanged state is written this rarely, to spare flash storage.
SAVE_EVERY_S = 60
# A span that counts withheld pictures is no longer than this, so that it also says when.
# Nor is one with visits, since catch-up sends them by the span.
WITHHELD_SPAN_S = 300


class Journal:
    """Holds the current span, and says when it has to be written."""

    def __init__(self, last_number: int = 0) -> None:
        self.last_number = last_number
        self.current: Span | None = None
        self._reported_s = self._saved_s = self._active_s = 0.0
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

    def observe(self, state: State, time: datetime, now_s: float, blind: bool = False) -> list[Span]:
        """Returns the spans that are due to be saved. `time` labels them; `now_s` measures intervals."""
        previous = self.current
        if previous and not self._continues(previous, time, now_s):
            return self._begin(state, blind, time, now_s, [previous])
        if previous is None:
            return self._begin(state, blind, time, now_s, [])
        self.current = previous.model_copy(update={"end": max(time, previous.end)})
        self._reported_s = now_s
        if state == "active":
            self._active_s = now_s
        is_held = (previous.state, state) == ("active", "quiet") and now_s - self._active_s < ACTIVITY_HOLD_S
        is_long = (time - previous.start).total_seconds() >= WITHHELD_SPAN_S
        is_full = is_long and (previous.withheld or self._uncounted or self._visited == previous.number)
        if (state != previous.state and not is_held) or blind != previous.blind or is_full:
            return self._begin(state, blind, time, now_s, [self.current])
        if now_s - self._saved_s < SAVE_EVERY_S and not self._uncounted:
            return []
        self._saved_s = now_s
        return self.count_withheld()

    def _continues(self, span: Span, time: datetime, now_s: float) -> bool:
        pause_s = now_s - self._reported_s
        return pause_s <= LONGEST_PAUSE_S and abs((time - span.end).total_seconds() - pause_s) <= CLOCK_STEP_S

    def _begin(
        self, state: State, blind: bool, time: datetime, now_s: float, ended: list[Span]
    ) -> list[Span]:
        self.last_number += 1
        self.current = Span(number=self.last_number, state=state, start=time, end=time, blind=blind)
        self._reported_s = self._saved_s = self._active_s = now_s
        return [*ended, *self.count_withheld()]
