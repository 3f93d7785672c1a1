"""What the pictures show, in bulk, for the review page. A period is a camera, a start and an end."""

import json
import sqlite3
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import TypeAdapter, ValidationError

_KIND_AND_ZONES = TypeAdapter(tuple[str | None, list[str] | None])
# This also leaves out damaged rows whose time is text, since SQLite sorts text above every number.
_IS_VISIT = "arrived > -2e9 AND coalesce(left, arrived) BETWEEN arrived AND 2e10"


class Label(NamedTuple):
    """What many subjects have in common. A picture that lists no subject has no kind."""

    series: str
    kind: str | None
    zones: Sequence[str]


class Contents(NamedTuple):
    """One entry for each subject of each picture, or for a picture with none, in the order of time.

    A view's score and a missing subject are -1. `label_places` point into `labels`.
    """

    ids: NDArray[np.int64]
    times: NDArray[np.float64]
    scores: NDArray[np.float64]
    subjects: NDArray[np.int64]
    label_places: NDArray[np.int64]
    labels: list[Label]


class Stay(NamedTuple):
    """A subject's time in view: as its camera reported it, or else from its first picture to its last."""

    start: float
    end: float | None
    is_reported: bool


def read_contents(index: sqlite3.Connection, period: tuple[str, float, float]) -> Contents:
    # A few long strings are much quicker to fetch than 100,000 rows.
    numbers = ("keyframe", "time * 1000 + 0.5", "score * 10000 + 0.5", "subject")
    columns = ", ".join(f"group_concat(coalesce(CAST({each} AS INTEGER), -1))" for each in numbers)
    query = (
        f"SELECT {columns}, CAST(group_concat(coalesce(series || label, '?'), char(30, 31)) AS BLOB)"
        " FROM contents WHERE camera = ? AND time >= ? AND time < ?"
    )
    *joined, joined_labels = index.execute(query, period).fetchone()
    texts = joined_labels.split(b"\x1e\x1f") if joined_labels else []
    places = {text: place for place, text in enumerate(set(texts))}
    table = np.array(
        [
            *(np.fromstring(each or "", np.int64, sep=",") for each in joined),
            np.fromiter(map(places.__getitem__, texts), np.int64),
        ]
    )
    ids, times_ms, scores, subjects, label_places = table[:, np.lexsort(table[:2])]
    scores = np.where(scores < 0, -1, scores / 10000)
    return Contents(ids, times_ms / 1000, scores, subjects, label_places, list(map(_label, places)))


def read_stays(
    index: sqlite3.Connection, period: tuple[str, float, float], subjects: set[tuple[str, int]]
) -> dict[tuple[str, int], Stay]:
    """Of these subjects, each a series and an id. Pictures outside the period do not count."""
    stays = {}
    for subject in subjects:
        query = f"SELECT arrived, left FROM visits WHERE series = ? AND id = ? AND {_IS_VISIT}"
        for arrived, left in index.execute(query, subject):
            stays[subject] = Stay(arrived, left, is_reported=True)
    if unreported := [number for _, number in subjects - stays.keys()]:
        query = (
            "SELECT series, subject, min(time), max(time) FROM contents WHERE camera = ? AND time >= ?"
            " AND time < ? AND subject IN (SELECT value FROM json_each(?)) GROUP BY series, subject"
        )
        for series, number, first, last in index.execute(query, (*period, json.dumps(unreported))):
            stays.setdefault((series, number), Stay(first, last, is_reported=False))
    return stays


def _label(text: bytes) -> Label:
    series, bracket, rest = text.decode(errors="replace").partition("[")
    try:
        kind, zones = _KIND_AND_ZONES.validate_json(bracket + rest)
    except ValidationError:
        kind, zones = None, None
    return Label(series, kind, zones or ())
