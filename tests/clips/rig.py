"""Video whose frames show their own numbers, and a camera that records it on a simulated clock."""

from datetime import timedelta
from types import SimpleNamespace

import av
import numpy as np
from click.testing import CliRunner

from edge_summarizer.cli import cli
from edge_summarizer.clips import recorder
from edge_summarizer.clips.recorder import RING_SECONDS, ClipRecorder, Feed
from edge_summarizer.config.schema import Config
from edge_summarizer.messages.message import SubjectMessage
from edge_summarizer.samples import Box, Subject
from edge_summarizer.store.state import StateRecorder
from edge_summarizer.video import packets
from edge_summarizer.video.frame import Orientation
from edge_summarizer.video.packets import PacketRing
from tests.support.clips import sliding_block
from tests.support.keyframes import SimulatedClocks
from tests.support.two_streams import read_packets

FPS, BITS = 5, 16


def numbered(seconds, size=(256, 144), fps=FPS, first=0):
    """The top eighth of each picture holds its number in binary."""
    for number, picture in enumerate(sliding_block(seconds, fps, size), first):
        bits = (number >> np.arange(BITS)) % 2 * 255
        picture[: size[1] // 8] = bits.repeat(size[0] // BITS)[:, None]
        yield picture


def decoded(path):
    """Each picture as its time in the file, and its RGB pixels."""
    with av.open(str(path)) as container:
        return [(picture.time, picture.to_ndarray(format="rgb24")) for picture in container.decode(video=0)]


def numbers_in(path):
    def number(pixels):
        height, width = pixels.shape[:2]
        row = pixels[height // 16, width // BITS // 2 :: width // BITS, 1]
        return int(((row > 128) << np.arange(BITS)).sum())

    return [number(pixels) for _, pixels in decoded(path)]


def command(*arguments):
    return CliRunner().invoke(cli, list(map(str, arguments)), catch_exceptions=False).output


def passage(event, subject, time, stayed_seconds=0):
    who = Subject(subject, "person", 0.9, Box(0, 0, 1, 1))
    return SubjectMessage.of_passage(event, who, "gate", time, stayed_seconds)


class RecordingCamera:
    """The ring, the store and the clip recorder of a daemon. A visit is told of two seconds late."""

    def __init__(self, folder, monkeypatch, orientation=None, **sections):
        self.folder, self.clocks = folder, SimulatedClocks()
        settings = {"camera": {"url": "", "name": "gate"}, "state_dir": folder, "clips": {}}
        config = Config.model_validate(settings | sections)
        clock = SimpleNamespace(
            monotonic=self.clocks.monotonic_seconds, time=lambda: self.clocks.wall_ns() / 1e9
        )
        for module in (recorder, packets):
            monkeypatch.setattr(module, "time", clock)
        self.store, self._ring = StateRecorder(config, self.clocks), PacketRing(RING_SECONDS)
        self.clips = ClipRecorder(config, self.store, lambda: Feed(self._ring, orientation or Orientation()))
        self._events = []

    def __enter__(self):
        return self

    def __exit__(self, *exception):
        self.store.close()

    def at(self, seconds):
        return self.clocks.start + timedelta(seconds=seconds)

    def plan(self, seconds, action):
        self._events = sorted([*self._events, (seconds, action)], key=lambda event: event[0])

    def expect(self, *visits):
        """Each is the seconds of its arrival and its leaving. They get the ids 1, 2 and so on."""
        for subject, (arrived, left) in enumerate(visits, 1):
            for event, seconds in (("arrived", arrived), ("left", left)):
                message = passage(event, subject, self.at(seconds), seconds - arrived)
                self.plan(seconds + 2, lambda message=message: self._announce(message))

    def play(self, path):
        """As one connection, from now on."""
        began = self.clocks.passed_seconds
        self._ring.begin_connection()
        for packet, decoder in list(read_packets(path)):
            self.wait_until(began + packet.media_time)
            self._ring.add(packet._replace(due=began + packet.media_time), decoder)

    def wait_until(self, seconds):
        while int(self.clocks.passed_seconds) < int(seconds):
            self.clocks.passed_seconds = int(self.clocks.passed_seconds) + 1
            while self._events and self._events[0][0] <= self.clocks.passed_seconds:
                self._events.pop(0)[1]()
            self.clips.turn()
        self.clocks.passed_seconds = max(self.clocks.passed_seconds, seconds)

    def _announce(self, message):
        self.store.keep_visit(self.store.note_subject(message))
        self.clips.note(message)
