"""The experiments count frames where the daemon counts seconds, so they read a file's every frame."""

from collections.abc import Iterator
from datetime import UTC, datetime
from fractions import Fraction
from pathlib import Path

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.video.address import Address
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.source import VideoSource

UNDATED = datetime.fromtimestamp(0, UTC)


class FrameReader(VideoSource):
    def __init__(self, path: Path) -> None:
        super().__init__(Address.of_file(path), CameraConfig(url=str(path)))
        self.rate = Fraction(self._stream.guessed_rate or 25)
        self.expected_frames = self._stream.frames or round((self.duration_seconds or 0) * self.rate) or None

    def frames(self) -> Iterator[Frame]:
        """Damaged ones too: leaving one out would shift every label after it."""
        for index, (picture, _) in enumerate(self._pictures()):
            seconds = float(index / self.rate)
            yield Frame(
                picture,
                time=seconds,
                media_time=seconds,
                captured=UNDATED,
                captured_monotonic=0.0,
                clockwise_degrees=self._clockwise_degrees(picture),
                pixel_aspect=self._pixel_aspect(),
            )

    def count_frames(self) -> int:
        """Without decoding. This reads the file to its end."""
        return sum(packet.size > 0 for packet in self._container.demux(self._stream))
