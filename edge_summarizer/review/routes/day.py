"""The page of a day or a week, for the whole site or for one camera."""

from datetime import date, timedelta

from flask import abort

from edge_summarizer.review.cameras import CameraRecord, UnreadableError, latest, local_time, read_site
from edge_summarizer.review.digest import DEFAULT_COUNT, digest_of
from edge_summarizer.review.matches import Matches
from edge_summarizer.review.modes import read_modes
from edge_summarizer.review.overview import Overview
from edge_summarizer.review.routes.context import served_folders, show, show_notice
from edge_summarizer.review.routes.links import Links
from edge_summarizer.review.routes.listing import Listing
from edge_summarizer.review.routes.parameters import wanted_cameras, wanted_number, wanted_search
from edge_summarizer.review.routes.updates import count_added, current_stamp, newest_ids
from edge_summarizer.review.stays import Stays
from edge_summarizer.review.video import CAN_FILM
from edge_summarizer.store.catalog import keeping_indexes_open
from edge_summarizer.store.period import Period

MAX_DIGEST = 1000
BEST_PER_CAMERA = 3
MOST_UNUSUAL = 4


@keeping_indexes_open()
def page() -> str:
    """The whole site, or one camera."""
    stamp = current_stamp()
    site, problems = read_site(served_folders())
    while site:
        try:
            return _page(site, problems, stamp)
        except UnreadableError as error:
            site = [camera for camera in site if camera.folder != error.folder]
            problems.append(str(error))
    return show_notice("No camera yet", " ".join(problems) or "This page fills as soon as one reports.")


def _page(site: list[CameraRecord], problems: list[str], stamp: str) -> str:
    cameras = wanted_cameras(site) or abort(404, " ".join(["There is no such camera.", *problems]))
    latest_day = latest([camera.latest_day for camera in cameras])
    search = wanted_search(latest_day)
    newest = newest_ids()
    matches = Matches(cameras, search)
    # The day that is still growing opens at its end, where new keyframes appear.
    is_growing = search.day == latest_day and not all(camera.is_from_file for camera in cameras)
    listing = Listing(matches, opens_at_end=is_growing and not search.is_by_score)
    overview = Overview(matches)
    values = _camera_values(matches, site) if len(cameras) == 1 else _site_values(matches, overview)
    return show(
        "camera.html" if len(cameras) == 1 else "site.html",
        links=Links(served_folders(), search.day),
        stamp=stamp,
        site=site,
        problems=problems,
        modes=read_modes(served_folders()),
        can_film=CAN_FILM,
        search=search,
        latest_day=latest_day,
        step=timedelta(len(search.days)),
        matches=matches,
        overview=overview,
        newest=newest,
        added=count_added(matches),
        listing=listing,
        **values,
    )


def _camera_values(matches: Matches, site: list[CameraRecord]) -> dict[str, object]:
    (found,), search = matches.found, matches.search
    count = wanted_number("count", DEFAULT_COUNT, 1, MAX_DIGEST)
    digest = digest_of(matches, count)
    unusual = [each for each in matches.load(found.most_unusual(MOST_UNUSUAL)) if each.is_unusual]
    totals = {}
    for camera in site:
        with camera.catalog() as catalog:
            totals[camera] = catalog.count(Period(camera.name, search.start, search.end))
    return {
        "camera": found.camera,
        "totals": totals,
        "unusual": unusual,
        "digest": digest,
        "stays": Stays(unusual + digest),
        "count": count,
        "max_count": MAX_DIGEST,
    }


def _site_values(matches: Matches, overview: Overview) -> dict[str, object]:
    """A card for each camera."""
    cards = []
    for found, coverage in zip(matches.found, overview.coverages, strict=True):
        # Whoever set a filter wants the list below, and not to scroll to it.
        best = [] if matches.search.filters else matches.load(found.most_unusual(BEST_PER_CAMERA))
        is_elsewhere = found.camera.is_from_file and not found.unfiltered and not coverage.watched_seconds
        cards.append((found, best, coverage, _video_days(found.camera) if is_elsewhere else []))
    return {"camera": None, "cards": cards}


def _video_days(camera: CameraRecord) -> list[date]:
    """The first and the last day of a camera that is made of files, or its only one."""
    with camera.catalog() as catalog:
        times = catalog.first_and_last_time(Period(camera.name, -2e9, 2e10))
    return sorted({local_time(each).date() for each in times} or {camera.latest_day})
