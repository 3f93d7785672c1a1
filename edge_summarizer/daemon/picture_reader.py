"""The thread that keeps the picture stream's packets, and connects again for ever."""

import logging
import time

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.daemon.reader import Reader
from edge_summarizer.daemon.reading_thread import ReadingThread
from edge_summarizer.daemon.retries import Backoff, StateLog, with_next_try
from edge_summarizer.errors import UserError
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import LoginRefusedError, VideoError
from edge_summarizer.video.packets import PacketRing
from edge_summarizer.video.picture_stream.stream import PictureStream, record, reworded

POLL_SECONDS = 0.1


class PictureReader(ReadingThread):
    """Its failures cost keyframes their size, and nothing else."""

    def __init__(
        self, address: Address, camera: CameraConfig, watched: Reader, ring: PacketRing | None = None
    ) -> None:
        super().__init__("picture reader")
        assert watched.thumbnails
        self.pictures = PictureStream(watched.thumbnails, ring)
        self._address, self._camera, self._watched = address, camera, watched
        self._backoff, self._state_log = Backoff(), StateLog()

    def _read(self) -> None:
        while self._wait_for_the_watched_stream():
            if self._stopping.wait(self._connect()) or self._address.is_file:
                return

    def _wait_for_the_watched_stream(self) -> bool:
        """It goes first: it proves the login, and gets the place if the camera serves only one viewer."""
        sampled = self._watched.counts.sampled
        while self._watched.counts.sampled == sampled:
            if self._stopping.wait(POLL_SECONDS):
                return False
        return True

    def _connect(self) -> float:
        """Returns the pause before the next try."""
        started = time.monotonic()
        try:
            with self.pictures.open(self._address, self._camera) as source:
                self._state_log.say(logging.INFO, f"Pictures come from {self._address.label}: {source.codec}")
                record(source, self._stopping)
            if self._stopping.is_set():
                return 0
            raise VideoError(f"{self._address.label} ended the stream")
        except UserError as problem:
            self.pictures.has_failed = True
            pause = self._backoff.after(problem, self.pictures.ring.newest_due - started)
            if isinstance(problem, LoginRefusedError):
                pause = self._watched.backoff.after_other_streams_refusal()
            line = f"Picture stream down, so keyframes are small: {with_next_try(reworded(problem), pause)}"
            self._state_log.say(logging.WARNING, line)
            return pause
