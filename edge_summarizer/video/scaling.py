"""Shrinks and converts decoded pictures."""

import threading
from functools import lru_cache

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import Interpolation, VideoReformatter

from edge_summarizer.arrays import Pixels

# With this much left for the scaler to do, halving first hardly changes its result.
LEAST_RATIO_TO_HALVE = 4


def scaled(picture: av.VideoFrame, width: int, height: int, pixel_format: str) -> Pixels:
    """The scaler takes range and colour matrix from the picture's tags."""
    while _can_halve(picture) and min(picture.width / width, picture.height / height) >= LEAST_RATIO_TO_HALVE:
        picture = _halved(picture)
    scaler = _scaler(threading.get_ident(), width, height, pixel_format)
    result = scaler.reformat(
        picture, width, height, pixel_format, interpolation=Interpolation.AREA, threads=1
    )
    return np.asarray(result.to_ndarray(), np.uint8)


def quartered(picture: av.VideoFrame) -> av.VideoFrame:
    for _ in range(2):
        size = picture.width // 2, picture.height // 2
        picture = _halved(picture) if _can_halve(picture) else picture.reformat(*size, threads=1)
    return picture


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
