"""A file's samples, as fast as they can be decoded."""

import math
import os
from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import TypeVar

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.video.address import Address
from edge_summarizer.video.damage import ComplaintAlarm
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.source import VideoSource

T = TypeVar("T")

READ_AHEAD_SAMPLES = 6
MOST_DECODER_THREADS = 8


def read_samples(path: Path) -> Generator[Frame, None, None]:
    with VideoSource(Address.of_file(path), CameraConfig(url=str(path))) as source:
        yield from source.samples()


def ahead(samples: Generator[T, None, None]) -> Generator[T, None, None]:
    """Decodes on another thread while the caller works. Close this before the source."""
    with closing(samples), ThreadPoolExecutor(1, "decoder") as decoder:

        def decode_next() -> T | None:
            return next(samples, None)

        coming = deque(decoder.submit(decode_next) for _ in range(READ_AHEAD_SAMPLES))
        while frame := coming.popleft().result():
            coming.append(decoder.submit(decode_next))
            yield frame


def samples_on_all_cores(source: VideoSource, cores: int | None = None) -> Generator[Frame, None, None]:
    """At the first sign of damage it starts again on one thread, which can tell the clean pictures apart."""
    cores = cores or len(os.sched_getaffinity(0))
    last_time = -math.inf
    # A pipe cannot be read twice.
    if cores > 1 and source.camera.decoder == "cpu" and Path(source.address.label).is_file():
        threads = min(cores + 1, MOST_DECODER_THREADS)
        with (
            suppress(VideoError),
            ComplaintAlarm() as alarm,
            VideoSource(source.address, source.camera, threads=threads) as hasty,
        ):
            for frame in hasty.samples():
                if alarm.rang or hasty.counts.damaged:
                    break
                last_time = frame.time
                yield frame
            if not (alarm.rang or hasty.counts.damaged):
                return
    yield from (frame for frame in source.samples() if frame.time > last_time)
