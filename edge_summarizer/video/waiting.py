"""Bounds the memory of the samples that wait for the summarizer's decision."""

import logging
import zlib
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple
from weakref import WeakKeyDictionary

import av

from edge_summarizer.config.schema import PictureConfig
from edge_summarizer.video.frame import Frame, Jpeg
from edge_summarizer.video.replay import GopDecoder
from edge_summarizer.video.scaling import plane_bytes, quartered

log = logging.getLogger(__name__)

WHOLE_BYTES = 12 * 2**20
# A smaller picture is not worth decoding again.
LEAST_REPLAYED_BYTES = 200_000
# Most motion proves to be nothing within this many samples, and is not worth a JPEG.
LEAST_WHOLE_SAMPLES = 5
# Farther from its I-frame, decoding a picture again costs more than making JPEGs of all that wait.
MOST_PACKETS_TO_REPLAY = 60
# Each I-frame of these says all that a new decoder needs. The older codecs lean on their container.
SELF_CONTAINED_CODECS = {"h264", "hevc", "mjpeg"}


class _Original(NamedTuple):
    checksum: int
    width: int
    height: int


class SampleCompactor:
    """Five seconds of 1080p samples take 75 MB. They wait as packets, and only a pick is decoded again.

    One that lies too far from an I-frame waits as the JPEG that it may become.
    """

    def __init__(self, settings: PictureConfig) -> None:
        self._settings = settings
        self._decoder = GopDecoder()
        self.shrunk = 0
        """Counts the keyframes that could not be decoded again, and were enlarged from a small copy."""
        self._jpegs: WeakKeyDictionary[Frame, Jpeg] = WeakKeyDictionary()
        self._originals: WeakKeyDictionary[Frame, _Original] = WeakKeyDictionary()

    def compact(self, waiting: Sequence[Frame]) -> None:
        """Frees the full-size pixels of waiting frames. The summarizer must not read them afterwards."""
        # Picks come in order, so the decoder is of use only while a later one of its GOP may follow.
        if not any(frame.packet and self._decoder.is_on_the_way(frame.packet) for frame in waiting):
            self._decoder.release()
        whole = [frame for frame in waiting if frame not in self._jpegs and frame not in self._originals]
        for rank, frame in enumerate(sorted(whole, key=lambda frame: frame.time)):
            if _is_worth_replaying(frame) and not self.shrunk:
                picture = frame.picture
                self._originals[frame] = _Original(_checksum(picture), picture.width, picture.height)
                # This small copy stands in if the packets fail.
                frame.picture = quartered(frame.picture)
            # The newest become JPEGs, since the older ones will make room sooner.
            elif rank >= max(WHOLE_BYTES // frame.size_bytes, LEAST_WHOLE_SAMPLES):
                self._jpegs[frame] = frame.jpeg(self._settings)
                del frame.picture

    def jpeg(self, frame: Frame) -> Jpeg:
        if not (frame.packet and (original := self._originals.get(frame))):
            return self._jpegs.get(frame) or frame.jpeg(self._settings)
        picture = self._decoder.picture(frame.packet)
        if not picture or _checksum(picture) != original.checksum:
            log.warning("A keyframe goes out blurred, as its packets did not give the same picture twice")
            self.shrunk += 1
            picture = frame.picture.reformat(original.width, original.height, threads=1)
        return replace(frame, picture=picture).jpeg(self._settings)


def _is_worth_replaying(frame: Frame) -> bool:
    return bool(
        frame.packet
        and frame.packet.number < MOST_PACKETS_TO_REPLAY
        and frame.packet.gop.format.codec in SELF_CONTAINED_CODECS
        and frame.size_bytes >= LEAST_REPLAYED_BYTES
    )


def _checksum(picture: av.VideoFrame) -> int:
    return zlib.crc32(plane_bytes(picture.planes[0])[::8].tobytes())
