"""Keeps in memory what the pictures of a camera's day show, until a picture of that day comes or goes."""

from dataclasses import dataclass
from datetime import date, timedelta
from functools import lru_cache
from itertools import accumulate

import numpy as np

from edge_summarizer.review.cameras import local_time, midnight
from edge_summarizer.store.catalog import Catalog
from edge_summarizer.store.contents import Contents
from edge_summarizer.store.period import Period

# Two weeks of 70 cameras. Each subject of each picture takes 40 bytes.
MOST_DAYS = 1000


@dataclass
class _CachedDay:
    entry: tuple[object, Contents] | None = None


def contents_of_days(catalog: Catalog, period: Period) -> Contents:
    """Of each whole day that the period touches."""
    first, last = (local_time(each).date() for each in (period.start, period.end - 0.001))
    days = (first + timedelta(later) for later in range((last - first).days + 1))
    parts = [_contents_of_day(catalog, period.camera, day) for day in days]
    offsets = accumulate((len(each.labels) for each in parts), initial=0)
    ids, times, scores, subjects = (np.concatenate([each[column] for each in parts]) for column in range(4))
    places = np.concatenate(
        [each.label_places + offset for each, offset in zip(parts, offsets, strict=False)]
    )
    return Contents(ids, times, scores, subjects, places, [label for each in parts for label in each.labels])


def _contents_of_day(catalog: Catalog, camera: str, day: date) -> Contents:
    period = Period(camera, midnight(day), midnight(day + timedelta(1)))
    # It is read first, so that a picture which comes in between makes the next request read again.
    fingerprint, cached = catalog.fingerprint(period), _cached_day(catalog.folder, period)
    if (entry := cached.entry) is None or entry[0] != fingerprint:
        cached.entry = entry = fingerprint, catalog.contents(period)
    return entry[1]


@lru_cache(MOST_DAYS)
def _cached_day(*key: object) -> _CachedDay:
    return _CachedDay()
