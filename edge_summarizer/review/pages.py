"""The review page's routes."""

import hashlib
import io
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from pathlib import Path

import numpy as np
from flask import Flask, Response, abort, request, send_file, url_for
from werkzeug.exceptions import HTTPException

from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import Camera, UnreadableError, latest, read_cameras, read_site
from edge_summarizer.review.digest import DEFAULT_COUNT, digest_of
from edge_summarizer.review.history import History
from edge_summarizer.review.links import Links, wanted_choice, wanted_mark, wanted_number
from edge_summarizer.review.matches import Match, Matches
from edge_summarizer.review.overview import Overview
from edge_summarizer.review.render import render
from edge_summarizer.review.sheet import is_readable, thumbnail
from edge_summarizer.review.stays import Stays
from edge_summarizer.store.catalog import Period, Picture, read_catalog

PAGE_SIZE = 120
MAX_DIGEST = 1000
BEST_PER_CAMERA = 3
MOST_UNUSUAL = 4
THUMBNAIL_SIDE = 560
# The stamp changes this often even if no keyframe comes, so that a silent camera is noticed.
REDRAW_S = 30
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; img-src 'self'; style-src 'self'; script-src 'self'; connect-src 'self'; "
        "form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # Another site's page may not even embed a picture.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(folders: Sequence[Path]) -> Flask:
    """It answers everybody, until a `Guard` is put before it."""
    app, pages = Flask(__name__), Pages(folders)
    app.after_request(_add_headers)
    app.add_url_rule("/", view_func=pages.page)
    app.add_url_rule("/stamp", view_func=pages.stamp)
    address = f"<int(max={len(folders) - 1}):folder>/<int(max={2**53}):row_id>"
    app.add_url_rule(f"/keyframe/{address}", view_func=pages.keyframe)
    app.add_url_rule(f"/<any(picture, thumbnail):size>/{address}.jpg", view_func=pages.jpeg)
    app.register_error_handler(
        HTTPException, lambda error: (_notice(error.name, error.description), error.code)
    )
    app.register_error_handler(UserError, lambda error: (_notice("Cannot read the folder", str(error)), 503))
    return app


