"""A file's samples, as fast as they can be decoded."""

from collections.abc import Generator
from pathlib import Path

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.video.address import Address
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.source import Source


def read_samples(path: Path) -> Generator[Frame, None, None]:
    with Source(Address.of_file(path), CameraConfig(url=str(path))) as source:
        yield from source.samples()
