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
from edge_summarizer.video.address import Address
from edge_summarizer.video.picture_stream import finder, tape
from edge_summarizer.video.picture_stream.moments import Moments
from edge_summarizer.video.picture_stream.pictures import PictureStream
from edge_summarizer.video.scaling import plane_bytes
from edge_summarizer.video.source import Source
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

    def __init__(self, watched: Path, large: Path | None, encoder, link: Link | None = None, config=None):
        self.sent: list[Sent] = []
        self.now, link = 0.0, link or Link()
        self._moments, self._backlog = Moments(), deque()
        self.pictures = PictureStream(self._moments) if large else None
        self._times = _times_by_checksum(large) if large else {}
        self._pipeline = Pipeline(config or load_settings(None), encoder, self._keep, pictures=self.pictures)
        streams = [self._samples(watched, link.skipped), self._packets(large, link) if large else []]
        self._arrivals = heapq.merge(*streams, key=lambda arrival: arrival[0])
        self._next = next(self._arrivals)
        clock = SimpleNamespace(monotonic=lambda: self.now)
        with (
            patch.object(tape, "time", clock),
            patch.object(finder, "time", clock),
            patch.object(tape.Tape, "wait_for", self._wait_for),
        ):
            while self._backlog or self._next:
                self._pipeline.push(self._backlog.popleft()) if self._backlog else self._step()
            self._pipeline.flush(is_end=True)

    def _step(self):
        self.now, arrive, *arguments = self._next
        arrive(*arguments)
        self._next = next(self._arrivals, None)

    def _wait_for(self, moment, until):
        if self.pictures.tape.is_flowing:
            while self._next and self._next[0] <= until and self.pictures.tape.newest_moment < moment:
                self._step()

    def _samples(self, path, skipped):
        sampler = Sampler()
        shifted = SimpleNamespace(takes=lambda time: not time or (time >= skipped and sampler.takes(time)))
        with Source(Address.of_file(path), CameraConfig(url="")) as source:
            with patch("edge_summarizer.video.source.Sampler", lambda: shifted if skipped else sampler):
                samples = source.samples()
                first = next(samples)
            for frame in itertools.chain([first], samples):
                frame.captured_monotonic = frame.time
                yield frame.time, self._take, frame

    def _take(self, frame):
        self._moments.add(frame)
        self._backlog.append(frame)

    def _packets(self, path, link):
        paced = [0]
        with (
            Source(Address.of_file(path), CameraConfig(url="")) as source,
            patch("edge_summarizer.video.source.time", SimpleNamespace(monotonic=lambda: paced[-1])),
        ):
            found = [(paced[-1], *each) for each in source.undecoded(tape.MOST_GOP_PACKETS, paced.append)]
        for at, moment, place in found:
            if place and link.damaged[0] <= at < link.damaged[1]:
                data = place.gop.packets[place.number]
                place.gop.packets[place.number] = data[: len(data) // 2] + bytes(len(data) - len(data) // 2)
            if not link.down[0] <= at < link.down[1]:
                late = link.offset + link.drift * at
                yield at + late, self.pictures.tape.add, moment + late, place

    def _keep(self, keyframe, frame):
        shown = self._times.get(_checksum(frame.picture), []) if hasattr(frame, "picture") else []
        error = min((time - frame.media_time for time in shown), key=abs, default=None)
        self.sent.append(Sent(keyframe, self.now - frame.time, error))


def _times_by_checksum(path):
    times = defaultdict(list)
    with av.open(str(path)) as container:
        start = (container.start_time or 0) / av.time_base
        for picture in container.decode(video=0):
            times[_checksum(picture)].append(picture.time - start)
    return times


def _checksum(picture):
    return zlib.crc32(plane_bytes(picture.planes[0])[::4].tobytes())
