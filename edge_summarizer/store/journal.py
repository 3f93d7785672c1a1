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


class Journal:
    """Holds the current span, and says when it has to be written."""

    def __init__(self, last_number: int = 0) -> None:
        self.last_number = last_number
        self.current: Span | None = None
        self._reported_s = self._saved_s = self._active_s = 0.0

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
        if (state != previous.state and not is_held) or blind != previous.blind:
            return self._begin(state, blind, time, now_s, [self.current])
        if now_s - self._saved_s < SAVE_EVERY_S:
            return []
        self._saved_s = now_s
        return [self.current]

    def _continues(self, span: Span, time: datetime, now_s: float) -> bool:
        pause_s = now_s - self._reported_s
        return pause_s <= LONGEST_PAUSE_S and abs((time - span.end).total_seconds() - pause_s) <= CLOCK_STEP_S

    def _begin(
        self, state: State, blind: bool, time: datetime, now_s: float, ended: list[Span]
    ) -> list[Span]:
        self.last_number += 1
        self.current = Span(number=self.last_number, state=state, start=time, end=time, blind=blind)
        self._reported_s = self._saved_s = self._active_s = now_s
        return [*ended, self.current]
