<<<<<<< Updated upstream
"""Packets kept undecoded, in groups that each start at an I-frame, and decoded when a picture is wanted."""

import re
from collections.abc import Callable, Iterator
=======
"""A stream's recent packets, kept undecoded in groups of pictures (GOPs) that each start at an I-frame.

Waiting samples, the picture stream and clips take their video from such a ring. See docs/design/packets.md.
"""

import re
import threading
import time
from collections import deque
>>>>>>> Stashed changes
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

import av

<<<<<<< Updated upstream
from edge_summarizer.video import damage
from edge_summarizer.video.decoding import decode, new_decoder, packet_of

MOST_GOP_BYTES = 16 * 2**20
# No decoder holds more pictures back.
MOST_REORDERED = 64
=======
MOST_BYTES = 48 * 2**20
MOST_PACKETS = 4000
# A stream that has been silent for longer is not waited for.
SILENCE_SECONDS = 1.5
>>>>>>> Stashed changes
# For each codec, how a sequence parameter set begins, and how a slice does.
UNIT_STARTS = {
    "h264": (re.compile(rb"\0\0\x01[\x27\x47\x67]"), re.compile(rb"\0\0\x01[\x21\x41\x61\x25\x45\x65]")),
    "hevc": (re.compile(rb"\0\0\x01\x42"), re.compile(rb"\0\0\x01[\0-\x3f]")),
}


<<<<<<< Updated upstream
@dataclass(eq=False)
class Gop:
    """A group of pictures. One thread may append to it while another reads."""

    codec: str
    extradata: bytes | None
    packets: list[bytes] = field(default_factory=list)
    after_loss: set[int] = field(default_factory=set)
    size_bytes: int = 0


class Place(NamedTuple):
    """One picture's packet."""
=======
class StreamFormat(NamedTuple):
    """What a new decoder must be told."""

    codec: str
    extradata: bytes = b""
    width: int = 0
    height: int = 0


class Packet(NamedTuple):
    """One coded picture."""

    data: bytes
    media_time: float
    """When it is shown, in seconds of its file or connection."""
    due: float
    """The same moment on this host's monotonic clock."""
    is_i_frame: bool
    follows_loss: bool = False


@dataclass(eq=False)
class Gop:
    """Its packets are in decoding order. One thread may append to it while another reads."""

    format: StreamFormat
    connection: int = 0
    packets: list[Packet] = field(default_factory=list)
    size_bytes: int = 0


class PacketRef(NamedTuple):
    """Where a picture can be decoded. It keeps its GOP in memory, also after the ring has dropped that."""
>>>>>>> Stashed changes

    gop: Gop
    number: int

<<<<<<< Updated upstream

class GopCutter:
    """Sorts a stream's packets into groups, and keeps none that would take too long to reach."""

    def __init__(self, decoder: av.VideoCodecContext, most_packets: int) -> None:
        self._decoder, self._most_packets = decoder, most_packets
        self._gop: Gop | None = None
        self._followed_loss = False
        self._parameter_sets = b""

    def add(self, packet: "av.Packet[av.VideoStream]", follows_loss: bool = False) -> Place | None:
        if packet.is_keyframe:
            self._gop = Gop(self._decoder.name, self._extradata(packet))
            # A loss can show one packet early.
            follows_loss |= self._followed_loss
        self._followed_loss, gop = follows_loss and not packet.is_keyframe, self._gop
        if gop is None or not packet.size:
            return None
        if len(gop.packets) >= self._most_packets or gop.size_bytes + packet.size > MOST_GOP_BYTES:
            self.cut()
            return None
        if follows_loss:
            gop.after_loss.add(len(gop.packets))
        gop.packets.append(bytes(packet))
        gop.size_bytes += packet.size
        return Place(gop, len(gop.packets) - 1)

    def cut(self) -> None:
        """Nothing more is kept until the next I-frame."""
        self._gop = None

    def _extradata(self, i_frame: "av.Packet[av.VideoStream]") -> bytes:
        """With the stream's own latest parameter sets, which a camera need not repeat for each I-frame."""
        announced = self._decoder.extradata or b""
        # MP4's form begins with 1, and its packets have no start codes.
        if self._decoder.name in UNIT_STARTS and not announced.startswith(b"\1"):
            (a_set, a_slice), data = UNIT_STARTS[self._decoder.name], memoryview(i_frame)
            if (first_slice := a_slice.search(data)) and a_set.search(head := data[: first_slice.start()]):
                self._parameter_sets = bytes(head)
        return announced + self._parameter_sets


