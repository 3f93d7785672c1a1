"""Decides when the waiting alerts may go: it wakes the senders, holds a backlog back, and ages the queue."""

import logging
import time
from collections.abc import Callable

from edge_summarizer.notify.addresses import AddressBook, Notification
from edge_summarizer.notify.alert import Alert
from edge_summarizer.notify.sender import Sender
from edge_summarizer.notify.state import AlertState

log = logging.getLogger(__name__)

# A backlog's alerts wait until all cameras have been caught up with for this long, and then go together.
SETTLE_SECONDS = 2.0
LONGEST_HOLD_SECONDS = 600.0
STOP_SECONDS = 5.0
# Waiting alerts are aged this many times within `retention.days`.
AGEING_STEPS = 72


class Dispatcher:
    """It starts a sender for each address. An alert that has waited for `keep_days` is dropped."""

    def __init__(
        self,
        book: AddressBook,
        state: AlertState,
        compose: Callable[[list[Alert]], Notification],
        keep_days: float,
    ) -> None:
        self._state, self._longest_wait_seconds = state, keep_days * 86400
        if dropped := state.drop_all_but(book.all):
            log.warning("Dropped %d alerts for addresses that are no longer in the config", dropped)
        # What a crash left unsent is held, so that it goes together with what the cameras have stored since.
        state.hold()
        self._behind_seconds = self._aged_seconds = time.monotonic()
        self._held_since_seconds: float | None = self._behind_seconds
        self.senders = [Sender(each, state, compose) for each in book.all.values()]
        for sender in self.senders:
            sender.start()

    def on_alerts(self, is_held: bool = False) -> None:
        """Call this after adding alerts to the state."""
        if is_held:
            self._behind_seconds = time.monotonic()
            self._held_since_seconds = self._held_since_seconds or self._behind_seconds
        else:
            for sender in self.senders:
                sender.wake()

    def tick(self, is_catching_up: bool) -> None:
        """Call this each second. It raises the error that has ended a sender's thread."""
        for sender in self.senders:
            if sender.crash:
                raise sender.crash
        now_seconds = time.monotonic()
        if is_catching_up:
            self._behind_seconds = now_seconds
        self._release_backlog(now_seconds)
        self._expire_alerts(now_seconds)

    def close(self) -> None:
        deadline_seconds = time.monotonic() + STOP_SECONDS
        for sender in self.senders:
            sender.stop()
        for sender in self.senders:
            sender.join(max(0, deadline_seconds - time.monotonic()))

    def _release_backlog(self, now_seconds: float) -> None:
        if self._held_since_seconds and now_seconds >= min(
            self._behind_seconds + SETTLE_SECONDS, self._held_since_seconds + LONGEST_HOLD_SECONDS
        ):
            self._held_since_seconds = None
            self._state.release()
            self.on_alerts()

    def _expire_alerts(self, now_seconds: float) -> None:
        passed_seconds = now_seconds - self._aged_seconds
        if passed_seconds >= min(self._longest_wait_seconds / AGEING_STEPS, 3600):
            self._aged_seconds = now_seconds
            if dropped := self._state.expire(passed_seconds, self._longest_wait_seconds):
                log.warning("Dropped %d alerts that have waited for longer than retention.days", dropped)
