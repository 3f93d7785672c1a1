"""A clock that counts only time that has certainly passed. docs/design/clock.md gives the reasons."""

import ctypes
import sys
import time
from itertools import pairwise
from pathlib import Path

from edge_summarizer.messages.message import Model

DAY_SECONDS = 86400
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
# `ntp_adjtime` returns this while the kernel's clock is not synchronised.
TIME_ERROR = 5
# The wall clock is believed once it has been synchronised for this long, with no step above this size.
STEADY_SECONDS, LARGEST_STEP_SECONDS = 600, 5
# This many fit in the ledger beside a full budget.
MOST_PAUSES = 100


class Clocks:
    """The host's clocks. A test passes its own."""

    def monotonic_seconds(self) -> float:
        # Unlike Linux's monotonic clock, this one also counts the time that the host was suspended.
        return time.clock_gettime(time.CLOCK_BOOTTIME) if sys.platform == "linux" else time.monotonic()

    def wall_ns(self) -> int:
        return time.time_ns()

    def changed_ns(self, path: Path) -> int:
        return path.stat().st_ctime_ns

    def boot(self) -> str | None:
        """An id that changes when the monotonic clock starts again."""
        return BOOT_ID.read_text().strip() if BOOT_ID.exists() else None

    def is_synchronised(self) -> bool:
        """Whether the kernel says that a time server sets the wall clock. Only Linux is asked."""
        # A `struct timex` of zeros only reads. The buffer is larger than the struct on any machine.
        timex = ctypes.create_string_buffer(512)
        return sys.platform == "linux" and bool(0 <= ctypes.CDLL(None).ntp_adjtime(timex) < TIME_ERROR)


HOST_CLOCKS = Clocks()


class ClockState(Model):
    """What a running clock needs to carry on after a restart."""

    version: int = 1
    clock_s: float
    boot: str | None = None
    monotonic_s: float = 0
    zero_seconds: float | None = None
    """The true Unix time less the running clock, when the wall clock was last believed."""
    stopped_seconds: float | None = None
    """The reading at which the host was first switched off since then."""
    pauses: list[tuple[float, int]] = []  # noqa: RUF012  (pydantic copies it)
    """For each time that the host was off, the reading and the seconds that passed."""


class RunningClock:
    """Seconds in a folder's life while its host was on, whatever the wall clock says.

    The time that the host was off is added to the age of older things, once it is known.
    """

    def __init__(self, saved: ClockState | None, latest_row_seconds: float, clocks: Clocks) -> None:
        self._clocks, self._boot = clocks, clocks.boot()
        saved = saved or ClockState(clock_s=latest_row_seconds)
        # After a crash, the index may be a little ahead of what was saved. One that is far ahead is wrong.
        start_seconds = (
            latest_row_seconds if 0 < latest_row_seconds - saved.clock_s < DAY_SECONDS else saved.clock_s
        )
        self._zero_seconds, self._stopped_seconds, self._pauses = (
            saved.zero_seconds,
            saved.stopped_seconds,
            list(saved.pauses),
        )
        if self._boot and self._boot == saved.boot:
            start_seconds = max(start_seconds, saved.clock_s + clocks.monotonic_seconds() - saved.monotonic_s)
        elif self._stopped_seconds is None:
            self._stopped_seconds = start_seconds
        self._offset_seconds = start_seconds - clocks.monotonic_seconds()
        self._steady: tuple[float, float] | None = None

    def now_seconds(self) -> float:
        return self._offset_seconds + self._clocks.monotonic_seconds()

    def ago_seconds(self, seconds: float) -> float:
        """Whatever carries an earlier reading than this is certainly older than that many seconds."""
        reading_seconds = self.now_seconds()
        for stopped_seconds, off_seconds in reversed(self._pauses):
            if reading_seconds - seconds >= stopped_seconds:
                break
            seconds, reading_seconds = (
                max(0.0, seconds - (reading_seconds - stopped_seconds) - off_seconds),
                stopped_seconds,
            )
        return reading_seconds - seconds

    def check_wall_clock(self) -> None:
        """Finds out how long the host was off, if the wall clock can be believed. Call it now and then."""
        now_seconds = self.now_seconds()
        zero_seconds = self._clocks.wall_ns() / 1e9 - now_seconds
        if not self._clocks.is_synchronised():
            self._steady = None
        elif self._steady is None or abs(zero_seconds - self._steady[1]) > LARGEST_STEP_SECONDS:
            self._steady = now_seconds, zero_seconds
        elif now_seconds - self._steady[0] >= STEADY_SECONDS:
            if (
                self._stopped_seconds is not None
                and self._zero_seconds is not None
                and zero_seconds > self._zero_seconds
            ):
                self._add_pause(self._stopped_seconds, int(zero_seconds - self._zero_seconds))
            self._zero_seconds, self._stopped_seconds = zero_seconds, None

    def drop_pauses_before(self, reading_seconds: float) -> None:
        self._pauses = [pause for pause in self._pauses if pause[0] >= reading_seconds]

    def state(self) -> ClockState:
        return ClockState(
            clock_s=self.now_seconds(),
            boot=self._boot,
            monotonic_s=self._clocks.monotonic_seconds(),
            zero_seconds=self._zero_seconds,
            stopped_seconds=self._stopped_seconds,
            pauses=self._pauses,
        )

    def _add_pause(self, stopped_seconds: float, off_seconds: int) -> None:
        self._pauses.append((round(stopped_seconds, 1), off_seconds))
        if len(self._pauses) > MOST_PAUSES:
            # The shortest two in a row become one at the earlier place, which makes nothing look older.
            sums = [first[1] + second[1] for first, second in pairwise(self._pauses)]
            place = sums.index(min(sums))
            self._pauses[place : place + 2] = [(self._pauses[place][0], sums[place])]
