"""Stored pictures, as the page and the sheets show them."""

import io
import json
import sqlite3
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from PIL import Image, ImageOps

from edge_summarizer.messages.message import Caption
from edge_summarizer.review.cameras import midnight


@dataclass(frozen=True)
class Picture:
    id: int
    sequence: int | None  # None if the budget withheld it.
    caption: Caption
    folder: Path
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
        Picture(
            row_id,
            sequence,
            Caption.model_validate_json(header),
            folder,
            folder / path,
            origin == "summarize",
        )
        for row_id, sequence, header, path, origin in rows
        if not Path(path).is_absolute() and ".." not in path
    ]


def shrink(path: Path, width: int, height: int) -> Image.Image:
    """The JPEG fitted into this size, or plain grey if it is gone or damaged."""
    try:
        with Image.open(path, formats=["JPEG"]) as image:
            image.draft("RGB", (width, width * image.height // image.width or 1))
            return ImageOps.contain(image.convert("RGB"), (width, height))
    except (OSError, ValueError, Image.DecompressionBombError):
        return Image.new("RGB", (width, height), "#3a404a")


def thumbnail(picture: Picture, side: int) -> bytes:
    """A JPEG whose longer side is at most this."""
    caption, encoded = picture.caption, io.BytesIO()
    shrink(picture.path, min(side, caption.width), min(side, caption.height)).save(
        encoded, "JPEG", quality=80
    )
    return encoded.getvalue()


def neighbours(index: sqlite3.Connection, picture: Picture) -> list[Picture | None]:
    """The same camera's keyframe before this one, and the one after."""
    found = []
    for comparison, order in (("<", "DESC"), (">", "ASC")):
        rows = index.execute(
            f"SELECT id FROM keyframes WHERE camera = ? AND (time, id) {comparison} (?, ?)"
            f" ORDER BY time {order}, id {order} LIMIT 1",
            (picture.caption.camera, picture.caption.time.timestamp(), picture.id),
        )
        found.append(next(iter(read_pictures(index, picture.folder, [row["id"] for row in rows])), None))
    return found


def place_in_day(index: sqlite3.Connection, picture: Picture) -> int:
    (place,) = index.execute(
        "SELECT count(*) FROM keyframes WHERE camera = ? AND time >= ? AND (time, id) < (?, ?)",
        (
            picture.caption.camera,
            midnight(picture.local_time.date()),
            picture.caption.time.timestamp(),
            picture.id,
        ),
    ).fetchone()
    return int(place)
