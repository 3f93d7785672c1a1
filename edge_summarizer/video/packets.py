"""A stream's recent packets, kept undecoded in groups of pictures (GOPs) that each start at an I-frame.

Waiting samples, the picture stream and clips take their video from such a ring. See docs/design/packets.md.
"""

import re
import threading
import time
from collections import deque
from dataclasses import dataclass, field
from math import inf
from typing import NamedTuple

import av

MOST_BYTES = 48 * 2**20
MOST_PACKETS = 4000
# A stream that has been silent for longer is not waited for.
SILENCE_SECONDS = 1.5
# For each codec, a parameter set with its start code, and how a slice begins.
_UNIT_END = rb".*?(?=\0+\0\x01|\Z)"
UNITS = {
    "h264": (
        re.compile(rb"(?s)\0\0\x01[\x27\x47\x67\x28\x48\x68]" + _UNIT_END),
        re.compile(rb"\0\0\x01[\x21\x41\x61\x25\x45\x65]"),
    ),
    "hevc": (re.compile(rb"(?s)\0\0\x01[\x40\x42\x44]" + _UNIT_END), re.compile(rb"\0\0\x01[\0-\x3f]")),
}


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

    gop: Gop
    number: int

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
        if decoder.name in UNITS and not announced.startswith(b"\1"):
            a_set, a_slice = UNITS[decoder.name]
            first_slice = a_slice.search(i_frame)
            sets = a_set.findall(i_frame[: first_slice.start()].rstrip(b"\0")) if first_slice else []
            # A camera may repeat the picture's set alone, which is of no use without the sequence's.
            if len({each[3] for each in sets}) > 1:
                self._parameter_sets = b"".join(sets)
        return StreamFormat(decoder.name, announced + self._parameter_sets, decoder.width, decoder.height)
