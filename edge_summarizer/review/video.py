"""The video of a visit, for its page."""

import tempfile
import threading
from functools import lru_cache
from pathlib import Path

from edge_summarizer.clips.segments import CLIPS_FOLDER
from edge_summarizer.clips.visits import find_segments, find_visit
from edge_summarizer.errors import UserError
from edge_summarizer.review.commands import run_command
from edge_summarizer.review.visit import VisitRecord

# Cutting may mean encoding, and the camera needs the processor too.
_one_at_a_time = threading.Lock()


def why_no_video(visit: VisitRecord) -> str:
    """Empty if there is some."""
    try:
        _parts_of(visit)
    except UserError as error:
        return f"{error}." if visit.reported else "There is no video without a record of the stay."
    return ""


def video_of(visit: VisitRecord) -> bytes:
    with _one_at_a_time:
        return _cut(visit.camera.folder, visit.series, visit.subject, _parts_of(visit))


def _parts_of(visit: VisitRecord) -> tuple[object, ...]:
    """They change when the visit's video grows, or loses a piece."""
    folder = visit.camera.folder
    stored = find_visit(folder, visit.subject, None, visit.series)
    is_in_files = visit.camera.is_from_file and (folder / CLIPS_FOLDER / visit.series).is_dir()
    return (*stored.periods, *([] if is_in_files else find_segments(folder, stored)))


@lru_cache(maxsize=1)
def _cut(folder: Path, series: str, subject: int, parts: tuple[object, ...]) -> bytes:
    """A browser asks for it in several ranges. It waits in memory, so that no file outlives `forget`."""
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch, "visit.mp4")
        run_command("clip", folder.absolute(), "--series", series, "--subject", subject, "--out", out)
        return out.read_bytes()
