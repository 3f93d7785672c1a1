"""Shrinks, crops and converts decoded pictures."""

import threading
from functools import lru_cache

import av
import cv2
import numpy as np
from av.video.plane import VideoPlane
from av.video.reformatter import Colorspace, Interpolation, VideoReformatter

from edge_summarizer.arrays import Pixels
from edge_summarizer.samples import Box

# With this much left for the scaler to do, halving first hardly changes its result.
LEAST_RATIO_TO_HALVE = 4
# The formats with one byte for each value and one plane for each component, which OpenCV can resize.
PLANAR = {f"yuv{full_range}{chroma}p" for full_range in ("", "j") for chroma in (420, 422, 444)}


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


def cropped(picture: av.VideoFrame, box: Box, width: int, height: int) -> Pixels:
    """That part in RGB. It is cut out and resized first, so that no other pixel is converted."""
    picture = planar(picture)
    part = av.VideoFrame(width, height, "yuvj444p" if "j" in picture.format.name else "yuv444p")
    part.colorspace, part.color_range = picture.colorspace, picture.color_range
    for whole, plane in zip(picture.planes, part.planes, strict=True):
        pixels = plane_bytes(whole)[slices(box, whole.width, whole.height)]
        plane_bytes(plane)[:] = _resized_plane(pixels, width, height)
    return scaled(part, width, height, "rgb24")


def slices(box: Box, width: int, height: int) -> tuple[slice, slice]:
    """The box's rows and columns in a picture of that size: at least one of each."""
    left, top, right, bottom = np.rint(np.clip(box, 0, 1) * ((width, height) * 2)).astype(int)
    left, top = min(left, width - 1), min(top, height - 1)
    return slice(top, max(bottom, top + 1)), slice(left, max(right, left + 1))


def luma(picture: av.VideoFrame, width: int, height: int) -> Pixels:
    """Grey in the stream's own range, whatever its pixel format."""
    return _resized_plane(plane_bytes(planar(picture).planes[0]), width, height)


def planar(picture: av.VideoFrame) -> av.VideoFrame:
    """Converts the rarer formats, such as a GPU's NV12 or 10 bits, and keeps their range."""
    if picture.format.name in PLANAR:
        return picture
    scaler = _scaler(threading.get_ident(), picture.width, picture.height, "yuv420p")
    matrix = Colorspace.ITU601 if picture.format.is_rgb or picture.format.has_palette else None
    return scaler.reformat(
        picture, format="yuv420p", dst_colorspace=matrix, dst_color_range=picture.color_range, threads=1
    )


def quartered(picture: av.VideoFrame) -> av.VideoFrame:
    """Quick and coarse."""
    return _resized(planar(picture), picture.width // 8 * 2, picture.height // 8 * 2, cv2.INTER_NEAREST)


def plane_bytes(plane: VideoPlane) -> Pixels:
    """A view, without the padding at the end of each row."""
    return np.frombuffer(memoryview(plane), np.uint8).reshape(plane.height, -1)[:, : plane.width]


def _can_halve(picture: av.VideoFrame) -> bool:
    return picture.format.name in PLANAR and picture.width % 4 == picture.height % 4 == 0


def _resized_plane(plane: Pixels, width: int, height: int) -> Pixels:
    while min(plane.shape[1] / width, plane.shape[0] / height) >= LEAST_RATIO_TO_HALVE:
        plane = np.asarray(cv2.resize(plane, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA), np.uint8)
    method = cv2.INTER_AREA if plane.shape[1] >= width and plane.shape[0] >= height else cv2.INTER_CUBIC
    return np.asarray(cv2.resize(plane, (width, height), interpolation=method), np.uint8)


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
