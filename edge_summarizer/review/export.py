"""One stretch of time as a ZIP file to hand over: the originals, a page, a table of visits and checksums."""

import csv
import hashlib
import io
import time
import unicodedata
import zipfile
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from typing import IO, Any, cast

from edge_summarizer.clips.segments import Segment, list_segments
from edge_summarizer.errors import UserError
from edge_summarizer.files import FILE_MODE, writing_whole
from edge_summarizer.messages.message import ListedSubject, Visit
from edge_summarizer.review.cameras import CameraRecord, local_time
from edge_summarizer.review.coverage import Coverage
from edge_summarizer.review.render import render_in_parts
from edge_summarizer.review.words import counted
from edge_summarizer.store.period import Period
from edge_summarizer.store.picture import Picture

# The page holds small copies of the pictures. Beyond this many they are smaller still.
MANY_PICTURES, SIDE, SMALL_SIDE = 500, 640, 240
COLUMNS = (
    "camera",
    "series",
    "subject",
    "kind",
    "arrived",
    "left",
    "stayed_seconds",
    "zones",
    "crossed",
    "pictures",
)
# A spreadsheet takes a cell that begins with one of these, or with its wide form, for a formula.
FORMULA_STARTS = tuple("=+-@")
# A ZIP file knows no earlier time.
FIRST_ZIP_TIME = (1980, 1, 1, 0, 0, 0)


@dataclass
class Incident:
    """What some cameras have of one stretch of time, with nothing twice."""

    since: datetime
    until: datetime
    coverages: list[Coverage] = field(default_factory=list)
    pictures: dict[str, Picture] = field(default_factory=dict)
    """By their names in the ZIP file, as `clips` are."""
    clips: dict[str, tuple[str, Segment]] = field(default_factory=dict)
    visits: dict[tuple[str, int], tuple[str, Visit | ListedSubject]] = field(default_factory=dict)
    """By series and id, with the camera's name. A subject known only from a picture has no times."""
    unreadable: set[str] = field(default_factory=set)

    def add(self, camera: CameraRecord) -> None:
        start, end = self.since.timestamp(), self.until.timestamp()
        period = Period(camera.name, start, end)
        self.coverages.append(Coverage(camera, (start, end), [(start, end)], "time"))
        with camera.catalog() as catalog:
            pictures = catalog.pictures(catalog.ids_in(period))
            for series, visit in catalog.visits_in(period, camera.known_until):
                self.visits[series, visit.id] = camera.name, visit
        for picture in pictures:
            self.pictures.setdefault(f"pictures/{picture.header.series}/{picture.file_name}", picture)
            for subject in picture.header.subjects:
                self.visits.setdefault((picture.header.series, subject.id), (camera.name, subject))
        for segment in list_segments(camera.folder):
            if segment.series in camera.series and segment.overlaps(start, end):
                self.clips[f"clips/{segment.series}/{segment.path.name}"] = camera.name, segment

    @property
    def stretch_in_words(self) -> str:
        return f"from {self.since:%Y-%m-%d %H:%M:%S} to {self.until:%Y-%m-%d %H:%M:%S %Z}"

    @property
    def amounts_in_words(self) -> str:
        pictures, clips = (len(each.keys() - self.unreadable) for each in (self.pictures, self.clips))
        parts = [counted(pictures, "picture"), counted(clips, "clip"), counted(len(self.visits), "visit")]
        return ", ".join(parts + [f"and {len(self.unreadable)} missing or damaged"] * bool(self.unreadable))


def write_export(cameras: Sequence[CameraRecord], since: datetime, until: datetime, out: Path) -> Incident:
    if out.suffix.lower() != ".zip":
        raise UserError(f"An export is a ZIP file, so the name {out.name} must end in .zip.")
    incident = gather(cameras, since, until)
    try:
        with writing_whole(out) as file:
            for _ in _write_members(incident, file):
                pass
    except OSError as error:
        raise UserError(f"Cannot save {out}: {error.strerror}. Name another file with --out.") from None
    return incident


def gather(cameras: Sequence[CameraRecord], since: datetime, until: datetime) -> Incident:
    """It is an error if there is nothing, and the message says why."""
    incident = Incident(since, until)
    for camera in cameras:
        incident.add(camera)
    if not (incident.pictures or incident.clips or incident.visits):
        reasons = " ".join(f"{each.camera.name!r}: {each.verdict[0]}." for each in incident.coverages)
        raise UserError(f"There is nothing to export {incident.stretch_in_words}. {reasons}")
    return incident


