"""Stored pictures, as the page and the sheets show them."""

import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from PIL import Image, ImageOps

from edge_summarizer.delivery.message import Caption


@dataclass(frozen=True)
class Picture:
    id: int
    sequence: int | None  # None if the budget withheld it.
    caption: Caption
    path: Path
    is_from_file: bool

    @property
    def local_time(self) -> datetime:
        return self.caption.time.astimezone()

    @property
    def moment(self) -> str:
        """The place in the video file, or else the local time of day."""
        if not self.is_from_file:
            return f"{self.local_time:%H:%M:%S}"
        minutes, tenths = divmod(round(self.caption.media_time * 10), 600)
        return f"{minutes // 60}:{minutes % 60:02d}:{tenths / 10:04.1f}"


def read_pictures(index: sqlite3.Connection, folder: Path, ids: Sequence[int]) -> list[Picture]:
    """In the order of `ids`, without those that are gone."""
    rows = index.execute(
        "SELECT keyframes.id, sequence, header, keyframes.path, origin FROM json_each(?) AS wanted"
        " CROSS JOIN keyframes ON keyframes.id = wanted.value JOIN series ON series.id = keyframes.series"
        " ORDER BY wanted.key",
        (json.dumps(ids),),
    )
    return [
        Picture(row_id, sequence, Caption.model_validate_json(header), folder / path, origin == "summarize")
        for row_id, sequence, header, path, origin in rows
    ]


def shrink(path: Path, width: int, height: int) -> Image.Image:
    """The JPEG fitted into this size, or plain grey if it is gone or damaged."""
    try:
        with Image.open(path, formats=["JPEG"]) as image:
            image.draft("RGB", (width, width * image.height // image.width or 1))
            return ImageOps.contain(image.convert("RGB"), (width, height))
    except (OSError, ValueError, Image.DecompressionBombError):
        return Image.new("RGB", (width, height), "#3a404a")
