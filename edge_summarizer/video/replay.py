"""Decodes pictures again from the packets that a ring has kept."""

from collections.abc import Callable, Iterable, Iterator
from math import inf

import av

from edge_summarizer.video import damage
from edge_summarizer.video.decoding import decode, new_decoder, packet_of
from edge_summarizer.video.packets import Gop, Packet, PacketRef, StreamFormat

# No decoder holds more pictures back.
MOST_REORDERED = 64


class PacketFinder:
    """Tells from which packet a running decoder's picture can be decoded again, with the same result."""

    def __init__(self) -> None:
        self._by_stamp: dict[int | None, PacketRef | None] = {}
        self._sound_gop: Gop | None = None

    def note_packet(self, stamp: int | None, kept: PacketRef | None) -> None:
        self._by_stamp[stamp] = kept if stamp is not None and stamp not in self._by_stamp else None
        if len(self._by_stamp) > MOST_REORDERED:
            del self._by_stamp[next(iter(self._by_stamp))]

    def note_damage(self) -> None:
        """A decoder conceals it with what it saw before the GOP, which a new decoder has not seen."""
        self._sound_gop = None

    def of(self, picture: av.VideoFrame) -> PacketRef | None:
        """Call it for each picture. Those that come out ahead of their I-frame lean on the GOP before."""
        kept = self._by_stamp.get(picture.pts)
        if kept and not kept.number and picture.key_frame:
            self._sound_gop = kept.gop
        return kept if kept and kept.gop is self._sound_gop else None


class GopDecoder:
    """Decodes from a picture's I-frame, or from the last picture asked for if that lies on the way."""

    def __init__(self) -> None:
        self.decoded = 0
        self.pixel_aspect = 1.0
        """As the stream of the last picture states it."""
        self._guard = damage.DamageGuard()
        self._gop: Gop | None = None
        self._pictures: Iterator[tuple[int, av.VideoFrame | None]] = iter(())
        self._last: tuple[int, av.VideoFrame | None] = -1, None
        self._passed: set[int] = set()
        self._reach = inf

    def packets_to(self, wanted: PacketRef) -> int:
        """About how many it would have to decode."""
        return max(0, wanted.number - self._last[0]) if self.is_on_the_way(wanted) else wanted.number + 1

    def picture(self, wanted: PacketRef, is_late: Callable[[], bool] = lambda: False) -> av.VideoFrame | None:
        """None if it is damaged, depends on an earlier GOP, or takes too long to reach."""
        if not self.is_on_the_way(wanted):
            self.release()
            self._gop, self._pictures = wanted.gop, self.pictures(wanted.gop.format, wanted.gop.packets)
        while self._last[0] != wanted.number:
            if is_late() or (found := next(self._pictures, None)) is None:
                return None
            self._passed.add(self._last[0])
            self._last = found
        return self._last[1]

    def release(self) -> None:
        """Frees the decoder, which holds several full-size pictures."""
        self._gop, self._pictures, self._last, self._passed = None, iter(()), (-1, None), set()
        self._guard, self._reach = self._guard.for_another_decoder(), inf

    def is_on_the_way(self, wanted: PacketRef) -> bool:
        return wanted.gop is self._gop and wanted.number <= self._reach and wanted.number not in self._passed

    def pictures(
        self, stream: StreamFormat, packets: Iterable[Packet]
    ) -> Iterator[tuple[int, av.VideoFrame | None]]:
        """From an I-frame on: each picture in turn, with its packet's number. A damaged one is None."""
        decoder = new_decoder(*stream)
        for number, kept in enumerate(packets):
            packet = packet_of(kept.data)
            packet.pts = number
            if kept.follows_loss:
                self._guard.note_lost_packets()
            pictures, complained, lines = decode(decoder, packet)
            if not number and _misses_only_earlier_frames(lines):
                complained = False
            self._guard.note_packet(
                refreshes=kept.is_i_frame, complained=complained, reorder_depth=decoder.reorder_depth
            )
            self.decoded += 1
            self.pixel_aspect = float(decoder.sample_aspect_ratio or 1)
            yield from self._judged(pictures)
        # The GOP may still be growing, and a decoder that was drained cannot go on.
        self._reach = number
        yield from self._judged(decode(decoder, None).pictures)

    def _judged(self, pictures: list[av.VideoFrame]) -> list[tuple[int, av.VideoFrame | None]]:
        return [(each.pts or 0, each if self._guard.passes(each) else None) for each in pictures]


def _misses_only_earlier_frames(lines: list[damage.LogLine]) -> bool:
    """As a new decoder does at an H.264 I-frame that continues the numbering, in an open GOP."""
    return {each[0] for each in damage.matches(damage.DECODER_COMPLAINTS, lines)} == {"Frame num gap"}
