"""Keeps grey and smeared pictures from being passed on.

FFmpeg's `is_corrupt` flags miss nearly all loss. Its log does not: the RTP layer reports gaps in the
packet numbers, and the decoders report what they concealed or could not find.
"""

import logging
import re
from collections.abc import Iterable
from typing import Self

import av
import av.logging
import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.video.scaling import scaled

LogLine = tuple[int, str, str]

LOST_PACKETS = re.compile(r"RTP: missed|bad cseq")
# Named one by one, since healthy cameras also cause errors, such as for their private SEI or APP fields.
DECODER_COMPLAINTS = re.compile(
    r"Frame num gap|concealing|error while decoding MB|decode_slice_header error"  # H.264, MPEG-4
    r"|Could not find ref|outside the valid range|Invalid NAL unit size|Two slices reporting"  # H.265
    r"|error y=|^overread "  # MJPEG
)

COMPARED_SIZE = (320, 180)
VISIBLE_GREY_LEVELS = 12
# A camera that numbers its packets wrongly shows a gap in frame after frame that decodes without complaint.
GAPS_THAT_MEAN_NOTHING = 20

_ffmpeg_log = logging.getLogger("libav")
_DISCARD = logging.NullHandler()


def listen_to_ffmpeg() -> None:
    """Turn FFmpeg's log on, but keep it out of ours: its lines can hold a camera's URL."""
    _ffmpeg_log.propagate = False
    _ffmpeg_log.setLevel(av.logging.adapt_level(av.logging.DEBUG))
    _ffmpeg_log.addHandler(_DISCARD)
    av.logging.set_skip_repeated(False)
    # A whole H.264 frame that went missing is reported only at this level.
    av.logging.set_level(av.logging.DEBUG)


def mentions(pattern: re.Pattern[str], lines: Iterable[LogLine]) -> bool:
    return any(pattern.search(text) for _, _, text in lines)


def matches(pattern: re.Pattern[str], lines: Iterable[LogLine]) -> list[re.Match[str]]:
    return [match for _, _, text in lines if (match := pattern.search(text))]


class ComplaintAlarm(logging.Handler):
    """Hears a decoder's worker threads, whose lines no `av.logging.Capture` gets."""

    rang = False

    def emit(self, record: logging.LogRecord) -> None:
        if DECODER_COMPLAINTS.search(record.msg):
            self.rang = True

    def __enter__(self) -> Self:
        _ffmpeg_log.addHandler(self)
        return self

    def __exit__(self, *exception: object) -> None:
        _ffmpeg_log.removeHandler(self)


class DamageGuard:
    """Withholds pictures from a loss until the stream is provably clean again.

    That is at the next whole I-frame, or after one whole cycle of an intra-refresh stream. It is also at
    once if the pictures just after the loss look like the one before it: nothing moved, so nothing smeared.
    """

    def __init__(self) -> None:
        self.damaged = False
        self._suspect_packets = 0
        self._whole_refreshes = 0
        self._unconfirmed_gaps = 0.0
        self.seen_a_picture = False
        self._last_clean: av.VideoFrame | None = None
        self._before_loss: Pixels | None = None
        self._comparisons_left = 0

    @property
    def needs_i_frame(self) -> bool:
        return self.damaged and not self._whole_refreshes

    def for_another_decoder(self) -> "DamageGuard":
        """A fresh one that still knows whether this camera's packet numbers mean anything."""
        guard = DamageGuard()
        guard._unconfirmed_gaps = self._unconfirmed_gaps
        return guard

    def note_lost_packets(self) -> None:
        # The parser runs one frame behind the network, so the hole is in one of the next two.
        self._suspect_packets = 2
        self._unconfirmed_gaps = min(self._unconfirmed_gaps + 1, 2 * GAPS_THAT_MEAN_NOTHING)

    def note_packet(self, *, refreshes: bool, complained: bool, reorder_depth: int) -> None:
        """Call after decoding each packet, before asking about the pictures that it released."""
        # Joining between I-frames causes complaints too, but the decoder outputs none of those pictures.
        harmed = complained and (self.seen_a_picture or refreshes)
        self._unconfirmed_gaps = 0 if harmed else max(0, self._unconfirmed_gaps - 0.25)
        if self._unconfirmed_gaps >= GAPS_THAT_MEAN_NOTHING:
            self._suspect_packets = 0
        if harmed or self._suspect_packets:
            self._suspect_packets = max(0, self._suspect_packets - 1)
            if not self.damaged and self._last_clean is not None:
                self._before_loss = scaled(self._last_clean, *COMPARED_SIZE, "gray")
            self.damaged = True
            self._whole_refreshes = 0
            self._comparisons_left = 2 + reorder_depth
        elif refreshes:
            self._whole_refreshes += 1

    def passes(self, picture: av.VideoFrame) -> bool:
        self.seen_a_picture = True
        if self.damaged:
            refreshed = self._whole_refreshes >= (1 if picture.key_frame else 2)
            self.damaged = not (refreshed or self._loss_left_no_trace(picture))
        if self.damaged or picture.is_corrupt:
            return False
        self._last_clean = picture
        return True

    def _loss_left_no_trace(self, picture: av.VideoFrame) -> bool:
        if self._before_loss is None:
            return False
        change = np.abs(scaled(picture, *COMPARED_SIZE, "gray").astype(np.int16) - self._before_loss)
        if change.max() > VISIBLE_GREY_LEVELS:
            self._before_loss = None
            return False
        self._comparisons_left -= 1
        return self._comparisons_left <= 0
