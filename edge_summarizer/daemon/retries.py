"""When a stream that failed is tried again, and how often that is logged."""

import logging
import math
import random
import time
from collections import deque
from collections.abc import Callable

from edge_summarizer.video.failures import LoginRefusedError, RedirectLoopError

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 10.0
# A connection that gave pictures for less than this does not shorten the pause.
WORKING_SESSION_SECONDS = 3.0
# Recorders lock a host out after a few wrong logins. The first pause is short, since some refuse all
# logins while they start.
FIRST_LOGIN_RETRY_SECONDS = 60.0
LOGIN_RETRY_SECONDS = 600.0
REPEAT_LOG_SECONDS = 600.0
MOST_REPEATS = 2


class Backoff:
    """How long to pause before each new connection."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._seconds, self._login_seconds = FIRST_RETRY_SECONDS, FIRST_LOGIN_RETRY_SECONDS
        self._other_refused_at = -math.inf

    def after_other_streams_refusal(self) -> float:
        """That try takes the place of this stream's early second one. Returns the other stream's pause."""
        self._other_refused_at = self._clock()
        return LOGIN_RETRY_SECONDS

    def after(self, problem: Exception | None, watched_seconds: float) -> float:
        if watched_seconds >= WORKING_SESSION_SECONDS:
            self._seconds = FIRST_RETRY_SECONDS
        if watched_seconds >= LOGIN_RETRY_SECONDS:
            self._login_seconds = FIRST_LOGIN_RETRY_SECONDS
        if isinstance(problem, LoginRefusedError | RedirectLoopError):
            if self._clock() - self._other_refused_at < LOGIN_RETRY_SECONDS:
                self._login_seconds = LOGIN_RETRY_SECONDS
            pause, self._login_seconds = self._login_seconds, LOGIN_RETRY_SECONDS
            return pause
        pause, self._seconds = self._seconds, min(2 * self._seconds, LONGEST_RETRY_SECONDS)
        # Jitter keeps a site's daemons from all calling a restarted recorder at once.
        return pause * random.uniform(0.5, 1)


class StateLog:
    """Logs the camera's state when it changes. A camera that flaps does not flood the log."""

    def __init__(self, clock: Callable[[], float] = time.monotonic) -> None:
        self._clock = clock
        self._last = ""
        self._recent: deque[tuple[float, str]] = deque()

    def say(self, level: int, line: str) -> None:
        """A warning that still holds is said again after a while."""
        while self._recent and self._clock() - self._recent[0][0] > REPEAT_LOG_SECONDS:
            self._recent.popleft()
        repeats = sum(line == said for _, said in self._recent)
        if repeats >= MOST_REPEATS or (line == self._last and (repeats or level < logging.WARNING)):
            return
        log.log(level, "%s", line)
        self._last = line
        self._recent.append((self._clock(), line))


def with_next_try(problem: Exception | str, pause: float) -> str:
    return f"{problem}. Next try in {pause / 60:.0f} min, or at a restart" if pause >= 60 else str(problem)