class Places:
    """Tells where a running decoder's picture can be decoded again, with the same result."""

    def __init__(self, cutter: GopCutter) -> None:
        self._cutter = cutter
        self._by_stamp: dict[int | None, Place | None] = {}
        self._sound_gop: Gop | None = None

    def note_packet(self, packet: "av.Packet[av.VideoStream]") -> None:
        place = self._cutter.add(packet)
        is_unique = packet.pts is not None and packet.pts not in self._by_stamp
        self._by_stamp[packet.pts] = place if is_unique else None
        if len(self._by_stamp) > MOST_REORDERED:
            del self._by_stamp[next(iter(self._by_stamp))]

    def note_damage(self) -> None:
        """A decoder conceals it with what it saw before the group."""
        self._sound_gop = None

    def of(self, picture: av.VideoFrame) -> Place | None:
        """Call it for each picture. Those that come out ahead of their I-frame lean on the group before."""
        place = self._by_stamp.get(picture.pts)
        if place and not place.number and picture.key_frame:
            self._sound_gop = place.gop
        return place if place and place.gop is self._sound_gop else None


class Replayer:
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

    def packets_to(self, place: Place) -> int:
        """About how many it would have to decode."""
        return max(0, place.number - self._last[0]) if self.is_on_the_way(place) else place.number + 1

    def picture(self, place: Place, is_late: Callable[[], bool] = lambda: False) -> av.VideoFrame | None:
        """None if it is damaged, depends on an earlier group, or takes too long to reach."""
        if not self.is_on_the_way(place):
            self.rest()
            self._gop, self._pictures = place.gop, self._decode(place.gop)
        while self._last[0] != place.number:
            if is_late() or (found := next(self._pictures, None)) is None:
                return None
            self._passed.add(self._last[0])
            self._last = found
        return self._last[1]

    def rest(self) -> None:
        """Frees the decoder, which holds several full-size pictures."""
        self._gop, self._pictures, self._last, self._passed = None, iter(()), (-1, None), set()
        self._guard, self._reach = self._guard.for_another_decoder(), inf

    def is_on_the_way(self, place: Place) -> bool:
        return place.gop is self._gop and place.number <= self._reach and place.number not in self._passed

    def _decode(self, gop: Gop) -> Iterator[tuple[int, av.VideoFrame | None]]:
        decoder = new_decoder(gop.codec, gop.extradata)
        for number, data in enumerate(gop.packets):
            packet = packet_of(data)
            packet.pts = number
            if number in gop.after_loss:
                self._guard.note_lost_packets()
            pictures, complained, lines = decode(decoder, packet)
            if not number and _misses_only_earlier_frames(lines):
                complained = False
            self._guard.note_packet(
                refreshes=not number, complained=complained, reorder_depth=decoder.reorder_depth
            )
            self.decoded += 1
            self.pixel_aspect = float(decoder.sample_aspect_ratio or 1)
            yield from self._judged(pictures)
        # The group may still be growing, and a decoder that was drained cannot go on.
        self._reach = number
        yield from self._judged(decode(decoder, None).pictures)

    def _judged(self, pictures: list[av.VideoFrame]) -> list[tuple[int, av.VideoFrame | None]]:
        return [(each.pts or 0, each if self._guard.passes(each) else None) for each in pictures]


def _misses_only_earlier_frames(lines: list[damage.LogLine]) -> bool:
    """As a new decoder does at an H.264 I-frame that continues the numbering, in an open group."""
    return {each[0] for each in damage.matches(damage.DECODER_COMPLAINTS, lines)} == {"Frame num gap"}
