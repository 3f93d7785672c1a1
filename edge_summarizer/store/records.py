"""What is stored about a picture or a span, and how to tell that it is still what was written."""

import os
import re
import sqlite3
import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, Literal, Self

from edge_summarizer.files import FILE_MODE, FOLDER_MODE, PASSING_ERRORS
from edge_summarizer.messages.message import Header, Model, Span
from edge_summarizer.store.damage import note_damage

Origin = Literal["run", "summarize", "subscribe"]
"""The command that wrote a series. Retention removes only what its own command wrote."""

COPIES = "headers"
RECORD_COLUMNS = "keyframes.id, keyframes.path, size, clock_s, picture_checksum, header, checksum"
SPAN_COLUMNS = "series, number, state, start, end, clock_s, blind, withheld, checksum"
PICTURE_PATH = re.compile(
    r"pictures/(?P<camera>\w*)-(?P<series>[0-9a-f]{16})/(?P<withheld>withheld-)?(?P<number>\d{6,15})\.jpg"
)


class PictureRecord(Model):
    """A picture's row in the index. A copy lies in `headers/`, from which the index can be rebuilt."""

    path: str
    size: int
    clock_s: float
    picture_checksum: int | None
    """None only to a reader of a folder that has not been migrated."""
    header: str

    @classmethod
    def of_row(cls, row: sqlite3.Row | dict[str, Any], folder: Path) -> Self | None:
        """From `RECORD_COLUMNS`. A damaged one is noted, and gives None."""
        with suppress(ValueError):
            record = cls.model_validate(dict(row), strict=True)
            if row["checksum"] == record.checksum:
                return record
        note_damage(folder, f"row {row['id']} of the index")
        return None

    @property
    def checksum(self) -> int:
        return checksum_of(self.path, self.size, self.clock_s, self.picture_checksum, self.header)

    def parsed_header(self) -> Header:
        return Header.model_validate_json(self.header)

    def is_removed(self, folder: Path) -> bool:
        """Whether it was deleted on purpose. A picture that was lost still has its copy."""
        return not any(map(os.path.lexists, (folder / self.path, copy_path(folder, self.path))))

    def read_picture(self, folder: Path) -> bytes | None:
        """None if it is gone or damaged."""
        try:
            jpeg = (folder / self.path).read_bytes()
        except FileNotFoundError:
            if self.is_removed(folder):
                return None
        except OSError as error:
            if error.errno in PASSING_ERRORS:
                raise
        else:
            if len(jpeg) == self.size and self.picture_checksum in (None, zlib.crc32(jpeg)):
                return jpeg
        note_damage(folder, self.path)
        return None


class Copy(Model):
    """A picture's file in `headers/`."""

    version: Literal[1] = 1
    origin: Origin
    checksum: int
    record: PictureRecord


def is_sound_picture(row: sqlite3.Row) -> bool:
    """Whether a picture's row fits its checksum. This is much quicker than making a record of it."""
    try:
        checked = row["path"], row["size"], row["clock_s"], row["picture_checksum"], row["header"]
        return type(row["header"]) is type(row["path"]) is str and row["checksum"] == checksum_of(*checked)
    except IndexError:
        return False


def copy_path(folder: Path, picture: str) -> Path:
    path = Path(picture)
    return folder / COPIES / path.parent.name / f"{path.stem}.json"


def write_copy(folder: Path, record: PictureRecord, origin: Origin) -> None:
    """It is not synced, and may fail: the row is the one that counts."""
    path = copy_path(folder, record.path)
    with suppress(OSError):
        for parent in (folder / COPIES, path.parent):
            parent.mkdir(FOLDER_MODE, exist_ok=True)
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, FILE_MODE)) as file:
            file.write(Copy(origin=origin, checksum=record.checksum, record=record).to_json())


def copied_pictures(folder: Path, series_folder: str | None = None) -> Iterator[str]:
    """The paths of the pictures that have a copy."""
    files = _files_under(folder / COPIES, series_folder)
    paths = (f"pictures/{each.removesuffix('.json')}.jpg" for each in files if each.endswith(".json"))
    return filter(PICTURE_PATH.fullmatch, paths)


def picture_files(folder: Path) -> Iterator[str]:
    return filter(PICTURE_PATH.fullmatch, (f"pictures/{each}" for each in _files_under(folder / "pictures")))


def remove_drafts(folder: Path) -> None:
    """A writer that is killed leaves the picture that it was writing under another name."""
    for each in _files_under(folder / "pictures"):
        if each.endswith(".partial"):
            (folder / "pictures" / each).unlink(missing_ok=True)


