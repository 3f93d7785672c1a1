"""Sends one address what waits for it, in a thread of its own, so that a dead one delays no other."""

import logging
import threading
import time
from collections.abc import Callable

from edge_summarizer.notify.addresses import Address, Notification
from edge_summarizer.notify.state import Alert, State

log = logging.getLogger(__name__)

# With more than this waiting, they go as one summary.
MOST_SINGLE_ALERTS = 5
FIRST_RETRY_S = 2.0
# Each try may upload a picture, and the link may be metered.
LONGEST_RETRY_S = 600.0


class Courier:
    """It tries until the address takes it. A crash just then is the one way to send something twice."""

    def __init__(
        self, address: Address, state: State, compose: Callable[[list[Alert]], Notification]
    ) -> None:
        self.address = address
        self.sent = self.failures = 0
        self.problem: str | None = None
        self.crash: Exception | None = None
        self._state, self._compose = state, compose
        self._bell = threading.Event()
        self._is_stopping = False
        self._thread = threading.Thread(target=self._run, name="courier", daemon=True)
        self._thread.start()

    def wake(self) -> None:
        """Something may be due. After a failure, only a new alert brings the next try forward."""
        self._bell.set()

    def stop(self) -> None:
        self._is_stopping = True
        self._bell.set()

    def join(self, timeout_s: float) -> None:
        self._thread.join(timeout_s)

    def _run(self) -> None:
        try:
            self._deliver()
        except Exception as error:
            self.crash = error

    def _deliver(self) -> None:
        retry_s = FIRST_RETRY_S
        while not self._is_stopping:
            due = self._state.due(self.address.key)
            if not due:
                self._wait(None)
            elif self._send(_next_batch(due)):
                retry_s = FIRST_RETRY_S
            else:
                self._wait_for_more_than(due, retry_s)
                retry_s = min(2 * retry_s, LONGEST_RETRY_S)

    def _wait(self, timeout_s: float | None) -> None:
        self._bell.wait(timeout_s)
        self._bell.clear()

    def _wait_for_more_than(self, due: dict[int, Alert], timeout_s: float) -> None:
        deadline_s = time.monotonic() + timeout_s
        while not self._is_stopping and time.monotonic() < deadline_s:
            self._wait(deadline_s - time.monotonic())
            if self._state.due(self.address.key).keys() != due.keys():
                return

    def _send(self, batch: dict[int, Alert]) -> bool:
        notification = self._compose(list(batch.values()))
        earlier, self.problem = self.problem, self.address.send(notification)
        if self.problem:
            self.failures += 1
            if self.problem != earlier:
                log.warning("%s: %s. It will be tried again", self.address.label, self.problem)
            return False
        self._state.remove(list(batch))
        self.sent += 1
        log.info("%s: sent %r", self.address.label, notification.title)
        return True


def _next_batch(due: dict[int, Alert]) -> dict[int, Alert]:
    alerts = {number: alert for number, alert in due.items() if alert.what != "digest"}
    if len(alerts) > MOST_SINGLE_ALERTS:
        return alerts
    return dict([next(iter((alerts or due).items()))])
