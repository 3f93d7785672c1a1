"""The pictures that fit a search. A site's week may hold a million, so they are array rows until shown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from edge_summarizer.messages.message import Header
from edge_summarizer.review.cameras import CameraRecord
from edge_summarizer.review.day_cache import contents_of_days
from edge_summarizer.review.search import Search
from edge_summarizer.store.contents import Contents
from edge_summarizer.store.period import Period
from edge_summarizer.store.picture import Picture

Rows = NDArray[np.void]
# A picture stands for the first of its subjects that fits. `visit` is the same for all pictures of that
# subject, `since` is the time of their first, and `kind` that of their last. A view's score and a missing
# subject are -1.
ROW = np.dtype(
    [(name, np.int64) for name in ("camera", "id", "subject", "kind", "visit")]
    + [(name, np.float64) for name in ("time", "since", "score")]
)
UNUSUAL_SCORE = 0.6
# A visit's key has this many bits for its subject, and above them its series.
SUBJECT_BITS = 42
# A stay counts for the chosen hours if it began no longer than this before them.
LONGEST_STAY_SECONDS = 86400


@dataclass(frozen=True)
class CameraMatches:
    """One camera's share. `visits` has their keys by kind, and heeds every filter but that of kinds."""

    camera: CameraRecord
    rows: Rows
    unfiltered: int
    visits: dict[str, NDArray[np.int64]]
    zones: set[str]

    @property
    def counts(self) -> Counter[str]:
        return +Counter({kind: len(keys) for kind, keys in self.visits.items()})

    def most_unusual(self, count: int) -> Rows:
        """The best picture of each of that many subjects, or else the latest view."""
        scores, best = self.rows["score"].copy(), list[np.intp]()
        while len(best) < count and scores.max(initial=-1) >= 0:
            best.append(scores.argmax())
            scores[self.rows["visit"] == self.rows["visit"][best[-1]]] = -1
        return self.rows[best] if best else self.rows[-1:]


@dataclass(frozen=True)
class MatchedPicture:
    """A row, with its picture."""

    camera: CameraRecord
    picture: Picture
    subject: int | None

    @property
    def is_unusual(self) -> bool:
        """Only a picture that lists subjects has a score that means this."""
        header = self.picture.header
        return bool(header.subjects) and header.reason != "scene" and header.score >= UNUSUAL_SCORE

    @property
    def noun(self) -> str:
        kinds = [each.kind for each in self.picture.header.subjects if each.id == self.subject]
        return kinds[0] if kinds and kinds[0] != "other" else "subject"

    def is_of_same_subject(self, other: "MatchedPicture") -> bool:
        mine, its = ((each.camera, each.picture.header.series, each.subject) for each in (self, other))
        return self.subject is not None and mine == its


class Matches:
    """What fits a search, at one camera or at several."""

    def __init__(self, cameras: Sequence[CameraRecord], search: Search) -> None:
        self.search = search
        series = [each for camera in cameras for each in camera.series]
        keys = {key: place << SUBJECT_BITS for place, key in enumerate(series, 1)}
        self.found = [_find(camera, place, search, keys) for place, camera in enumerate(cameras)]
        # Numpy copies plain numbers several times as fast as records.
        self.rows: Rows = np.concatenate([each.rows.view(np.int64) for each in self.found]).view(ROW)
        self.counts = sum((each.counts for each in self.found), Counter[str]())
        self.kinds = {kind for each in self.found for kind in each.visits}
        self.zones = sorted(set[str]().union(*(each.zones for each in self.found)), key=str.casefold)
        self.unfiltered = sum(each.unfiltered for each in self.found)
        if len(set(series)) < len(series):
            self._drop_copies()

    @cached_property
    def sorted_times(self) -> NDArray[np.float64]:
        return np.sort(self.rows["time"])

    def order(self, marked: tuple[float, float] | None = None) -> NDArray[np.intp]:
        """Places in `rows`. By time, a subject's pictures stand together, where it was first seen.

        A subject that is in a `marked` picture moves up to that time, or it could be pages away.
        """
        rows = self.rows
        if self.search.is_by_score:
            return np.argsort(-rows["score"], kind="stable")
        since = rows["since"]
        if marked:
            visits = rows["visit"]
            is_marked = (marked[0] <= rows["time"]) & (rows["time"] < marked[1])
            since = np.where(np.isin(visits, visits[is_marked]), np.maximum(since, marked[0]), since)
        return np.lexsort((rows["visit"], since))

    def load(self, rows: Rows) -> list[MatchedPicture]:
        """In the order of `rows`, without those that are gone or damaged."""
        pictures: dict[tuple[int, int], Picture] = {}
        for place, ids in _ids_by_camera(rows).items():
            with self.found[place].camera.catalog() as catalog:
                pictures |= {(place, picture.id): picture for picture in catalog.pictures(ids)}
        return [
            MatchedPicture(
                self.found[place].camera, pictures[place, row_id], subject if subject >= 0 else None
            )
            for place, row_id, subject in rows[["camera", "id", "subject"]].tolist()
            if (place, row_id) in pictures
        ]

    def headers(self, rows: Rows) -> tuple[Rows, list[Header]]:
        """The rows that can still be read, and their headers. For many, this is much quicker than `load`."""
        headers = {}
        for place, ids in _ids_by_camera(rows).items():
            with self.found[place].camera.catalog() as catalog:
                headers[place] = catalog.headers(ids)
        found = [headers[place].get(row_id) for place, row_id in rows[["camera", "id"]].tolist()]
        return rows[[each is not None for each in found]], [each for each in found if each is not None]

    def _drop_copies(self) -> None:
        """A camera's own folder and a subscriber's hold the same pictures."""
        order = np.lexsort((self.rows["time"], self.rows["visit"]))
        visits, times, cameras = (np.diff(self.rows[name][order]) for name in ("visit", "time", "camera"))
        copies = order[1:][(visits == 0) & (times == 0) & (cameras != 0)]
        self.rows, self.unfiltered = np.delete(self.rows, copies), self.unfiltered - len(copies)
        for kind in self.counts:
            keys = [each.visits[kind] for each in self.found if kind in each.visits]
            self.counts[kind] = len(np.unique(np.concatenate(keys)))


