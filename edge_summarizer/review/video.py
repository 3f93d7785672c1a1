"""The page's video: that of a visit, and the film of a day. The commands make both."""

import tempfile
import threading
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path

from edge_summarizer.clips.segments import CLIPS_FOLDER, list_segments
from edge_summarizer.clips.visits import find_segments, find_visit
from edge_summarizer.errors import UserError
from edge_summarizer.review.commands import run_command
from edge_summarizer.review.matches import Matches
from edge_summarizer.review.visit import VisitRecord

CAN_FILM = find_spec("av") is not None
FILM_SECONDS, SECONDS_PER_VISIT = 60, 4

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
    return _written_by("clip", folder.absolute(), "--series", series, "--subject", subject)


class Films:
    """Keeps the last film, for as long as all that it was made from is kept."""

    def __init__(self) -> None:
        self._key: object = None
        self._parts: set[object] = set()
        self._film = b""

    def of(self, matches: Matches, seen: str) -> bytes:
        """`seen` tells one page from a later one. So a new picture changes no film while it plays."""
        with _one_at_a_time:
            arguments, parts = _digest_arguments(matches), _parts_of_film(matches)
            if (arguments, seen) != self._key or not self._parts <= parts:
                # A day with two visits is no reason to look at stills for a minute.
                seconds = min(FILM_SECONDS, SECONDS_PER_VISIT * len(set(matches.rows["visit"].tolist())))
                self._film = _written_by("digest", *arguments, "--seconds", seconds)
                self._key, self._parts = (arguments, seen), parts
            return self._film


def _digest_arguments(matches: Matches) -> list[str]:
    search, cameras = matches.search, [each.camera for each in matches.found]
    names = {each.name for each in cameras}
    return [
        *dict.fromkeys(str(each.folder.absolute()) for each in cameras),
        *(f"--camera={name}" for name in names if len(names) == 1),
        f"--day={search.day}",
        *["--week"] * search.is_week,
        *(f"--kind={kind}" for kind in search.kinds if kind in matches.kinds),
        *(f"--zone={zone}" for zone in search.zones if zone in matches.zones),
        *[f"--hours={search.hours}"] * bool(search.hours),
        *["--sort=score"] * search.is_by_score,
    ]


def _parts_of_film(matches: Matches) -> set[object]:
    """Its pictures, and the pieces of video of that time."""
    folders, search = {each.camera.folder for each in matches.found}, matches.search
    segments = (each for folder in folders for each in list_segments(folder))
    pictures = matches.rows[["camera", "id", "time"]].tolist()
    return {*pictures, *(each.path for each in segments if each.overlaps(search.start, search.end))}


def _written_by(*command: object) -> bytes:
    """A browser asks for it in several ranges. It waits in memory, so that no file outlives `forget`."""
    with tempfile.TemporaryDirectory() as scratch:
        run_command(*command, "--out", out := Path(scratch, "video.mp4"))
        return out.read_bytes()
