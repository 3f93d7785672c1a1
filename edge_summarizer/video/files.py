"""A file's samples, as fast as they can be decoded."""

from collections import deque
from collections.abc import Generator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.video.address import Address
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.source import Source

READ_AHEAD_SAMPLES = 6


def read_samples(path: Path) -> Generator[Frame, None, None]:
    with Source(Address.of_file(path), CameraConfig(url=str(path))) as source:
        yield from source.samples()


def read_ahead(source: Source) -> Generator[Frame, None, None]:
    """Decodes on a second thread while the caller works. Close this before the source."""
    samples = source.samples()
    with ThreadPoolExecutor(1, "decoder") as decoder:

        def decode_next() -> Frame | None:
            return next(samples, None)

        coming = deque(decoder.submit(decode_next) for _ in range(READ_AHEAD_SAMPLES))
        while frame := coming.popleft().result():
            coming.append(decoder.submit(decode_next))
            yield frame
