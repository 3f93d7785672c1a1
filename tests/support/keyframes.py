"""Keyframes, configs and free ports for tests of delivery and review."""

import io
import itertools
import random
import shutil
import socket
import time
from contextlib import closing
from datetime import UTC, datetime
from itertools import cycle

import numpy as np
from PIL import Image

from edge_summarizer.arrays import unit_length
from edge_summarizer.config.schema import Config
from edge_summarizer.messages.message import Header, Keyframe, Span, SubjectMessage, new_series_id
from edge_summarizer.samples import Box, Pick, Subject
from edge_summarizer.store.clock import Clocks
from edge_summarizer.store.store import Store


class SimulatedClocks(Clocks):
    """They move only when told to. No file looks copied, as after a disk image was put back."""

    def __init__(self, start=datetime(2026, 5, 4, 10, tzinfo=UTC)):
        self.start, self.passed_seconds, self.boots = start, 0.0, 0
        self.synchronised = False
        self.wall_ns()

    def monotonic_seconds(self):
        return self.passed_seconds

    def wall_ns(self):
        self.last_read_ns = round((self.start.timestamp() + self.passed_seconds) * 1e9)
        return self.last_read_ns

    def changed_ns(self, path):
        return self.last_read_ns

    def boot(self):
        return str(self.boots)

    def is_synchronised(self):
        return self.synchronised


class MinuteAgo(Clocks):
    """What is written by these clocks and copied now was copied a minute later."""

    def wall_ns(self):
        return super().wall_ns() - 60 * 10**9


def make_jpeg(seed=0, size=(64, 36)):
    encoded = io.BytesIO()
    Image.new("RGB", size, tuple(random.Random(seed).randbytes(3))).save(encoded, "JPEG", comment=str(seed))
    return encoded.getvalue()


def make_embedding(seed, width=512):
    return unit_length(np.random.default_rng(seed).standard_normal(width, dtype=np.float32))


def make_keyframe(seed=0, jpeg=None, embedding=None, kinds=(), first_id=1, **changes):
    """As the pipeline gives it. `changes` are fields of the header."""
    embedding = make_embedding(seed) if embedding is None else embedding
    subjects = tuple(
        Subject(first_id + place, kind, 0.9312, Box(0.2 * place, 0.2, 0.2 * place + 0.1, 0.7), ("gate",))
        for place, kind in enumerate(kinds)
    )
    pick = Pick(None, 1.0, "activity", Box(0.25, 0.25, 0.5, 0.75), embedding, 0, subjects)
    header = Header.of_pick(pick, "gate", datetime.now(UTC), seed, (64, 36))
    return Keyframe(Header(**dict(header) | changes), jpeg or make_jpeg(seed))


def make_subject(event, number=1, kind="person", zones=(), stayed=0.0):
    subject = Subject(number, kind, 0.9312, Box(0.2, 0.2, 0.3, 0.7), tuple(zones))
    return SubjectMessage.of_passage(event, subject, "gate", datetime.now(UTC), stayed)


# Below the range that the kernel hands out to clients. A pair comes round again only after all the others,
# since whoever got it may not be listening yet.
PORTS = cycle(random.SystemRandom().sample(range(20000, 32000, 2), 6000))


def free_endpoint():
    """Two free ports in a row."""
    while True:
        port = next(PORTS)
        with socket.socket() as live, socket.socket() as catch_up:
            try:
                live.bind(("127.0.0.1", port))
                catch_up.bind(("127.0.0.1", port + 1))
            except OSError:
                continue
        return f"tcp://127.0.0.1:{port}"


def make_config(state_dir, name="gate", publish=None, **sections):
    publish = {"endpoint": free_endpoint()} | (publish or {})
    camera = {"url": "rtsp://127.0.0.1/unused", "name": name}
    return Config(camera=camera, state_dir=state_dir, publish=publish, **sections)


def wait_for(condition, timeout_s=60):
    deadline = time.monotonic() + timeout_s
    while not (result := condition()):
        assert time.monotonic() < deadline, "timed out"
        time.sleep(0.02)
    return result


def spoil_inode(path):
    """Its name stays listed, and even `stat` fails, as on a damaged file system."""
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    path.symlink_to("x" * 300)


def fill_folder(folder, keyframes=(), spans=(), camera="gate", withheld=()):
    """Adds a series. Spans are (state, start, end); `withheld` are places in `keyframes`."""
    series, numbers = new_series_id(), itertools.count(1)
    with closing(Store(folder, "subscribe")) as store:
        for place, keyframe in enumerate(keyframes):
            stamp = {
                "camera": camera,
                "series": series,
                "sequence": 0 if place in withheld else next(numbers),
            }
            store.add(keyframe.header.model_copy(update=stamp), keyframe.jpeg)
        numbered = [
            Span(number=n, state=state, start=start, end=end)
            for n, (state, start, end) in enumerate(spans, 1)
        ]
        store.add_spans(camera, series, numbered)
    return series
