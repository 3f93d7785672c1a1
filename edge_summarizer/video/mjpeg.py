"""Finds the JPEGs in a stream of bytes."""

import re
from collections.abc import Iterable, Iterator

LARGEST_JPEG_BYTES = 32 * 2**20
JPEG_START = b"\xff\xd8\xff"
START_OF_SCAN = 0xDA
# Neither can occur inside a picture's coded data.
_END_OR_NEXT_START = re.compile(rb"\xff\xd9|\xff(?=\xd8\xff)")


def split_jpegs(chunks: Iterable[bytes]) -> Iterator[bytes]:
    """By the pictures' own markers, since cameras get boundaries and lengths wrong in many ways."""
    data, searched = bytearray(), 0
    for chunk in chunks:
        data += chunk
        while (start := data.find(JPEG_START)) >= 0:
            del data[:start]
            if (scan := _scan_start(data)) is None:
                break
            if not (end := _END_OR_NEXT_START.search(data, max(scan, searched))):
                searched = len(data) - len(JPEG_START)
                break
            is_whole = end.end() - end.start() == 2
            size, searched = end.end() if is_whole else end.start(), 0
            yield bytes(data[:size]) if is_whole else _without_boundary(data[:size])
            del data[:size]
        if start < 0 or len(data) > LARGEST_JPEG_BYTES:
            data, searched = data[-2:], 0
    if data.startswith(JPEG_START):
        yield _without_boundary(data)


def _scan_start(jpeg: bytearray) -> int | None:
    """Steps over the header's segments, one of which may hold a thumbnail. None if more must come first."""
    at = 2
    while at + 4 <= len(jpeg):
        if jpeg[at] != 0xFF or jpeg[at + 1] == START_OF_SCAN:
            return at
        at += 1 if jpeg[at + 1] == 0xFF else 2 + int.from_bytes(jpeg[at + 2 : at + 4])
    return None


def _without_boundary(cut_jpeg: bytearray) -> bytes:
    boundary = cut_jpeg.rfind(b"\r\n--", -512)
    return bytes(cut_jpeg if boundary < 0 else cut_jpeg[:boundary])