def _files_under(parent: Path, only: str | None = None) -> Iterator[str]:
    """As "folder/name". Unlike `glob`, it holds no listing in memory and passes over an unreadable folder."""
    for inner in [only] if only else _names_in(parent):
        yield from (f"{inner}/{name}" for name in _names_in(parent / inner))


def _names_in(folder: Path) -> Iterator[str]:
    with suppress(OSError), os.scandir(folder) as entries:
        yield from (entry.name for entry in entries)


def read_copy(folder: Path, path: str) -> Copy | None:
    """Of the picture at that path within the folder."""
    try:
        copy = Copy.model_validate_json(copy_path(folder, path).read_bytes())
    except (OSError, ValueError) as error:
        if isinstance(error, OSError) and error.errno in PASSING_ERRORS:
            raise
        return None
    return copy if (copy.checksum, copy.record.path) == (copy.record.checksum, path) else None


def remove_picture(folder: Path, picture: str) -> None:
    for path in (copy_path(folder, picture), folder / picture):
        path.unlink(missing_ok=True)
        with suppress(OSError):
            path.parent.rmdir()


def picture_path(header: Header) -> Path:
    """Where a keyframe's JPEG lies within its folder."""
    return series_folder(header.camera, header.series) / f"{header.sequence:06d}.jpg"


def withheld_path(header: Header, count: int) -> Path:
    return series_folder(header.camera, header.series) / f"withheld-{count:06d}.jpg"


def series_folder(camera: str, series: str) -> Path:
    # The name may come from the network. The series id, which is validated, keeps folders apart.
    readable = re.sub(r"[^A-Za-z0-9]+", "_", camera)[:40]
    return Path("pictures", f"{readable}-{series}")


def header_text(header: Header) -> str:
    return header.model_dump_json(exclude=None if header.sequence else {"sequence"})


def insert_record(index: sqlite3.Connection, record: PictureRecord, header: Header, origin: Origin) -> None:
    """Adds its row, and what follows from it for its series."""
    name = PICTURE_PATH.fullmatch(record.path)
    withheld = int(name["number"]) if name and name["withheld"] else 0
    note_series(index, header.camera, header.series, origin, header.sequence, withheld)
    index.execute(
        "INSERT INTO keyframes"
        " (camera, series, sequence, time, clock_s, size, path, header, picture_checksum, checksum)"
        " VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)",
        (
            *(header.camera, header.series, header.sequence or None, header.time.timestamp(), record.clock_s),
            *(record.size, record.path, record.header, record.picture_checksum, record.checksum),
        ),
    )
    if origin == "subscribe" and header.mark:
        index.execute(
            "INSERT INTO marks VALUES (?, ?, ?, ?) ON CONFLICT DO UPDATE"
            " SET sequence = excluded.sequence, mark = excluded.mark WHERE excluded.sequence >= sequence",
            (header.series, header.run, header.sequence, header.mark),
        )


def note_series(
    index: sqlite3.Connection, camera: str, series: str, origin: Origin, newest: int = 0, withheld: int = 0
) -> None:
    index.execute(
        "INSERT INTO series VALUES (?, ?, ?, ?, ?) ON CONFLICT DO UPDATE"
        " SET newest = max(newest, excluded.newest), withheld = max(withheld, excluded.withheld)",
        (series, camera, origin, newest, withheld),
    )


def span_checksum(series: str, span: Span) -> int:
    """Of what does not change as it grows."""
    return checksum_of(series, span.number, span.state, span.start.timestamp(), span.blind)


def is_sound_span(row: sqlite3.Row) -> bool:
    """Whether it fits its checksum, and what the checksum leaves out is possible."""
    with suppress(TypeError, LookupError):
        checksum = checksum_of(row["series"], row["number"], row["state"], row["start"], bool(row["blind"]))
        is_in_range = -2e9 < row["start"] <= row["end"] < 2e10 and row["clock_s"] >= 0
        are_counts = row["blind"] in (0, 1) and type(row["withheld"]) is int and 0 <= row["withheld"] < 2**53
        return bool(is_in_range and are_counts and row["checksum"] == checksum)
    return False


def span_of_row(row: sqlite3.Row, folder: Path) -> Span | None:
    """From `SPAN_COLUMNS`. A damaged one is noted, and gives None."""
    if is_sound_span(row):
        with suppress(ValueError):
            return Span(**{name: row[name] for name in Span.model_fields})
    note_damage(folder, f"span {row['number']!r} of series {row['series']!r}")
    return None


def checksum_of(*values: Any) -> int:
    return zlib.crc32(" ".join(map(str, values)).encode())
