"""Two files played through the pipeline as a camera's two streams, on a simulated clock."""

import heapq
import itertools
import zlib
from collections import defaultdict, deque
from dataclasses import dataclass
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple
from unittest.mock import patch

import av

from edge_summarizer.config.loading import load_settings
from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.messages.message import Keyframe
from edge_summarizer.pipeline import Pipeline
from edge_summarizer.video import packets
from edge_summarizer.video.address import Address
from edge_summarizer.video.packets import PacketRing
from edge_summarizer.video.picture_stream import search, stream
from edge_summarizer.video.picture_stream.stream import PictureStream
from edge_summarizer.video.picture_stream.thumbnails import Thumbnails
from edge_summarizer.video.scaling import plane_bytes
from edge_summarizer.video.source import VideoSource
from edge_summarizer.video.timeline import Sampler


@dataclass(frozen=True)
class Link:
    """How the streams arrive. Spans are seconds of the picture stream's file."""

    offset: float = 0.0
    drift: float = 0.0
    """Seconds of offset gained in each second."""
    down: tuple[float, float] = (0, 0)
    damaged: tuple[float, float] = (0, 0)
    skipped: float = 0.0
    """Of the watched stream, after its first picture. It shifts which frames are sampled."""


class Sent(NamedTuple):
    keyframe: Keyframe
    delay: float
    error: float | None
    """Seconds from the chosen moment to the one shown. None if it is not from the picture stream."""


class Playback:
    """Computing takes no time here, but a wait for the picture stream does."""

    def __init__(self, watched: Path, large: Path | None, models, link: Link | None = None, config=None):
        self.sent: list[Sent] = []
        self.now, link = 0.0, link or Link()
        self._thumbnails, self._backlog = Thumbnails(), deque()
        self.pictures = PictureStream(self._thumbnails) if large else None
        self._times = _times_by_checksum(large) if large else {}
        self._pipeline = Pipeline(config or load_settings(None), models, self._keep, pictures=self.pictures)
        streams = [self._samples(watched, link.skipped), self._packets(large, link) if large else []]
        self._arrivals = heapq.merge(*streams, key=lambda arrival: arrival[0])
        self._next = next(self._arrivals)
        clock = SimpleNamespace(monotonic=lambda: self.now)
        with (
            patch.object(packets, "time", clock),
            patch.object(stream, "time", clock),
            patch.object(search, "time", clock),
            patch.object(PacketRing, "wait_for", self._wait_for),
        ):
            while self._backlog or self._next:
                self._pipeline.push(self._backlog.popleft()) if self._backlog else self._step()
            self._pipeline.flush(is_end=True)

    def _step(self):
        self.now, arrive, *arguments = self._next
        arrive(*arguments)
        self._next = next(self._arrivals, None)

    def _wait_for(self, moment, until):
        if self.pictures.ring.is_flowing:
            while self._next and self._next[0] <= until and self.pictures.ring.newest_due < moment:
                self._step()

    def _samples(self, path, skipped):
        sampler = Sampler()
        shifted = SimpleNamespace(takes=lambda time: not time or (time >= skipped and sampler.takes(time)))
        with VideoSource(Address.of_file(path), CameraConfig(url="")) as source:
            with patch("edge_summarizer.video.source.Sampler", lambda: shifted if skipped else sampler):
                samples = source.samples()
                first = next(samples)
            for frame in itertools.chain([first], samples):
                frame.captured_monotonic = frame.time
                yield frame.time, self._take, frame

    def _take(self, frame):
        self._thumbnails.add(frame)
        self._backlog.append(frame)

    def _packets(self, path, link):
        reached, was_down = 0, False
        for packet, decoder in read_packets(path):
            # A B-frame arrives after the frame that is shown next.
            at = reached = max(reached, packet.media_time)
            if link.damaged[0] <= at < link.damaged[1]:
                half = len(packet.data) // 2
                packet = packet._replace(data=packet.data[:half] + bytes(len(packet.data) - half))
            is_down = link.down[0] <= at < link.down[1]
            # After an outage, a camera starts with an I-frame.
            if not (was_down := is_down or (was_down and not packet.is_i_frame)):
                late = link.offset + link.drift * at
                yield (
                    at + late,
                    self.pictures.ring.add,
                    packet._replace(due=packet.media_time + late),
                    decoder,
                )

    def _keep(self, keyframe, frame):
        shown = self._times.get(_checksum(frame.picture), []) if hasattr(frame, "picture") else []
        error = min((time - frame.media_time for time in shown), key=abs, default=None)
        self.sent.append(Sent(keyframe, self.now - frame.time, error))


def read_packets(path):
    """Each packet of a file, with what a ring asks of its decoder."""
    with VideoSource(Address.of_file(path), CameraConfig(url=""), ring=PacketRing(0)) as source:
        for gop, number in filter(None, source.undecoded()):
            codec, extradata, width, height = gop.format
            yield (
                gop.packets[number],
                SimpleNamespace(name=codec, extradata=extradata, width=width, height=height),
            )


def _times_by_checksum(path):
    times = defaultdict(list)
    with av.open(str(path)) as container:
        start = (container.start_time or 0) / av.time_base
        for picture in container.decode(video=0):
            times[_checksum(picture)].append(picture.time - start)
    return times


def _checksum(picture):
    return zlib.crc32(plane_bytes(picture.planes[0])[::4].tobytes())