def _ids_by_camera(rows: Rows) -> dict[int, list[int]]:
    return {place: rows["id"][rows["camera"] == place].tolist() for place in set(rows["camera"].tolist())}


def _find(camera: CameraRecord, place: int, search: Search, keys: dict[str, int]) -> CameraMatches:
    """`keys` has for each series the upper bits of its visits' keys, the same in every folder."""
    with camera.catalog() as catalog:
        # Whoever was there as the chosen hours began or ended fits, whenever their pictures were taken.
        edges = [edge for window in search.windows for edge in window] if search.hours else []
        periods = (Period(camera.name, edge - LONGEST_STAY_SECONDS, edge) for edge in edges)
        stays = [stay for period in periods for stay in catalog.visits_across(period, camera.known_until)]
        start = min([search.start, *(arrived - 1 for _, _, arrived, _ in stays)])
        end = min(max([search.end, *(left + 1 for *_, left in stays)]), search.end + LONGEST_STAY_SECONDS)
        contents = contents_of_days(catalog, Period(camera.name, start, end))
    labels, (rows, visit_firsts) = contents.labels, _rows(contents, place, keys)
    times = rows["time"]
    is_asked = (search.start <= times) & (times < search.end)
    is_on_time = is_asked & search.within_hours(times)
    if stays:
        staying = [keys.get(series, 0) + subject % 2**SUBJECT_BITS for series, subject, *_ in stays]
        is_on_time |= np.isin(rows["visit"], staying)
    is_in_zone = np.array(
        [not search.zones or bool({*each.zones} & {*search.zones}) for each in labels], bool
    )
    is_counted = is_in_zone[contents.label_places] & is_on_time
    is_counted_visit = np.zeros(len(rows), bool)
    is_counted_visit[visit_firsts[is_counted]] = True
    visits = {
        kind: rows["visit"][is_counted_visit & (rows["kind"] == hash(kind))]
        for kind in sorted({each.kind for each in labels if each.kind})
    }
    is_of_kind = np.isin(rows["kind"], list(map(hash, search.kinds))) if search.kinds else True
    fitting = np.flatnonzero(is_counted & is_of_kind)
    # The rows of one picture follow each other.
    firsts = fitting[np.diff(rows["id"][fitting], prepend=-1) != 0]
    unfiltered = int(np.count_nonzero(np.diff(rows["id"][is_asked | is_on_time], prepend=-1)))
    zones = {zone for each in labels for zone in each.zones}
    return CameraMatches(camera, rows.take(firsts), unfiltered, visits, zones)


def _rows(contents: Contents, camera: int, keys: dict[str, int]) -> tuple[Rows, NDArray[np.intp]]:
    """One for each subject of each picture, and for each row the place of its visit's first."""
    rows = np.empty(len(contents.ids), ROW)
    rows["camera"], rows["id"], rows["subject"] = camera, contents.ids, contents.subjects
    rows["time"], rows["score"] = contents.times, contents.scores
    # Subject ids start again in each series. A picture without a subject is a visit of its own.
    series = np.array([keys.get(each.series, 0) for each in contents.labels], np.int64)[contents.label_places]
    own = np.where(contents.subjects < 0, -np.rint(contents.times * 1000).astype(np.int64), contents.subjects)
    rows["visit"] = series + own % 2**SUBJECT_BITS
    _, firsts, places = np.unique(rows["visit"], return_index=True, return_inverse=True)
    lasts = np.zeros(len(firsts), np.intp)
    np.maximum.at(lasts, places, np.arange(len(rows)))
    kinds = np.array([hash(each.kind) for each in contents.labels], np.int64)[contents.label_places]
    rows["kind"], rows["since"] = kinds[lasts[places]], contents.times[firsts[places]]
    return rows, firsts[places]
