"""Early pictures: a subject at the moment that it arrives or changes, kept until its keyframe is chosen.

They have no number, and leave the daemon only on request. Each is one file: a line of JSON, and the JPEG.
"""

import zlib
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Literal, NamedTuple

from edge_summarizer.errors import UserError
from edge_summarizer.files import write_whole
from edge_summarizer.messages.message import Header, Keyframe, Model
from edge_summarizer.store.erasure import Unwanted

FOLDER_NAME = "early"
# Most are soon replaced by a keyframe. The rest are limited in number, and to a share of `retention.size`.
MOST_PICTURES = 200
SIZE_SHARE = 0.05
# On a full disk, a picture waits in memory for long enough to be asked for.
UNSTORED_SECONDS = 15.0


class _Preamble(Model):
    version: Literal[1] = 1
    clock_s: float
    checksum: int
    header: Header


class _Kept(NamedTuple):
    clock_s: float
    time: float
    size: int
    unstored: Keyframe | None = None


class EarlyPictures:
    """The latest one of each subject. `clock_s` is the recorder's clock. Use it from one thread at a time."""

    def __init__(self, state_dir: Path, retention_size: float) -> None:
        self._folder, self._most_bytes = state_dir / FOLDER_NAME, SIZE_SHARE * retention_size
        self._kept: dict[Path, _Kept] = {}
        for path, found in _read_all(self._folder):
            if found:
                preamble, jpeg = found
                self._kept[path] = _Kept(preamble.clock_s, preamble.header.time.timestamp(), len(jpeg))
            else:
                self._remove(path)

    def add(self, picture: Keyframe, clock_s: float) -> None:
        header, jpeg = picture.header, picture.jpeg
        path = self._path(header.series, header.subjects[0].id)
        self._kept[path] = _Kept(clock_s, header.time.timestamp(), len(jpeg))
        preamble = _Preamble(clock_s=clock_s, checksum=zlib.crc32(jpeg), header=header)
        try:
            write_whole(path, preamble.to_json() + b"\n" + jpeg)
        except OSError:
            self._kept[path] = self._kept[path]._replace(unstored=picture)

    def get(self, series: str, subject: int) -> Keyframe | None:
        path = self._path(series, subject)
        if path in self._kept and self._kept[path].unstored:
            return self._kept[path].unstored
        found = _read(path)
        return found and Keyframe(found[0].header, found[1])

    def replace_by(self, keyframe: Header) -> None:
        """Removes those that show the keyframe's subjects no later than it does."""
        for subject in () if keyframe.frames_a_thing else keyframe.subjects:
            path = self._path(keyframe.series, subject.id)
            if path in self._kept and self._kept[path].time <= keyframe.time.timestamp():
                self._remove(path)

    def prune(self, oldest_seconds: float, now_seconds: float) -> None:
        count, size = len(self._kept), sum(each.size for each in self._kept.values())
        for path, kept in sorted(self._kept.items(), key=lambda pair: pair[1].clock_s):
            is_surplus = kept.unstored or count > MOST_PICTURES or size > self._most_bytes
            if kept.clock_s < oldest_seconds or (
                is_surplus and kept.clock_s < now_seconds - UNSTORED_SECONDS
            ):
                self._remove(path)
                count, size = count - 1, size - kept.size

    def _path(self, series: str, subject: int) -> Path:
        return self._folder / f"{series}-{subject}"

    def _remove(self, path: Path) -> None:
        self._kept.pop(path, None)
        with suppress(OSError):
            path.unlink()


def describe(folder: Path, unwanted: Unwanted) -> list[str]:
    """A line for what `erase` would remove, if there is anything."""
    count = sum(
        bool(found and unwanted.has_picture(found[0].header)) for _, found in _read_all(folder / FOLDER_NAME)
    )
    return [f"{count} early picture{'s' * (count > 1)}, kept for alerts"] if count else []


def erase(folder: Path, unwanted: Unwanted) -> None:
    """Also removes what is damaged or half written, since nobody can tell whom that shows."""
    for path, found in _read_all(folder / FOLDER_NAME):
        if found is None or unwanted.has_picture(found[0].header):
            try:
                path.unlink(missing_ok=True)
            except OSError as error:
                raise UserError(
                    f"Cannot erase {path}: {error.strerror}. Run `forget` as its owner."
                ) from None


def _read_all(folder: Path) -> Iterator[tuple[Path, tuple[_Preamble, bytes] | None]]:
    paths: list[Path] = []
    with suppress(OSError):
        paths = list(folder.iterdir())
    return ((path, None if path.name.startswith(".") else _read(path)) for path in paths)


def _read(path: Path) -> tuple[_Preamble, bytes] | None:
    with suppress(OSError, ValueError):
        line, _, jpeg = path.read_bytes().partition(b"\n")
        preamble = _Preamble.model_validate_json(line)
        if preamble.checksum == zlib.crc32(jpeg):
            return preamble, jpeg
    return None
