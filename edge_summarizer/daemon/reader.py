"""The thread that reads the camera, and connects again for ever."""

import logging
import math
import random
import threading
import time

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.daemon.backlog import Backlog
from edge_summarizer.errors import UserError
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.frozen import FreezeDetector
from edge_summarizer.video.opening import gpu_decoder
from edge_summarizer.video.source import Source, Tally

log = logging.getLogger(__name__)

FIRST_RETRY_SECONDS = 0.5
LONGEST_RETRY_SECONDS = 10.0
REPEAT_LOG_SECONDS = 600.0
DOWN_AFTER_SECONDS = 10.0
# Every call into FFmpeg times out well before this, a slow name lookup included.
HUNG_AFTER_SECONDS = 120.0


class Reader:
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
        self._last_problem, self._logged_at = "", -math.inf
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
        return self.connected and self.frame_age_seconds < DOWN_AFTER_SECONDS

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
        retry_seconds = FIRST_RETRY_SECONDS
        while True:
            self._attempted_at = time.monotonic()
            try:
                self._read_connection()
            except UserError as error:
                self._log_problem(str(error))
            if self.connected:
                retry_seconds = FIRST_RETRY_SECONDS
            self.connected = False
            # Jitter keeps a site's daemons from all calling a restarted recorder at once.
            if self._stopping.wait(retry_seconds * random.uniform(0.5, 1)):
                return
            retry_seconds = min(2 * retry_seconds, LONGEST_RETRY_SECONDS)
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
            log.info("Watching %s: %s, %dx%d", self.address.label, source.codec, frame.width, frame.height)
            self.connected, self._last_problem = True, ""
        was_frozen = self._freeze.frozen
        self._freeze.look(frame)
        if self._freeze.frozen and not was_frozen:
            log.warning("The picture is frozen: it has not changed for a minute. Still watching")
        elif was_frozen and not self._freeze.frozen:
            log.info("The picture is moving again")
        self.backlog.put(frame)

    def _log_problem(self, problem: str) -> None:
        if problem != self._last_problem or time.monotonic() - self._logged_at > REPEAT_LOG_SECONDS:
            log.warning("Camera down: %s", problem)
            self._last_problem, self._logged_at = problem, time.monotonic()
