"""A decoded picture that is converted only when someone asks for its pixels."""

import threading
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import lru_cache
from typing import NamedTuple

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import Interpolation, VideoReformatter

from edge_summarizer.arrays import Pixels
from edge_summarizer.config.schema import PictureConfig
from edge_summarizer.samples import Box, Polygon

# With this much left for the scaler to do, halving first hardly changes its result.
LEAST_RATIO_TO_HALVE = 4


class Jpeg(NamedTuple):
    data: bytes
    width: int
    height: int


@dataclass(eq=False)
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
    hidden: Sequence[Polygon] = ()
    """Black in all pixels that it gives out."""
    _only_jpeg: Jpeg | None = field(default=None, init=False, repr=False)

    @property
    def width(self) -> int:
        return self._upright_size()[0]

    @property
    def height(self) -> int:
        return self._upright_size()[1]

    @property
    def size_bytes(self) -> int:
        return sum(plane.buffer_size for plane in self.picture.planes)

    @property
    def is_whole(self) -> bool:
        return self._only_jpeg is None

    def rgb(self, width: int, height: int) -> Pixels:
        return self._upright(width, height, "rgb24")

    def crop(self, box: Box, side: int) -> Pixels:
        # No more of the frame's detail is converted than the crop can hold.
        spare = min(box.width * self.width, box.height * self.height) / side
        shrink = 1 << max(0, int(spare).bit_length() - 1)
        width, height = self.width // shrink, self.height // shrink
        left, top, right, bottom = np.rint(np.multiply(box, (width, height) * 2)).astype(int)
        left, top = min(left, width - 1), min(top, height - 1)
        part = self.rgb(width, height)[top : max(bottom, top + 1), left : max(right, left + 1)]
        method = cv2.INTER_AREA if min(part.shape[:2]) > side else cv2.INTER_CUBIC
        return np.asarray(cv2.resize(part, (side, side), interpolation=method), np.uint8)

    def jpeg(self, settings: PictureConfig) -> Jpeg:
        if self._only_jpeg:
            return self._only_jpeg
        longest = max(self.width, self.height)
        scale = min(settings.max_side or longest, longest) / longest
        width, height = max(1, round(self.width * scale)), max(1, round(self.height * scale))
        pixels = self._upright(width, height, "bgr24")
        _, data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, settings.jpeg_quality])
        return Jpeg(data.tobytes(), width, height)

    def keep_only_jpeg(self, settings: PictureConfig) -> None:
        """Frees the picture. Only `jpeg` and the times can be asked for afterwards."""
        self._only_jpeg = self.jpeg(settings)
        del self.picture

    def _upright(self, width: int, height: int, pixel_format: str) -> Pixels:
        if self.clockwise_degrees % 180:
            width, height = height, width
        pixels = scaled(self.picture, width, height, pixel_format)
        upright = np.ascontiguousarray(np.rot90(pixels, -self.clockwise_degrees // 90))
        if self.hidden:
            # With nothing to convert, these are the decoder's own pixels.
            upright = upright.copy()
        for polygon in self.hidden:
            corners = [np.rint(np.multiply(polygon, upright.shape[1::-1])).astype(np.int32)]
            # The outline covers the pixels that scaling has mixed with hidden ones.
            cv2.polylines(cv2.fillPoly(upright, corners, (0, 0, 0)), corners, True, (0, 0, 0), thickness=2)
        return upright

    def _upright_size(self) -> tuple[int, int]:
        # Stretch one side and never shrink the other, so that no detail is lost.
        width = round(self.picture.width * max(1, self.pixel_aspect))
        height = round(self.picture.height / min(1, self.pixel_aspect))
        return (height, width) if self.clockwise_degrees % 180 else (width, height)


def scaled(picture: av.VideoFrame, width: int, height: int, pixel_format: str) -> Pixels:
    """The scaler takes range and colour matrix from the picture's tags."""
    while _can_halve(picture) and min(picture.width / width, picture.height / height) >= LEAST_RATIO_TO_HALVE:
        picture = _halved(picture)
    scaler = _scaler(threading.get_ident(), width, height, pixel_format)
    result = scaler.reformat(
        picture, width, height, pixel_format, interpolation=Interpolation.AREA, threads=1
    )
    return np.asarray(result.to_ndarray(), np.uint8)


def plane_bytes(plane: VideoPlane) -> Pixels:
    """A view, without the padding at the end of each row."""
    return np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]


def _can_halve(picture: av.VideoFrame) -> bool:
    return picture.format.name in ("yuv420p", "yuvj420p") and picture.width % 4 == picture.height % 4 == 0


def _halved(picture: av.VideoFrame) -> av.VideoFrame:
    """OpenCV averages squares of four several times as fast as FFmpeg's scaler reads them."""
    half = av.VideoFrame(picture.width // 2, picture.height // 2, picture.format.name)
    half.colorspace, half.color_range = picture.colorspace, picture.color_range
    for large, small in zip(picture.planes, half.planes, strict=True):
        size = small.width, small.height
        cv2.resize(plane_bytes(large), size, plane_bytes(small), interpolation=cv2.INTER_AREA)
    return half


@lru_cache(maxsize=8)
def _scaler(thread: int, width: int, height: int, pixel_format: str) -> VideoReformatter:
    """Setting a scaler up costs more than using it, and one cannot be shared between threads."""
    return VideoReformatter()
