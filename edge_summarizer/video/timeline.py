"""Turns a stream's timestamps, however wrong, into a time that always rises. See docs/cameras.md."""

from collections import deque
from collections.abc import Callable
from time import monotonic

from edge_summarizer.samples import SAMPLES_PER_SECOND

SMALLEST_STEP_SECONDS = 1e-4
# A step back by less than this is a frame out of order. A longer one is a wrap or a reset.
REORDER_SECONDS = 1.0
# Live, a step up to this long is believed even if the frames arrived together.
BURST_STEP_SECONDS = 2.0
# Recorders that write only on motion leave long, true gaps in a file. A step of up to an hour is always
# believed, and a longer one if it lies within the file's stated length. Over a month, a clock was set.
USUAL_FILE_GAP_SECONDS, LONGEST_FILE_GAP_SECONDS = 3600.0, 31 * 86400.0
# A camera's clock may run this much slower than ours before the difference counts as lag.
CLOCK_TOLERANCE = 1.05
# A link cannot hold frames back for this long without being dropped as stalled.
LONGEST_LAG_SECONDS = 15.0
# Cameras that save power or data send a frame in ten seconds. Any may be one, until it has shown its pace.
SLOW_FRAME_SECONDS = 10.0
SLOWEST_FRAME_SECONDS = 20.0
LEAST_STALL_SECONDS = 9.0

Pace = Callable[[float], object]
"""Takes a media time, and waits until that is due."""


class Timeline:
    """The frames of one file or one connection. The first is at zero."""

    def __init__(self, frame_seconds: float, file_seconds: float | None = None) -> None:
        stated = min(file_seconds or LONGEST_FILE_GAP_SECONDS, LONGEST_FILE_GAP_SECONDS)
        self._longest_file_gap = max(stated, USUAL_FILE_GAP_SECONDS)
        self.frame_seconds = frame_seconds
        # How much later than usual the newest frame arrived, as it does after a hiccup of the link.
        self.lag_seconds = 0.0
        # How far the newest frame belongs before the one that came ahead of it, as a B-frame's packet does.
        self.reordered_seconds = 0.0
        # Whether the newest frame was placed by its timestamp, and not by when it was read.
        self.is_stamped = False
        self._time: float | None = None
        self._stamp: float | None = None
        self._offset: float | None = None
        self._arrival: float | None = None
        self._stamps_run_slow = False

    def place(self, stamp: float | None, arrival: float | None = None) -> float:
        """The next frame's media time. `arrival` is the monotonic clock when live, None for a file."""
        waited = None if arrival is None or self._arrival is None else arrival - self._arrival
        self._arrival = arrival
        if stamp == self._stamp or self._stamps_run_slow:
            stamp = None
        self.is_stamped = stamp is not None
        if self._time is None:
            time = 0.0
            self._offset = None if stamp is None else -stamp
        else:
            proposed = self._propose(self._time, stamp, waited)
            time = max(proposed, self._time + SMALLEST_STEP_SECONDS)
            self.reordered_seconds = time - proposed
            if waited is not None:
                self._follow_lag(waited, time - self._time)
        if stamp is not None:
            self._stamp = stamp
        self._time = time
        return time

    def _propose(self, last: float, stamp: float | None, waited: float | None) -> float:
        guess = last + (self.frame_seconds if waited is None else waited)
        if stamp is None:
            return guess
        if self._offset is not None:
            step = stamp + self._offset - last
            longest = (
                self._longest_file_gap if waited is None else waited + self.lag_seconds + BURST_STEP_SECONDS
            )
            if -REORDER_SECONDS < step <= longest:
                if 0 < step <= BURST_STEP_SECONDS:
                    self.frame_seconds += 0.1 * (step - self.frame_seconds)
                return last + step
        self._offset = guess - stamp
        return guess

    def _follow_lag(self, waited: float, step: float) -> None:
        self.lag_seconds = max(0.0, self.lag_seconds + waited - step * CLOCK_TOLERANCE)
        if self.lag_seconds > LONGEST_LAG_SECONDS:
            self._stamps_run_slow = True
            self.lag_seconds = 0.0


def real_time(wait: Callable[[float], object]) -> Pace:
    """A pace that plays a file as if it were live from now on."""
    started = monotonic()
    return lambda media_time: wait(max(0.0, started + media_time - monotonic()))


class Cadence:
    """How far apart frames have been arriving, which tells a slow camera from one that has stalled."""

    REMEMBERED_FRAMES = 20
    # Frames that were buffered come at once, and say nothing about the pace.
    LEARNING_FRAMES, LEARNING_SECONDS = 3, 2.0

    def __init__(self, clock: Callable[[], float] = monotonic) -> None:
        self._clock = clock
        self._gaps: deque[float] = deque(maxlen=self.REMEMBERED_FRAMES)
        self._first_at: float | None = None
        self._last_at = self._waiting_since = clock()
        # Other threads may read it.
        self.frame_seconds = SLOW_FRAME_SECONDS

    @property
    def has_begun(self) -> bool:
        return self._first_at is not None

    @property
    def stall_seconds(self) -> float:
        return max(LEAST_STALL_SECONDS, 3 * self.frame_seconds)

    @property
    def seconds_left(self) -> float:
        """Until the present wait is a stall."""
        return self._waiting_since + self.stall_seconds - self._clock()

    def start_waiting(self) -> None:
        self._waiting_since = self._clock()

    def note_frame(self) -> None:
        now = self._clock()
        if self._first_at is None:
            self._first_at = now
        else:
            self._gaps.append(now - self._last_at)
        self._last_at = now
        if len(self._gaps) >= self.LEARNING_FRAMES and now - self._first_at >= self.LEARNING_SECONDS:
            self.frame_seconds = min(max(self._gaps), SLOWEST_FRAME_SECONDS)


class Sampler:
    """Takes the first frame, then SAMPLES_PER_SECOND at even spacing, or every frame of a slower stream."""

    PERIOD_SECONDS = 1 / SAMPLES_PER_SECOND
    # Containers round timestamps, some to the millisecond.
    ROUNDING_SECONDS = 0.002

    def __init__(self) -> None:
        self._due: float | None = None

    def takes(self, time: float) -> bool:
        if self._due is None:
            self._due = time
        if time < self._due - self.ROUNDING_SECONDS:
            return False
        self._due = max(self._due + self.PERIOD_SECONDS, time + self.PERIOD_SECONDS / 2)
        return True