class Pages:
    """One method for each route. Each request opens the index anew, and only reads."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = list(folders)

    def page(self) -> str:
        """The whole site, or one camera."""
        stamp = self._stamp()
        site, problems = read_site(self._folders)
        while site:
            try:
                return self._page(site, problems, stamp)
            except UnreadableError as error:
                site = [camera for camera in site if camera.folder != error.folder]
                problems.append(str(error))
        return _notice("No camera yet", " ".join(problems) or "This page fills as soon as one reports.")

    def keyframe(self, folder: int, row_id: int) -> str:
        picture = self._picture(folder, row_id)
        cameras = [each for each in read_cameras(picture.folder) if each.name == picture.header.camera]
        camera = cameras[0] if cameras else abort(404, "The record of this keyframe is damaged.")
        with read_catalog(picture.folder) as catalog:
            earlier, later = catalog.neighbours(picture)
        match = Match(camera, picture, None)
        subjects = [replace(match, subject=each.id) for each in picture.header.subjects]
        return render(
            "keyframe.html",
            url_for=url_for,
            links=Links(self._folders, picture.local_time.date()),
            match=match,
            stories=list(map(Stays(subjects).story, subjects)),
            earlier=earlier,
            later=later,
            is_readable=is_readable(picture.path),
            file_name=_file_name(picture),
        )

    def jpeg(self, size: str, folder: int, row_id: int) -> Response:
        picture = self._picture(folder, row_id)
        try:
            content = picture.path.read_bytes() if size == "picture" else thumbnail(picture, THUMBNAIL_SIDE)
        except OSError as error:
            abort(404, f"Its file cannot be read: {error.strerror}.")
        etag = hashlib.sha256(content).hexdigest()
        response = send_file(io.BytesIO(content), "image/jpeg", download_name=_file_name(picture), etag=etag)
        # The browser must ask each time, or its copy would be shown after `forget`.
        response.headers["Cache-Control"] = "private, no-cache"
        return response

    def stamp(self) -> Response:
        """Changes whenever a page might. The script asks for it every few seconds."""
        return Response(self._stamp(), mimetype="text/plain")

    def _page(self, site: list[Camera], problems: list[str], stamp: str) -> str:
        cameras = self._wanted_cameras(site) or abort(404, " ".join(["There is no such camera.", *problems]))
        latest_day = latest([camera.latest_day for camera in cameras])
        choice = wanted_choice(latest_day)
        matches = Matches(cameras, choice)
        # The day that is still growing opens at its end, where new keyframes appear.
        is_growing = choice.day == latest_day and not all(camera.is_from_file for camera in cameras)
        listing = Listing(matches, opens_at_end=is_growing and not choice.is_by_score)
        values = _camera_values(matches, site) if len(cameras) == 1 else _site_values(matches)
        return render(
            "camera.html" if len(cameras) == 1 else "site.html",
            url_for=url_for,
            links=Links(self._folders, choice.day),
            stamp=stamp,
            site=site,
            problems=problems,
            choice=choice,
            latest_day=latest_day,
            step=timedelta(len(choice.days)),
            matches=matches,
            overview=Overview(matches),
            listing=listing,
            **values,
        )

    def _stamp(self) -> str:
        parts = [time.time() // REDRAW_S]
        for folder in self._folders:
            with suppress(UserError), read_catalog(folder) as catalog:
                parts += catalog.stamp()
        return " ".join(map(str, parts))

    def _wanted_cameras(self, site: list[Camera]) -> list[Camera]:
        name, folder = request.args.get("camera"), request.args.get("folder", type=int)
        return [
            each
            for each in site
            if name in (None, each.name) and folder in (None, self._folders.index(each.folder))
        ]

    def _picture(self, folder: int, row_id: int) -> Picture:
        with read_catalog(self._folders[folder]) as catalog:
            found = catalog.pictures([row_id])
        return found[0] if found else abort(404, "This keyframe is no longer kept.")


class Listing:
    """The one page of all matches that the address asks for."""

    def __init__(self, matches: Matches, opens_at_end: bool) -> None:
        self.mark, self.total = wanted_mark(), len(matches.rows)
        order = matches.order(self.mark)
        last_place = max(0, self.total - PAGE_SIZE)
        place = last_place if opens_at_end else 0
        if self.mark:
            times = matches.rows["time"][order]
            for first in np.flatnonzero((self.mark[0] <= times) & (times < self.mark[1]))[:1]:
                # A few come before it, since they may be of the same subject.
                place = max(0, int(first) - PAGE_SIZE // 10)
        self.place = min(wanted_number("from", place, 0, 2**53), last_place)
        self.earlier = max(0, self.place - PAGE_SIZE) if self.place else None
        self.later = self.place + PAGE_SIZE if self.place < last_place else None
        self.shown = matches.load(matches.rows[order[self.place : self.place + PAGE_SIZE]])
        self.stays = Stays(self.shown)
        self.newest = float(matches.rows["time"].max(initial=matches.choice.start))

    def is_marked(self, match: Match) -> bool:
        return bool(self.mark and self.mark[0] <= match.picture.header.time.timestamp() < self.mark[1])


def _camera_values(matches: Matches, site: list[Camera]) -> dict[str, object]:
    (found,), choice = matches.found, matches.choice
    count = wanted_number("count", DEFAULT_COUNT, 1, MAX_DIGEST)
    digest = digest_of(matches, count)
    unusual = [each for each in matches.load(found.most_unusual(MOST_UNUSUAL)) if each.is_unusual]
    totals = {}
    for camera in site:
        with camera.catalog() as catalog:
            totals[camera] = catalog.count(Period(camera.name, choice.start, choice.end))
    return {
        "camera": found.camera,
        "totals": totals,
        "unusual": unusual,
        "digest": digest,
        "stays": Stays(unusual + digest),
        "count": count,
        "max_count": MAX_DIGEST,
    }


def _site_values(matches: Matches) -> dict[str, object]:
    """A card for each camera. One that has no keyframes says why."""
    cards = []
    for found in matches.found:
        # Whoever set a filter wants the list below, and not to scroll to it.
        best = [] if matches.choice.filters else matches.load(found.most_unusual(BEST_PER_CAMERA))
        cards.append(
            (found, best, "" if found.unfiltered else History(found.camera, matches.choice).verdict[0])
        )
    return {"camera": None, "cards": cards}


def _file_name(picture: Picture) -> str:
    """One that every system can save, and that sorts by camera and time."""
    camera = re.sub(r"[^\w-]+", "_", picture.header.camera)[:60]
    return f"{camera}_{picture.local_time:%Y-%m-%d}_{picture.moment.replace(':', '-')}.jpg"


def _notice(headline: str, detail: str | None) -> str:
    return render("notice.html", url_for=url_for, headline=headline, detail=detail)


def _add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
