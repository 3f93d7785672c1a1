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
        # OpenCV averages squares of four several times as fast as FFmpeg's scaler reads them.
        picture = _resized(picture, picture.width // 2, picture.height // 2, cv2.INTER_AREA)
    scaler = _scaler(threading.get_ident(), width, height, pixel_format)
    result = scaler.reformat(
        picture, width, height, pixel_format, interpolation=Interpolation.AREA, threads=1
    )
    return np.asarray(result.to_ndarray(), np.uint8)


def luma(picture: av.VideoFrame, width: int, height: int) -> Pixels:
    """Grey in the stream's own range, which needs no scaler."""
    if not _can_halve(picture):
        return scaled(picture, width, height, "gray")
    plane = plane_bytes(picture.planes[0])
    while min(plane.shape[1] / width, plane.shape[0] / height) >= LEAST_RATIO_TO_HALVE:
        plane = np.asarray(cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    return np.asarray(cv2.resize(plane, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def quartered(picture: av.VideoFrame) -> av.VideoFrame:
    """Quick and coarse."""
    if _can_halve(picture):
        return _resized(picture, picture.width // 8 * 2, picture.height // 8 * 2, cv2.INTER_NEAREST)
    return picture.reformat(picture.width // 4, picture.height // 4, threads=1)


def plane_bytes(plane: VideoPlane) -> Pixels:
    """A view, without the padding at the end of each row."""
    return np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]


def _can_halve(picture: av.VideoFrame) -> bool:
    return picture.format.name in ("yuv420p", "yuvj420p") and picture.width % 4 == picture.height % 4 == 0


def _resized(picture: av.VideoFrame, width: int, height: int, method: int) -> av.VideoFrame:
    result = av.VideoFrame(width, height, picture.format.name)
    result.colorspace, result.color_range = picture.colorspace, picture.color_range
    for large, small in zip(picture.planes, result.planes, strict=True):
        cv2.resize(plane_bytes(large), (small.width, small.height), plane_bytes(small), interpolation=method)
    return result


@lru_cache(maxsize=8)
def _scaler(thread: int, width: int, height: int, pixel_format: str) -> VideoReformatter:
    """Setting a scaler up costs more than using it, and one cannot be shared between threads."""
    return VideoReformatter()
