"""A decoded picture that is converted only when someone asks for its pixels."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import NamedTuple

import av
import cv2
import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.config.schema import PictureConfig
from edge_summarizer.samples import WHOLE, Box, Polygon
from edge_summarizer.video.packets import PacketRef
from edge_summarizer.video.scaling import cropped, luma, scaled


class Jpeg(NamedTuple):
    data: bytes
    width: int
    height: int


class Orientation(NamedTuple):
    """What makes a stream's pictures upright, with square pixels. With no aspect, the stream's own counts."""

    clockwise_degrees: int = 0
    pixel_aspect: float | None = None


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
    """These areas are blacked out by every method that returns pixels, except `grey`."""
    packet: PacketRef | None = None
    """The kept packet from which this frame can be decoded again."""
    sharper_crop: "Callable[[Frame, Box, int], Pixels | None] | None" = None
    """Offers a crop from a larger picture of the same moment."""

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
        return self._upright(scaled(self.picture, *self._stored(width, height), "rgb24"))

    def grey(self, width: int, height: int) -> Pixels:
        """In the stream's own range, and with nothing hidden."""
        grey = luma(self.picture, *self._stored(width, height))
        return np.ascontiguousarray(np.rot90(grey, -self.clockwise_degrees // 90))

    def crop(self, box: Box, side: int) -> Pixels:
        if self.sharper_crop and (sharper := self.sharper_crop(self, box, side)) is not None:
            return sharper
        return self.region(box, side, side)

    def region(self, box: Box, width: int, height: int) -> Pixels:
        """That part of this frame, in RGB at that size. It never asks the picture stream."""
        box = stored = Box(*np.clip(box, 0, 1).tolist())
        for _ in range(self.clockwise_degrees // 90):
            stored = Box(stored.top, 1 - stored.right, stored.bottom, 1 - stored.left)
        return self._upright(cropped(self.picture, stored, *self._stored(width, height)), box)

    def jpeg(self, settings: PictureConfig) -> Jpeg:
        longest = max(self.width, self.height)
        scale = min(settings.max_side or longest, longest) / longest
        width, height = max(1, round(self.width * scale)), max(1, round(self.height * scale))
        pixels = self._upright(scaled(self.picture, *self._stored(width, height), "bgr24"))
        _, data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, settings.jpeg_quality])
        return Jpeg(data.tobytes(), width, height)

    def _stored(self, width: int, height: int) -> tuple[int, int]:
        """An upright size as the stream stores it, or the other way round."""
        return (height, width) if self.clockwise_degrees % 180 else (width, height)

    def _upright(self, pixels: Pixels, box: Box = WHOLE) -> Pixels:
        """Turns the stored pixels of `box` upright, and blacks out what is hidden."""
        upright = np.ascontiguousarray(np.rot90(pixels, -self.clockwise_degrees // 90))
        if not self.hidden:
            return upright
        # With nothing to convert, these are the decoder's own pixels.
        upright = upright.copy()
        scale = np.divide(upright.shape[1::-1], np.maximum((box.width, box.height), 1 / self.width))
        # The outline covers the pixels that scaling has mixed with hidden ones, which enlarging spreads.
        zoom = max(1, *(scale / (self.width, self.height)))
        thickness = min(round(2 * zoom if box == WHOLE else 8 * zoom), 10_000)
        for polygon in self.hidden:
            corners = [np.rint(np.subtract(polygon, box[:2]) * scale).astype(np.int32)]
            cv2.polylines(cv2.fillPoly(upright, corners, (0, 0, 0)), corners, True, (0, 0, 0), thickness)
        return upright

    def _upright_size(self) -> tuple[int, int]:
        # Stretch one side and never shrink the other, so that no detail is lost.
        width = round(self.picture.width * max(1, self.pixel_aspect))
        height = round(self.picture.height / min(1, self.pixel_aspect))
        return self._stored(width, height)


def believable_aspect(stated: float) -> float:
    """A stream that claims more than this is wrong, and would make enormous pictures."""
    return stated if 0.25 <= stated <= 4 else 1.0
