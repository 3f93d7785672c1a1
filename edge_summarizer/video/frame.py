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
from edge_summarizer.samples import Box, Polygon
from edge_summarizer.video.gops import Place
from edge_summarizer.video.scaling import luma, scaled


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
    """Black in all colour pixels that it gives out."""
    place: Place | None = None
    """Where it can be decoded again."""
    closer: "Callable[[Frame, Box, int], Pixels | None] | None" = None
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
        return self._upright(width, height, "rgb24")

    def grey(self, width: int, height: int) -> Pixels:
        """In the stream's own range, and with nothing hidden."""
        size = (height, width) if self.clockwise_degrees % 180 else (width, height)
        return np.ascontiguousarray(np.rot90(luma(self.picture, *size), -self.clockwise_degrees // 90))

    def crop(self, box: Box, side: int) -> Pixels:
        if self.closer and (sharper := self.closer(self, box, side)) is not None:
            return sharper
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
        longest = max(self.width, self.height)
        scale = min(settings.max_side or longest, longest) / longest
        width, height = max(1, round(self.width * scale)), max(1, round(self.height * scale))
        pixels = self._upright(width, height, "bgr24")
        _, data = cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, settings.jpeg_quality])
        return Jpeg(data.tobytes(), width, height)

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


def believable_aspect(stated: float) -> float:
    """A stream that claims more than this is wrong, and would make enormous pictures."""
    return stated if 0.25 <= stated <= 4 else 1.0
