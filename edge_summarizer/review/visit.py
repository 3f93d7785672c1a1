"""All that is known of one subject's visit."""

import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import date
from pathlib import Path

from edge_summarizer.clips.segments import CLIPS_FOLDER
from edge_summarizer.messages.message import ListedCrossing, ListedSubject, Visit
from edge_summarizer.review.cameras import CameraRecord
from edge_summarizer.review.matches import MatchedPicture
from edge_summarizer.review.similarity import look_alikes, own_pictures
from edge_summarizer.tuning.mark_format import MARKS_PATH, MarkFile, StoredMark

MOST_SIMILAR = 12


@dataclass(frozen=True)
class VisitRecord:
    """`reported` is what the camera said of the stay. Without it, the pictures have to tell."""

    camera: CameraRecord
    series: str
    subject: int
    reported: Visit | None
    matches: list[MatchedPicture]
    own_folder: Path | None = None
    """Where its camera learns. A subscriber has only copies."""

    @property
    def latest(self) -> Visit | ListedSubject:
        """The last word on its kind, its zones and its crossings."""
        return self.reported or self._sightings[-1]

    @property
    def zones(self) -> list[str]:
        return list(dict.fromkeys(zone for each in (*self._sightings, self.latest) for zone in each.zones))

    @property
    def crossed(self) -> Sequence[ListedCrossing]:
        return self.latest.crossed

    @property
    def mark(self) -> StoredMark | None:
        marks = []
        if self.own_folder:
            with suppress(OSError, ValueError):
                marks = MarkFile.model_validate_json((self.own_folder / MARKS_PATH).read_bytes()).marks
        return {(each.series, each.subject): each for each in marks}.get((self.series, self.subject))

    @property
    def day(self) -> date:
        if self.reported:
            return self.reported.arrived.astimezone().date()
        return self.matches[0].picture.local_time.date()

    @property
    def stretch(self) -> tuple[float, float]:
        """From its arrival or its first picture to its leaving or its last, in Unix seconds."""
        times = [match.picture.header.time.timestamp() for match in self.matches]
        if stay := self.reported:
            times += [
                stay.arrived.timestamp(),
                stay.left.timestamp() if stay.left else self.camera.known_until,
            ]
        return min(filter(None, times)), max(times)

    @property
    def arguments(self) -> str:
        """What names this visit to a command, quoted for a shell."""
        options = ["--camera", self.camera.name, "--series", self.series, "--subject", str(self.subject)]
        return shlex.join([str(self.camera.folder), *options])

    @property
    def _sightings(self) -> list[ListedSubject]:
        listed = (each for match in self.matches for each in match.picture.header.subjects)
        return [each for each in listed if each.id == self.subject]


def find_visit(site: Sequence[CameraRecord], series: str, subject: int) -> VisitRecord | None:
    """From the folder that knows most of it. A camera's own has the video and the withheld pictures."""
    found, cameras = [], [each for each in site if series in each.series]
    own_folder = next((each.folder for each in cameras if each.is_own_folder or each.is_from_file), None)
    for camera in cameras:
        with camera.catalog() as catalog:
            pictures = catalog.pictures(catalog.ids_of_subject(series, subject))
            reported = catalog.visit(series, subject)
        if reported or pictures:
            matches = [MatchedPicture(camera, picture, subject) for picture in pictures]
            found.append(VisitRecord(camera, series, subject, reported, matches, own_folder))
    return max(found, key=_completeness, default=None)


def similar_visits(site: Sequence[CameraRecord], visit: VisitRecord) -> list[MatchedPicture]:
    """The likest picture of each, best first. The error says why this visit cannot be compared."""
    cameras = {(each.folder, each.name): each for each in site}
    own = own_pictures([visit.camera.folder], visit.subject, None, visit.series)
    found = look_alikes(list(dict.fromkeys(each.folder for each in site)), own, MOST_SIMILAR)
    return [
        MatchedPicture(camera, picture, picture.header.subjects[0].id)
        for _, picture in found
        if (camera := cameras.get((picture.folder, picture.header.camera)))
    ]


def _completeness(visit: VisitRecord) -> tuple[int, bool, bool]:
    return len(visit.matches), visit.reported is not None, (visit.camera.folder / CLIPS_FOLDER).is_dir()
