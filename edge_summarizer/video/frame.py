"""A decoded picture that is converted only when someone asks for its pixels."""

import io
import threading
from dataclasses import dataclass
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import av
import numpy as np
from av.video.reformatter import Interpolation, VideoReformatter
from PIL import Image

from edge_summarizer.arrays import Pixels
from edge_summarizer.config.schema import PictureConfig


class Jpeg(NamedTuple):
    data: bytes
    width: int
    height: int


@dataclass(frozen=True, eq=False)
class Frame:
    """The summarizer's `Sample`. Width, height and pixels are those of the upright picture."""

    picture: av.VideoFrame
    time: float
    media_time: float
    captured: datetime
    # The same moment on this host's monotonic clock, for measuring delay.
    captured_monotonic: float
    clockwise_degrees: int = 0
    pixel_aspect: float = 1.0

    @property
    def width(self) -> int:
        return self._upright_size()[0]

    @property
    def height(self) -> int:
        return self._upright_size()[1]

    @property
    def size_bytes(self) -> int:
        return sum(plane.buffer_size for plane in self.picture.planes)

    def rgb(self, width: int, height: int) -> Pixels:
        if self.clockwise_degrees % 180:
            width, height = height, width
        pixels = scaled(self.picture, width, height, "rgb24")
        return np.ascontiguousarray(np.rot90(pixels, -self.clockwise_degrees // 90))

    def jpeg(self, settings: PictureConfig) -> Jpeg:
        longest = max(self.width, self.height)
        scale = min(settings.max_side or longest, longest) / longest
        width, height = max(1, round(self.width * scale)), max(1, round(self.height * scale))
        data = io.BytesIO()
        Image.fromarray(self.rgb(width, height)).save(data, "JPEG", quality=settings.jpeg_quality)
        return Jpeg(data.getvalue(), width, height)

    def _upright_size(self) -> tuple[int, int]:
        # Stretch one side and never shrink the other, so that no detail is lost.
        width = round(self.picture.width * max(1, self.pixel_aspect))
        height = round(self.picture.height / min(1, self.pixel_aspect))
        return (height, width) if self.clockwise_degrees % 180 else (width, height)


def scaled(picture: av.VideoFrame, width: int, height: int, pixel_format: str) -> Pixels:
    """Scale and convert in one pass. The scaler takes range and colour matrix from the picture's tags."""
    scaler = _scaler(threading.get_ident(), width, height, pixel_format)
    result = scaler.reformat(
        picture, width, height, pixel_format, interpolation=Interpolation.AREA, threads=1
    )
    return np.asarray(result.to_ndarray(), np.uint8)


@lru_cache(maxsize=8)
def _scaler(thread: int, width: int, height: int, pixel_format: str) -> VideoReformatter:
    """Setting a scaler up costs more than using it, and one cannot be shared between threads."""
    return VideoReformatter()
