"""A folder's video: short MP4 files that are whole or absent, and whose names say what they hold.

It needs no video library, so `forget` and `export` can use it in an office.
"""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from edge_summarizer.errors import UserError
from edge_summarizer.store.erasure import Erasure, Unwanted

CLIPS_FOLDER = "clips"
# A visit's video begins this long before it, and ends this long after.
MARGIN_SECONDS = 5.0
# Of a longer stay, only the beginning and the leaving are kept.
LONGEST_STAY_SECONDS = 120.0
# A writer that is killed leaves its draft under such a name with a dot before it and .partial after.
_NAME = re.compile(r"(\.?)(-?\d+)_(\d+)_(-?\d+)\.mp4(?:\.partial)?")

Period = tuple[float, float]
"""From when and until when, in seconds."""


class Segment(NamedTuple):
    """`start` and `end` are Unix times. `clock_seconds` is its start on the folder's running clock."""

    path: Path
    series: str
    start: float
    end: float
    clock_seconds: float
    is_draft: bool = False

    def overlaps(self, since: float, until: float) -> bool:
        return self.start <= until and self.end >= since


def new_segment(folder: Path, series: str, start: float, end: float, clock_seconds: float) -> Segment:
    name = f"{round(start * 1000)}_{round((end - start) * 1000)}_{int(clock_seconds)}.mp4"
    return Segment(folder / CLIPS_FOLDER / series / name, series, start, end, int(clock_seconds))


def list_segments(folder: Path, series: str | None = None, with_drafts: bool = False) -> list[Segment]:
    """In the order of their starts."""
    found = []
    for each in [series] if series else _names_in(folder / CLIPS_FOLDER):
        parent = folder / CLIPS_FOLDER / each
        for name in filter(None, map(_NAME.fullmatch, _names_in(parent))):
            start, length, is_draft = int(name[2]) / 1000, int(name[3]) / 1000, bool(name[1])
            if with_drafts or not is_draft:
                found.append(Segment(parent / name[0], each, start, start + length, int(name[4]), is_draft))
    return sorted(found, key=lambda segment: (segment.start, segment.end))


def periods_of(arrived: float, left: float | None) -> list[Period]:
    """What is kept of a visit. One that has not ended is taken to last."""
    capped = arrived + LONGEST_STAY_SECONDS
    if left is None or left <= capped + 3 * MARGIN_SECONDS:
        return [(arrived - MARGIN_SECONDS, capped if left is None else left + MARGIN_SECONDS)]
    return [(arrived - MARGIN_SECONDS, capped), (left - 2 * MARGIN_SECONDS, left + MARGIN_SECONDS)]


def unwanted_segments(erasure: Erasure, unwanted: Unwanted) -> Iterator[Segment]:
    """All video that overlaps what `forget` erases. A subject takes the margins of its visit with it."""
    for segment in list_segments(erasure.folder, with_drafts=True):
        # A series that the index has lost may be any camera's.
        if not unwanted.covers(erasure.cameras.get(segment.series, unwanted.camera or ""), segment.series):
            continue
        if unwanted.subject is None:
            since, until = unwanted.since.timestamp(), unwanted.until.timestamp()
        elif loss := erasure.losses.get(segment.series):
            since, until = loss.since.timestamp() - MARGIN_SECONDS, loss.until.timestamp() + MARGIN_SECONDS
        else:
            continue
        if segment.overlaps(since, until):
            yield segment


def erase_segments(erasure: Erasure, unwanted: Unwanted) -> None:
    """Call it after `Erasure.announce`, which keeps a running daemon from writing such video later."""
    try:
        for segment in unwanted_segments(erasure, unwanted):
            segment.path.unlink(missing_ok=True)
    except OSError as error:
        raise UserError(
            f"Not all was erased from {erasure.folder}: {error}. As the folder's owner, run `forget` again."
        ) from None


def _names_in(folder: Path) -> list[str]:
    with suppress(FileNotFoundError, NotADirectoryError):
        return os.listdir(folder)  # noqa: PTH208  (there may be many, and names cost less than paths)
    return []
