"""The pictures that fit a choice. A site's week may hold 100,000, so they are rows of arrays until shown."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from edge_summarizer.messages.message import Header
from edge_summarizer.review.cameras import Camera
from edge_summarizer.review.choice import Choice
from edge_summarizer.store.catalog import Period, Picture
from edge_summarizer.store.contents import Contents

Rows = NDArray[np.void]
# A picture stands for the first of its subjects that fits. `visit` is the same for all pictures of that
# subject, and `since` is the time of their first. A view's score and a missing subject are -1.
ROW = np.dtype(
    [(name, np.int64) for name in ("camera", "id", "subject", "kind", "visit")]
    + [(name, np.float64) for name in ("time", "since", "score")]
)
UNUSUAL_SCORE = 0.6


@dataclass(frozen=True)
class Found:
    """One camera's share. `counts` are of subjects, by kind, and heed every filter but that of kinds."""

    camera: Camera
    rows: Rows
    unfiltered: int
    counts: Counter[str]
    zones: set[str]

    def most_unusual(self, count: int) -> Rows:
        """The best picture of each of that many subjects, or else the latest view."""
        scores, best = self.rows["score"].copy(), list[np.intp]()
        while len(best) < count and scores.max(initial=-1) >= 0:
            best.append(scores.argmax())
            scores[self.rows["visit"] == self.rows["visit"][best[-1]]] = -1
        return self.rows[best] if best else self.rows[-1:]


@dataclass(frozen=True)
class Match:
    """A row, with its picture."""

    camera: Camera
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

    def is_of_same_subject(self, other: "Match") -> bool:
        mine, its = ((each.camera, each.picture.header.series, each.subject) for each in (self, other))
        return self.subject is not None and mine == its


class Matches:
    """What fits a choice, at one camera or at several."""

    def __init__(self, cameras: Sequence[Camera], choice: Choice) -> None:
        self.choice = choice
        self.found = [_find(camera, place, choice) for place, camera in enumerate(cameras)]
        self.rows: Rows = np.concatenate([each.rows for each in self.found])
        self.counts = sum((each.counts for each in self.found), Counter[str]())
        self.zones = sorted(set[str]().union(*(each.zones for each in self.found)), key=str.casefold)
        self.unfiltered = sum(each.unfiltered for each in self.found)

    def order(self, marked: tuple[float, float] | None = None) -> NDArray[np.intp]:
        """Places in `rows`. By time, a subject's pictures stand together, where it was first seen.

        A subject that is in a `marked` picture moves up to that time, or it could be pages away.
        """
        rows = self.rows
        if self.choice.is_by_score:
            return np.argsort(-rows["score"], kind="stable")
        since = rows["since"]
        if marked:
            visits = rows["visit"]
            is_marked = (marked[0] <= rows["time"]) & (rows["time"] < marked[1])
            since = np.where(np.isin(visits, visits[is_marked]), np.maximum(since, marked[0]), since)
        return np.lexsort((rows["visit"], since))

    def load(self, rows: Rows) -> list[Match]:
        """In the order of `rows`, without those that are gone or damaged."""
        pictures: dict[tuple[int, int], Picture] = {}
        for place, ids in _ids_by_camera(rows).items():
            with self.found[place].camera.catalog() as catalog:
                pictures |= {(place, picture.id): picture for picture in catalog.pictures(ids)}
        return [
            Match(self.found[place].camera, pictures[place, row_id], subject if subject >= 0 else None)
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


def _ids_by_camera(rows: Rows) -> dict[int, list[int]]:
    return {place: rows["id"][rows["camera"] == place].tolist() for place in set(rows["camera"].tolist())}


def _find(camera: Camera, place: int, choice: Choice) -> Found:
    with camera.catalog() as catalog:
        contents = catalog.contents(Period(camera.name, choice.start, choice.end))
    labels, rows = contents.labels, _rows(contents, place)
    is_in_zone = np.array(
        [not choice.zones or bool({*each.zones} & {*choice.zones}) for each in labels], bool
    )
    is_of_kind = np.array([not choice.kinds or each.kind in choice.kinds for each in labels], bool)
    is_counted = is_in_zone[contents.label_places] & choice.within_hours(rows["time"])
    counts = Counter[str]()
    for kind in sorted({each.kind for each in labels if each.kind}):
        counts[kind] = len(set(rows["visit"][is_counted & (rows["kind"] == hash(kind))].tolist()))
    fitting = np.flatnonzero(is_counted & is_of_kind[contents.label_places])
    # The rows of one picture follow each other.
    firsts = fitting[np.diff(rows["id"][fitting], prepend=-1) != 0]
    unfiltered = int(np.count_nonzero(np.diff(rows["id"], prepend=-1)))
    return Found(
        camera, rows.take(firsts), unfiltered, +counts, {zone for each in labels for zone in each.zones}
    )


def _rows(contents: Contents, camera: int) -> Rows:
    """One for each subject of each picture."""
    rows = np.empty(len(contents.ids), ROW)
    rows["camera"], rows["id"], rows["subject"] = camera, contents.ids, contents.subjects
    rows["time"], rows["score"] = contents.times, contents.scores
    rows["kind"] = np.array([hash(each.kind) for each in contents.labels])[contents.label_places]
    # Subject ids start again in each series. A picture without a subject is a visit of its own.
    _, series = np.unique([each.series for each in contents.labels], return_inverse=True)
    _, subjects = np.unique(contents.subjects, return_inverse=True)
    keys = subjects * len(series) + series[contents.label_places]
    keys = np.where(contents.subjects < 0, -1 - np.arange(len(rows)), keys)
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    rows["visit"], rows["since"] = (camera << 32) + firsts[places], contents.times[firsts[places]]
    return rows
