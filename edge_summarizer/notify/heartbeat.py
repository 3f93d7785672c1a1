"""Tells an outside monitor that all is well. When the pings stop, it is the monitor that raises the alarm."""

import logging
import threading
import time

import requests

log = logging.getLogger(__name__)

EVERY_SECONDS = 120.0
RETRY_SECONDS = 30.0
TIMEOUT_SECONDS = 20.0


def ping(url: str) -> str | None:
    """What went wrong, or None. The words leave the address out, since it holds a token."""
    try:
        with requests.get(url, timeout=TIMEOUT_SECONDS, stream=True) as response:
            return None if response.ok else f"the server answered with HTTP status {response.status_code}"
    except requests.RequestException:
        return "the server could not be reached"


class Heartbeat:
    """The main loop drives it, so that a `notify` which hangs stops pinging too."""

    def __init__(self, url: str) -> None:
        self.problem: str | None = None
        self._url = url
        self._due_seconds = 0.0
        self._trouble: str | None = None

    def tick(self, trouble: str | None, now_seconds: float) -> None:
        """`trouble` says what is not well, if anything."""
        if now_seconds < self._due_seconds:
            return
        if trouble and trouble != self._trouble:
            log.warning("heartbeat: held back, as %s", trouble)
        self._trouble = trouble
        if not trouble:
            self._due_seconds = now_seconds + EVERY_SECONDS
            threading.Thread(target=self._ping, name="heartbeat", daemon=True).start()

    def _ping(self) -> None:
        earlier, self.problem = self.problem, ping(self._url)
        if self.problem:
            self._due_seconds = time.monotonic() + RETRY_SECONDS
            if self.problem != earlier:
                log.warning("heartbeat: %s. It will be tried again", self.problem)
