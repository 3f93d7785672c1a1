"""The thread that reads the camera, and connects again for ever."""

import logging
import math
import random
import threading
import time
from collections import deque
from collections.abc import Callable

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.daemon.backlog import Backlog
from edge_summarizer.errors import UserError
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import LoginRefusedError, RedirectLoopError, VideoError
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.frozen import FreezeDetector
from edge_summarizer.video.opening import gpu_decoder
from edge_summarizer.video.source import Source, Tally
from edge_summarizer.video.timeline import Cadence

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
LEAST_OVERDUE_SECONDS = 2.0
# Every call into FFmpeg times out well before this, a slow name lookup included.
HUNG_AFTER_SECONDS = 300.0


class Backoff:
    """How long to pause before each new connection."""

    def __init__(self) -> None:
        self._seconds, self._login_seconds = FIRST_RETRY_SECONDS, FIRST_LOGIN_RETRY_SECONDS

    def after(self, problem: Exception | None, watched_seconds: float) -> float:
        if watched_seconds >= WORKING_SESSION_SECONDS:
            self._seconds = FIRST_RETRY_SECONDS
        if watched_seconds >= LOGIN_RETRY_SECONDS:
            self._login_seconds = FIRST_LOGIN_RETRY_SECONDS
        if isinstance(problem, LoginRefusedError | RedirectLoopError):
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


class Reader:
    """Fills a backlog with one camera's samples from a thread of its own, and knows that camera's state."""

    def __init__(self, camera: CameraConfig) -> None:
        """Refuses what no retry could mend."""
        self.address = Address.of_camera(camera)
        if camera.decoder == "cuda":
            gpu_decoder()
        if self.address.is_file:
            with Source(self.address, camera) as source:
                next(source.samples())
        self.backlog = Backlog()
        self.tally = Tally()
        self.reconnects = 0
        self.connected = False
        self.crash: Exception | None = None
        self._camera = camera
        self._freeze = FreezeDetector()
        self._last_time = 0.0
        self._last_sample_at = self._attempted_at = time.monotonic()
        self._connected_at, self._watching = 0.0, ""
        self._cadence = Cadence()
        self._state_log = StateLog()
        self._stopping = threading.Event()
        # A daemon thread, since a read that is waiting on the network cannot be interrupted.
        self._thread = threading.Thread(target=self._run, name="reader", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._stopping.set()
        self._thread.join(0.3)

    @property
    def frame_age_seconds(self) -> float:
        return time.monotonic() - self._last_sample_at

    @property
    def camera_up(self) -> bool:
        return self.connected and self.frame_age_seconds < self._cadence.stall_seconds + 1

    @property
    def is_overdue(self) -> bool:
        """Whether the next sample is not worth waiting for. Between a slow camera's frames, it still is."""
        patience = max(LEAST_OVERDUE_SECONDS, 1.5 * self._cadence.frame_seconds)
        return not self.connected or self.frame_age_seconds > patience

    @property
    def frozen(self) -> bool:
        return self.camera_up and self._freeze.frozen

    @property
    def hung(self) -> bool:
        """A dead camera keeps the reader trying, so it does not count."""
        last_sign = max(self._attempted_at, self.tally.last_packet_at or -math.inf)
        return not self.address.is_file and time.monotonic() - last_sign > HUNG_AFTER_SECONDS

    def _run(self) -> None:
        try:
            if self.address.is_file:
                self._play_file()
            else:
                self._keep_connecting()
        except Exception as error:
            self.crash = error

    def _play_file(self) -> None:
        started = time.monotonic()
        with Source(self.address, self._camera, self.tally) as source:
            for frame in source.samples(pace=lambda at: self._stopping.wait(started + at - time.monotonic())):
                if self._stopping.is_set():
                    return
                self._take(frame, source)
        self.connected = False
        log.info("%s has ended. Its keyframes are served until the daemon is stopped", self.address.label)

    def _keep_connecting(self) -> None:
        backoff = Backoff()
        while True:
            problem = None
            try:
                self._read_connection()
            except UserError as error:
                problem = error
            watched_seconds = self._last_sample_at - self._connected_at if self.connected else 0
            self.connected = False
            pause = backoff.after(problem, watched_seconds)
            if problem:
                note = f". Next try in {pause / 60:.0f} min, or at a restart" if pause >= 60 else ""
                self._state_log.say(logging.WARNING, f"Camera down: {problem}{note}")
            # Its traceback holds the connection's decoder and pictures.
            del problem
            self._attempted_at = time.monotonic() + pause
            if self._stopping.wait(pause):
                return
            self.reconnects += 1

    def _read_connection(self) -> None:
        with Source(self.address, self._camera, self.tally) as source:
            for frame in source.samples(start_time=self._last_time + self.frame_age_seconds):
                if self._stopping.is_set():
                    return
                self._take(frame, source)
        raise VideoError(f"{self.address.label} ended the stream")

    def _take(self, frame: Frame, source: Source) -> None:
        self._last_time, self._last_sample_at = frame.time, time.monotonic()
        if not self.connected:
            self._watching = f"Watching {self.address.label}: {source.codec}, {frame.width}x{frame.height}"
            self._cadence, self._connected_at, self.connected = source.cadence, self._last_sample_at, True
            for warning in source.warnings:
                self._state_log.say(logging.WARNING, warning)
        # With every sample, so that a camera that has stopped flapping is not left as down in the log.
        self._state_log.say(logging.INFO, self._watching)
        was_frozen = self._freeze.frozen
        self._freeze.look(frame)
        if self._freeze.frozen and not was_frozen:
            log.warning("The picture is frozen: it has not changed for a minute. Still watching")
        elif was_frozen and not self._freeze.frozen:
            log.info("The picture is moving again")
        self.backlog.put(frame)