=======
    @property
    def due(self) -> float:
        return self.gop.packets[self.number].due


class PacketRing:
    """Holds the GOPs of the last `seconds`, and of each its first `longest_gop` packets.

    One thread fills it, and others read.
    """

    def __init__(self, seconds: float, longest_gop: int = MOST_PACKETS) -> None:
        self.connections = 0
        self.newest_due = -inf
        self._seconds, self._longest_gop = seconds, longest_gop
        self._gops: deque[Gop] = deque()
        self._growing: Gop | None = None
        self._bytes = self._packets = 0
        self._followed_loss = False
        self._parameter_sets = b""
        # Also of the packets that were not kept.
        self._due_times: deque[float] = deque(maxlen=MOST_PACKETS)
        self._changed = threading.Condition()

    @property
    def is_flowing(self) -> bool:
        return time.monotonic() - self.newest_due < SILENCE_SECONDS

    def had_packet_near(self, moment: float, seconds: float) -> bool:
        return any(abs(due - moment) < seconds for due in self._due_times.copy())

    def begin_connection(self) -> None:
        self.connections += 1
        self._growing, self._parameter_sets = None, b""

    def add(self, packet: Packet, decoder: av.VideoCodecContext) -> PacketRef | None:
        """None if the packet was not kept, since it has no I-frame or lies too far from it."""
        with self._changed:
            self.newest_due = max(self.newest_due, packet.due)
            self._due_times.append(packet.due)
            self._changed.notify_all()
            if packet.is_i_frame:
                self._growing = Gop(self._format(packet.data, decoder), self.connections)
                self._gops.append(self._growing)
                # A loss can show one packet early.
                packet = packet._replace(follows_loss=packet.follows_loss or self._followed_loss)
            self._followed_loss, gop = packet.follows_loss and not packet.is_i_frame, self._growing
            if gop and (len(gop.packets) >= self._longest_gop or gop.size_bytes > MOST_BYTES):
                gop = self._growing = None
            if gop:
                gop.packets.append(packet)
                gop.size_bytes += len(packet.data)
                self._bytes, self._packets = self._bytes + len(packet.data), self._packets + 1
            self._drop_old(packet.due)
            return PacketRef(gop, len(gop.packets) - 1) if gop else None

    def wait_for(self, moment: float, until: float) -> None:
        """Waits for the packet of that moment while the stream flows, but not beyond `until`."""
        with self._changed:
            if self.is_flowing:
                self._changed.wait_for(lambda: self.newest_due >= moment, until - time.monotonic())

    def gops(self) -> list[Gop]:
        with self._changed:
            return list(self._gops)

    def between(self, first: float = -inf, last: float = inf) -> list[PacketRef]:
        """The pictures that were due then, in the order in which they are shown."""
        found = [
            PacketRef(gop, number)
            for gop in self.gops()
            for number, packet in enumerate(gop.packets)
            if first <= packet.due <= last
        ]
        return sorted(found, key=lambda each: each.due)

    def _drop_old(self, now: float) -> None:
        while self._gops and (oldest := self._gops[0]) is not self._growing:
            is_full = self._bytes > MOST_BYTES or self._packets > MOST_PACKETS
            if not is_full and oldest.packets[-1].due > now - self._seconds:
                return
            self._gops.popleft()
            self._bytes, self._packets = self._bytes - oldest.size_bytes, self._packets - len(oldest.packets)

    def _format(self, i_frame: bytes, decoder: av.VideoCodecContext) -> StreamFormat:
        """With the stream's own latest parameter sets, which a camera need not repeat for each I-frame."""
        announced = decoder.extradata or b""
        # MP4's form begins with 1, and its packets have no start codes.
        if decoder.name in UNIT_STARTS and not announced.startswith(b"\1"):
            a_set, a_slice = UNIT_STARTS[decoder.name]
            first_slice = a_slice.search(i_frame)
            if first_slice and a_set.search(head := i_frame[: first_slice.start()]):
                self._parameter_sets = head
        return StreamFormat(decoder.name, announced + self._parameter_sets, decoder.width, decoder.height)
>>>>>>> Stashed changes