def stream_zip(incident: Incident) -> Iterator[bytes]:
    """The ZIP file in parts. A day's video may be larger than the memory or the free disk of the host."""
    pipe = _Pipe()
    for _ in _write_members(incident, cast(IO[bytes], pipe)):
        yield pipe.take()


class _Pipe(io.RawIOBase):
    """A file that cannot seek, and that gives up what was written to it."""

    def __init__(self) -> None:
        self._parts: list[bytes] = []

    def write(self, part: Any) -> int:
        self._parts.append(bytes(part))
        return len(part)

    def take(self) -> bytes:
        parts, self._parts = self._parts, []
        return b"".join(parts)


def _write_members(incident: Incident, file: IO[bytes]) -> Iterator[None]:
    """It pauses after each original, and at the end."""
    sums = []
    with zipfile.ZipFile(file, "w") as archive:

        def add(name: str, parts: Iterable[bytes], compression: int = zipfile.ZIP_STORED) -> None:
            entry, digest = zipfile.ZipInfo(name, max(FIRST_ZIP_TIME, time.localtime()[:6])), hashlib.sha256()
            entry.compress_type, entry.external_attr = compression, FILE_MODE << 16
            with archive.open(entry, "w") as member:
                for part in parts:
                    member.write(part)
                    digest.update(part)
            sums.append(f"{digest.hexdigest()}  {name}\n")

        for name, content in _originals(incident):
            if content is None:
                incident.unreadable.add(name)
            else:
                add(name, [content])
                yield
        add("visits.csv", [_visits_table(incident)], zipfile.ZIP_DEFLATED)
        add("index.html", (part.encode() for part in _page(incident)), zipfile.ZIP_DEFLATED)
        add("SHA256SUMS", ["".join(sums).encode()], zipfile.ZIP_DEFLATED)
    yield


def _originals(incident: Incident) -> Iterator[tuple[str, bytes | None]]:
    """None for a file that is gone or fails its checksum."""
    for name, picture in incident.pictures.items():
        yield name, picture.record.read_picture(picture.folder)
    for name, (_, segment) in incident.clips.items():
        content = None
        with suppress(FileNotFoundError):
            content = segment.path.read_bytes()
        yield name, content


def _visits_table(incident: Incident) -> bytes:
    names = defaultdict(list)
    for name, picture in incident.pictures.items():
        for subject in picture.header.subjects:
            names[picture.header.series, subject.id].append(name)
    rows = []
    for (series, number), (camera, visit) in incident.visits.items():
        arrived, left = (visit.arrived, visit.left) if isinstance(visit, Visit) else (None, None)
        times = [each.astimezone().isoformat(" ", "milliseconds") if each else "" for each in (arrived, left)]
        stayed = f"{(left - arrived).total_seconds():.1f}" if arrived and left else ""
        crossed = [f"{each.line} {each.direction}" for each in visit.crossed]
        included = [name for name in names[series, number] if name not in incident.unreadable]
        lists = map("; ".join, (visit.zones, crossed, included))
        seen = arrived or incident.pictures[names[series, number][0]].header.time
        rows.append((seen, [camera, series, str(number), visit.kind, *times, stayed, *lists]))
    text = io.StringIO()
    # Quotes keep a cell whole also where a spreadsheet splits at semicolons.
    csv.writer(text, quoting=csv.QUOTE_ALL).writerows(
        [COLUMNS, *(map(_as_text, row) for _, row in sorted(rows))]
    )
    # Without the byte order mark, Excel would misread all but ASCII.
    return text.getvalue().encode("utf-8-sig")


def _as_text(cell: str) -> str:
    """Each part is guarded, in case a spreadsheet splits the cell at its semicolons after all."""
    return ";".join(f"'{part}" if _is_formula(part) else part for part in cell.split(";"))


def _is_formula(text: str) -> bool:
    return unicodedata.normalize("NFKC", text).lstrip().startswith(FORMULA_STARTS)


def _page(incident: Incident) -> Iterator[str]:
    return render_in_parts(
        "export.html",
        incident=incident,
        pictures=sorted(incident.pictures.items(), key=lambda each: each[1].header.time),
        clips=sorted(incident.clips.items(), key=lambda each: each[1][1].start),
        written=local_time(time.time()),
        side=SIDE if len(incident.pictures) <= MANY_PICTURES else SMALL_SIDE,
    )
