"""The picture stream's recent packets."""

import math
import threading
import time
from collections import deque
from typing import NamedTuple

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.video.address import Address
from edge_summarizer.video.gops import Place
from edge_summarizer.video.source import Source, Tally
from edge_summarizer.video.timeline import real_time

# A pick is some 5 s old, the streams may be 3 s apart, and a slow host adds more.
KEPT_SECONDS = 14.0
MOST_BYTES = 48 * 2**20
MOST_PACKETS = 2000
# A stream that has been silent for longer is not waited for.
SILENCE_SECONDS = 1.5
NEAR_SECONDS = 0.2
# Decoding as many takes a second at 1080p, which a keyframe can still afford.
MOST_GOP_PACKETS = 150


class Entry(NamedTuple):
    moment: float
    """When the picture was due here, on the monotonic clock."""
    place: Place


class Tape:
    """Bounded in age and bytes. One thread fills it, and another reads."""

    def __init__(self) -> None:
        self.connections = 0
        self.has_failed = False
        """Whether a connection has ever been refused or lost."""
        self.newest_moment = -math.inf
        self._entries: deque[Entry] = deque()
        self._bytes = 0
        self._moments: deque[float] = deque(maxlen=MOST_PACKETS)
        self._changed = threading.Condition()

    @property
    def is_flowing(self) -> bool:
        return time.monotonic() - self.newest_moment < SILENCE_SECONDS

    def was_flowing_at(self, moment: float) -> bool:
        return any(abs(each - moment) < NEAR_SECONDS for each in self._moments.copy())

    def record(self, source: Source, stopping: threading.Event) -> None:
        """Fills it from one connection, or from a file played as if live, until either ends."""
        self.connections += 1
        for moment, place in source.undecoded(MOST_GOP_PACKETS, real_time(stopping.wait)):
            if stopping.is_set():
                return
            self.add(moment, place)

    def add(self, moment: float, place: Place | None) -> None:
        """`place` is None for a packet that was not kept."""
        with self._changed:
            self.newest_moment = max(self.newest_moment, moment)
            self._moments.append(moment)
            if place:
                self._entries.append(Entry(moment, place))
                self._bytes += _size(place)
            while self._entries and (
                self._entries[0].moment < moment - KEPT_SECONDS
                or self._bytes > MOST_BYTES
                or len(self._entries) > MOST_PACKETS
            ):
                self._bytes -= _size(self._entries.popleft().place)
            self._changed.notify()

    def wait_for(self, moment: float, until: float) -> None:
        with self._changed:
            if self.is_flowing:
                self._changed.wait_for(lambda: self.newest_moment >= moment, until - time.monotonic())

    def between(self, first: float = -math.inf, last: float = math.inf) -> list[Entry]:
        """In the order in which they are shown."""
        with self._changed:
            found = [each for each in self._entries if first <= each.moment <= last]
        return sorted(found, key=lambda each: each.moment)


def open_picture_stream(address: Address, camera: CameraConfig, tally: Tally) -> Source:
    """The settings that describe the watched stream do not hold for it."""
    return Source(address, camera.model_copy(update={"decoder": "cpu", "track": None, "fps": None}), tally)


def reworded(problem: Exception) -> str:
    """A source's errors speak of the watched stream's setting."""
    return str(problem).replace("camera.url", "camera.picture_url")


def _size(place: Place) -> int:
    return len(place.gop.packets[place.number])
