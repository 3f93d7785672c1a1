"""The thread that reads the camera, and connects again for ever."""

import logging
import math
import time

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.daemon.backlog import Backlog
from edge_summarizer.daemon.reading_thread import ReadingThread
from edge_summarizer.daemon.retries import Backoff, StateLog, with_next_try
from edge_summarizer.errors import UserError
from edge_summarizer.video.address import Address
from edge_summarizer.video.batching import ReadBatching
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.frame import Frame, Orientation
from edge_summarizer.video.frozen import FreezeDetector
from edge_summarizer.video.nvdec import gpu_decoder
from edge_summarizer.video.packets import PacketRing
from edge_summarizer.video.picture_stream.thumbnails import LONGEST_OFFSET_SECONDS, Thumbnails
from edge_summarizer.video.source import ReadCounts, VideoSource
from edge_summarizer.video.timeline import Cadence, real_time

log = logging.getLogger(__name__)

LEAST_OVERDUE_SECONDS = 2.0
# Every call into FFmpeg times out well before this, a slow name lookup included.
HUNG_AFTER_SECONDS = 300.0


class Reader(ReadingThread):
    """Fills a backlog with one camera's samples from a thread of its own, and knows that camera's state."""

    def __init__(self, camera: CameraConfig, ring: PacketRing | None = None) -> None:
        """Raises for faults that reconnecting cannot mend, such as an unreadable file or no GPU decoder."""
        super().__init__("reader")
        self.address = Address.of_camera(camera)
        if camera.decoder == "cuda":
            gpu_decoder()
        if self.address.is_file:
            with VideoSource(self.address, camera) as source:
                next(source.samples())
        # Thumbnails match samples to the picture stream. Samples may wait longer, since it can lag.
        self.thumbnails = Thumbnails() if camera.picture_url else None
        self.backlog = Backlog(extra_wait_seconds=LONGEST_OFFSET_SECONDS if self.thumbnails else 0)
        self.backoff = Backoff()
        self.counts = ReadCounts()
        self.ring, self.orientation = ring, Orientation()
        self.reconnects = 0
        self.connected = False
        self._camera = camera
        self._freeze = FreezeDetector()
        self._last_time = 0.0
        self._last_sample_at = self._attempted_at = time.monotonic()
        self._connected_at, self._watching = 0.0, ""
        self._cadence = Cadence()
        self._state_log = StateLog()

    @property
    def frame_age_seconds(self) -> float:
        return time.monotonic() - self._last_sample_at

    @property
    def camera_up(self) -> bool:
        return self.connected and self.frame_age_seconds < self._cadence.stall_seconds + 1

    @property
    def is_overdue(self) -> bool:
        """Whether the camera is disconnected, or its next sample is late for its frame rate."""
        patience = max(LEAST_OVERDUE_SECONDS, 1.5 * self._cadence.frame_seconds)
        return not self.connected or self.frame_age_seconds > patience

    @property
    def frozen(self) -> bool:
        return self.camera_up and self._freeze.frozen

    @property
    def hung(self) -> bool:
        """Whether this thread is stuck. With a dead camera it keeps reconnecting, and so is not hung."""
        last_sign = max(self._attempted_at, self.counts.last_packet_at or -math.inf)
        return not self.address.is_file and time.monotonic() - last_sign > HUNG_AFTER_SECONDS

    def _read(self) -> None:
        if self.address.is_file:
            self._play_file()
        else:
            self._keep_connecting()

    def _play_file(self) -> None:
        pace = real_time(self._stopping.wait)
        with VideoSource(self.address, self._camera, self.counts, self.ring) as source:
            for frame in source.samples(pace=pace):
                if self._stopping.is_set():
                    return
                self._take(frame, source)
        self.connected = False
        log.info("%s has ended. Its keyframes are served until the daemon is stopped", self.address.label)

    def _keep_connecting(self) -> None:
        while True:
            problem = None
            try:
                self._read_connection()
            except UserError as error:
                problem = error
            watched_seconds = self._last_sample_at - self._connected_at if self.connected else 0
            self.connected = False
            pause = self.backoff.after(problem, watched_seconds)
            if problem:
                self._state_log.say(logging.WARNING, f"Camera down: {with_next_try(problem, pause)}")
            # Its traceback holds the connection's decoder and pictures.
            del problem
            self._attempted_at = time.monotonic() + pause
            if self._stopping.wait(pause):
                return
            self.reconnects += 1

    def _read_connection(self) -> None:
        is_sub_stream = self._camera.picture_url and self.address.is_rtsp and self._camera.transport == "tcp"
        batching = ReadBatching() if is_sub_stream else None
        with VideoSource(self.address, self._camera, self.counts, self.ring) as source:
            for frame in source.samples(self._last_time + self.frame_age_seconds, batching=batching):
                if self._stopping.is_set():
                    return
                self._take(frame, source)
        raise VideoError(f"{self.address.label} ended the stream")

    def _take(self, frame: Frame, source: VideoSource) -> None:
        self._last_time, self._last_sample_at = frame.time, time.monotonic()
        self.orientation = Orientation(frame.clockwise_degrees, frame.pixel_aspect)
        if not self.connected:
            self._watching = f"Watching {self.address.label}: {source.codec}, {frame.width}x{frame.height}"
            self._cadence, self._connected_at, self.connected = source.cadence, self._last_sample_at, True
            for warning in source.warnings:
                self._state_log.say(logging.WARNING, warning)
        # This is said with every sample, so that the log of a flapping camera does not end on "down".
        self._state_log.say(logging.INFO, self._watching)
        was_frozen = self._freeze.frozen
        self._freeze.look(frame)
        if self._freeze.frozen and not was_frozen:
            log.warning("The picture is frozen: it has not changed for a minute. Still watching")
        elif was_frozen and not self._freeze.frozen:
            log.info("The picture is moving again")
        if self.thumbnails:
            self.thumbnails.add(frame)
        self.backlog.put(frame)
