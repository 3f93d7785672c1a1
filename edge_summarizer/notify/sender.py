"""Sends one address what waits for it, in a thread of its own, so that a dead address delays no other."""

import logging
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from edge_summarizer.notify.addresses import Destination, Notification
from edge_summarizer.notify.alert import Alert
from edge_summarizer.notify.state import AlertState

log = logging.getLogger(__name__)

# With more notifications than this waiting, they go as one summary.
MOST_SINGLE = 5
FIRST_RETRY_SECONDS = 2.0
# Each try may upload a picture, and the link may be metered.
LONGEST_RETRY_SECONDS = 600.0
POLL_SECONDS = 0.5


@dataclass
class _Delivery:
    """The alerts of one notification, and those of the address's recipients who have it."""

    ids: set[int]
    reached: set[str] = field(default_factory=set)


class Sender:
    """An alert leaves the queue once the address has taken it, or has refused it for good."""

    def __init__(
        self, address: Destination, state: AlertState, compose: Callable[[list[Alert]], Notification]
    ) -> None:
        self.address = address
        self.sent = self.failures = self.refused = 0
        self.problem: str | None = None
        self.crash: Exception | None = None
        self._state, self._compose = state, compose
        self._unfinished: list[_Delivery] = []
        self._tried: set[int] = set()
        self._retry_due_seconds, self._retry_seconds = 0.0, FIRST_RETRY_SECONDS
        self._remark: str | None = None
        self._wakeup = threading.Event()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="sender", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def wake(self) -> None:
        self._wakeup.set()

    def stop(self) -> None:
        self._is_stopping = True
        self._wakeup.set()

    def join(self, timeout_seconds: float) -> None:
        self._thread.join(timeout_seconds)

    def send_next(self, clock: Callable[[], float] = time.monotonic) -> bool:
        """Tries one notification. Returns False if none is due."""
        due = set(self._state.due(self.address.key, clock()))
        self._unfinished = [each for each in self._unfinished if each.ids & due]
        fresh = due.difference(*(each.ids for each in self._unfinished))
        may_retry = clock() >= self._retry_due_seconds
        # A new alert brings the next try forward. It also goes ahead of what some recipients already have.
        if fresh and (may_retry or not fresh <= self._tried):
            delivery = _Delivery(_next_batch(self._state.alerts(fresh)))
        elif self._unfinished and may_retry:
            delivery = self._unfinished.pop(0)
        else:
            return False
        if self._send(delivery):
            self._tried, self._retry_due_seconds, self._retry_seconds = set(), 0.0, FIRST_RETRY_SECONDS
            return True
        self._retry_due_seconds, self._retry_seconds = (
            clock() + self._retry_seconds,
            min(2 * self._retry_seconds, LONGEST_RETRY_SECONDS),
        )
        if delivery.reached:
            self._unfinished.append(delivery)
        else:
            self._tried = fresh
        return True

    def _run(self) -> None:
        try:
            while not self._is_stopping:
                if not self.send_next():
                    self._wakeup.wait(POLL_SECONDS)
                    self._wakeup.clear()
        except Exception as error:
            self.crash = error

    def _send(self, delivery: _Delivery) -> bool:
        """Returns whether its alerts are done with."""
        # `forget` may have erased them a moment ago.
        if not (alerts := self._state.alerts(delivery.ids)):
            return True
        notification, label = self._compose(list(alerts.values())), self.address.label
        outcome = self.address.send(notification, delivery.reached)
        earlier, self.problem = self.problem, outcome.problem
        self.failures += bool(outcome.problem)
        if outcome.is_temporary:
            if outcome.problem != earlier:
                log.warning("%s: %s. It will be tried again", label, outcome.problem)
            return False
        self._state.remove(alerts)
        if outcome.problem:
            self.refused += len(alerts)
            log.error("%s: %s. Gave up on %r", label, outcome.problem, notification.title)
            return True
        self.sent += 1
        log.info("%s: sent %r", label, notification.title)
        if outcome.remark and outcome.remark != self._remark:
            self._remark = outcome.remark
            log.warning("%s: sent without the picture, as %s", label, outcome.remark)
        return True


def _next_batch(due: dict[int, Alert]) -> set[int]:
    """The oldest batch, or all of them if there are many. A digest goes last, and by itself."""
    batches: dict[tuple[str, float], set[int]] = {}
    for number, alert in due.items():
        if alert.what != "digest":
            batches.setdefault((alert.label, alert.batch), set()).add(number)
    if len(batches) > MOST_SINGLE:
        return set().union(*batches.values())
    return next(iter(batches.values()), set(due))
