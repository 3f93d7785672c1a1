"""The review page's routes."""

import base64
import hashlib
import io
import re
import time
from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import replace
from datetime import date, timedelta
from pathlib import Path

import numpy as np
from flask import Flask, Response, abort, request, send_file, url_for
from werkzeug.exceptions import HTTPException

from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import (
    CameraRecord,
    UnreadableError,
    latest,
    local_time,
    read_cameras,
    read_site,
)
from edge_summarizer.review.changes import Changes
from edge_summarizer.review.commands import CommandFailed
from edge_summarizer.review.digest import DEFAULT_COUNT, digest_of
from edge_summarizer.review.learned import read_learned
from edge_summarizer.review.links import (
    Links,
    version,
    wanted_cameras,
    wanted_choice,
    wanted_mark,
    wanted_number,
)
from edge_summarizer.review.matches import Match, Matches
from edge_summarizer.review.modes import read_modes
from edge_summarizer.review.overview import Overview
from edge_summarizer.review.render import render
from edge_summarizer.review.sheet import is_readable, thumbnail
from edge_summarizer.review.stays import Stays
from edge_summarizer.review.video import CAN_FILM, Films, video_of, why_no_video
from edge_summarizer.review.visit import VisitRecord, find_visit, similar_visits
from edge_summarizer.review.words import counted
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
        "default-src 'none'; img-src 'self' data:; style-src 'self'; script-src 'self'; connect-src 'self'; "
        "media-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    # Another site's page may not even embed a picture.
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
}


def create_app(folders: Sequence[Path], allow_changes: bool = False) -> Flask:
    """It answers everybody, until a `Guard` is put before it."""
    app = Flask(__name__)
    pages = Pages(folders, Changes(app, folders, allow_changes).form_key)
    app.after_request(_add_headers)
    app.add_url_rule("/", view_func=pages.page)
    app.add_url_rule("/stamp", view_func=pages.stamp)
    app.add_url_rule("/stories", view_func=pages.stories)
    app.add_url_rule(f"/visit/<series>/<int(max={2**53}):subject>", view_func=pages.visit)
    app.add_url_rule(f"/visit/<series>/<int(max={2**53}):subject>.mp4", view_func=pages.video)
    app.add_url_rule(f"/visit/<series>/<int(max={2**53}):subject>/similar", view_func=pages.similar)
    app.add_url_rule("/learned", view_func=pages.learned)
    app.add_url_rule("/film.mp4", view_func=pages.film)
    address = f"<int:folder>/<int(max={2**53}):row_id>"
    app.add_url_rule(f"/keyframe/{address}", view_func=pages.keyframe)
    app.add_url_rule(f"/original/{address}", view_func=pages.original)
    app.add_url_rule(f"/<any(picture, thumbnail):size>/{address}.jpg", view_func=pages.jpeg)
    app.register_error_handler(
        HTTPException, lambda error: (_notice(error.name, error.description), error.code)
    )
    app.register_error_handler(UserError, lambda error: (_notice("Cannot read the folder", str(error)), 503))
    app.register_error_handler(CommandFailed, lambda error: (_notice("That did not work", str(error)), 409))
    return app


class Pages:
    """One method for each route. Each request opens the index anew, and only reads."""

    def __init__(self, folders: Sequence[Path], form_key: str | None) -> None:
        self._folders, self._form_key = list(folders), form_key
        self._films = Films()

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
            file_name=picture.file_name,
        )

    def original(self, folder: int, row_id: int) -> str:
        picture = self._picture(folder, row_id)
        return render("original.html", url_for=url_for, links=Links(self._folders), picture=picture)

    def visit(self, series: str, subject: int) -> str:
        stamp, visit = self._stamp(), self._visit(series, subject)
        return render(
            "visit.html",
            url_for=url_for,
            links=Links(self._folders, visit.day),
            stamp=stamp,
            visit=visit,
            stays=Stays(visit.matches[:1]),
            no_video=why_no_video(visit),
            form_key=self._form_key,
        )

    def similar(self, series: str, subject: int) -> str:
        visit = self._visit(series, subject)
        try:
            found, problem = similar_visits(read_site(self._folders)[0], visit), ""
        except UserError as error:
            found, problem = [], f"{str(error).rstrip('.')}."
        links = Links(self._folders, visit.day)
        return render("similar.html", url_for=url_for, links=links, visit=visit, found=found, problem=problem)

    def learned(self) -> str:
        cameras = [each for each in wanted_cameras(read_site(self._folders)[0]) if each.is_own_folder]
        camera = cameras[0] if cameras else abort(404, "This page does not have that camera's own folder.")
        sentences, jpeg = read_learned(camera.folder)
        values = {"camera": camera, "sentences": sentences, "jpeg": base64.b64encode(jpeg).decode()}
        return render("learned.html", url_for=url_for, links=Links(self._folders), **values)

    def video(self, series: str, subject: int) -> Response:
        visit = self._visit(series, subject)
        if reason := why_no_video(visit):
            abort(404, reason)
        return _send_video(video_of(visit), f"subject-{subject}.mp4")

    def film(self) -> Response:
        cameras = wanted_cameras(read_site(self._folders)[0]) or abort(404, "There is no such camera.")
        matches = Matches(cameras, wanted_choice(latest([camera.latest_day for camera in cameras])))
        if not len(matches.rows):
            abort(404, "There is no picture to make a film of.")
        film = self._films.of(matches, request.args.get("seen", ""))
        return _send_video(film, f"film_{matches.choice.day}.mp4")

    def jpeg(self, size: str, folder: int, row_id: int) -> Response:
        picture = self._picture(folder, row_id)
        try:
            content = picture.path.read_bytes() if size == "picture" else thumbnail(picture, THUMBNAIL_SIDE)
        except OSError as error:
            abort(404, f"Its file cannot be read: {error.strerror}.")
        etag = hashlib.sha256(content).hexdigest()
        response = send_file(io.BytesIO(content), "image/jpeg", download_name=picture.file_name, etag=etag)
        # The browser must ask each time, or its copy would be shown after `forget`. Its Back button asks
        # only about what it has not stored.
        response.headers["Cache-Control"] = "no-store" if size == "picture" else "private, no-cache"
        return response

    def stamp(self) -> Response:
        """Changes whenever a page might. The script asks for it every few seconds."""
        return Response(self._stamp(), mimetype="text/plain")

    def stories(self) -> dict[str, str]:
        """For each `folder-row` or `folder-row-subject` in `of` that is still kept, what it says now."""
        cameras = {(each.folder, each.name): each for each in read_site(self._folders)[0]}
        wanted = re.findall(r"((\d{1,9})-(\d{1,15})(?:-(\d{1,16}))?)", request.args.get("of", ""))
        matches = {}
        for place, folder in enumerate(self._folders):
            if keys := [each for each in wanted if int(each[1]) == place]:
                with suppress(UserError), read_catalog(folder) as catalog:
                    kept = {each.id: each for each in catalog.pictures([int(each[2]) for each in keys])}
                    for key, _, row_id, subject in keys:
                        picture = kept.get(int(row_id))
                        if picture and (camera := cameras.get((folder, picture.header.camera))):
                            matches[key] = Match(camera, picture, int(subject) if subject else None)
        stays = Stays(matches.values())
        return {key: stays.story(match) for key, match in matches.items()}

    def _page(self, site: list[CameraRecord], problems: list[str], stamp: str) -> str:
        cameras = wanted_cameras(site) or abort(404, " ".join(["There is no such camera.", *problems]))
        latest_day = latest([camera.latest_day for camera in cameras])
        choice = wanted_choice(latest_day)
        newest = self._newest_ids()
        matches = Matches(cameras, choice)
        # The day that is still growing opens at its end, where new keyframes appear.
        is_growing = choice.day == latest_day and not all(camera.is_from_file for camera in cameras)
        listing = Listing(matches, opens_at_end=is_growing and not choice.is_by_score)
        overview = Overview(matches)
        values = _camera_values(matches, site) if len(cameras) == 1 else _site_values(matches, overview)
        return render(
            "camera.html" if len(cameras) == 1 else "site.html",
            url_for=url_for,
            links=Links(self._folders, choice.day),
            stamp=stamp,
            site=site,
            problems=problems,
            form_key=self._form_key,
            modes=read_modes(self._folders),
            can_film=CAN_FILM,
            choice=choice,
            latest_day=latest_day,
            step=timedelta(len(choice.days)),
            matches=matches,
            overview=overview,
            newest=newest,
            added=self._count_added(matches),
            listing=listing,
            **values,
        )

    def _newest_ids(self) -> str:
        """An open page gives them back as `seen`, to learn how many pictures have come since."""
        newest = dict.fromkeys(self._folders, 0)
        for folder in self._folders:
            with suppress(UserError), read_catalog(folder) as catalog:
                newest[folder] = catalog.newest_id()
        return "_".join(map(str, newest.values()))

    def _count_added(self, matches: Matches) -> int:
        ids = map(int, re.findall(r"\d{1,15}", request.args.get("seen", "")))
        if not (seen := dict(zip(self._folders, ids, strict=False))):
            return 0
        limits = np.array([seen.get(each.camera.folder, 0) for each in matches.found])
        return int(np.count_nonzero(matches.rows["id"] > limits[matches.rows["camera"]]))

    def _stamp(self) -> str:
        parts = [time.time() // REDRAW_S]
        for folder in self._folders:
            with suppress(UserError), read_catalog(folder) as catalog:
                parts += catalog.stamp()
        return " ".join(map(str, parts))

    def _visit(self, series: str, subject: int) -> VisitRecord:
        visit = find_visit(read_site(self._folders)[0], series, subject)
        return visit or abort(404, "This visit is not kept here. It may have been pruned or erased.")

    def _picture(self, place: int, row_id: int) -> Picture:
        wanted = request.args.get("v")
        # A bookmark may be from a time when the folders stood in another order.
        for folder in self._folders[place : place + 1] + self._folders * bool(wanted):
            # Only the folder that the address names may fail the request.
            with nullcontext() if self._folders.index(folder) == place else suppress(UserError):
                with read_catalog(folder) as catalog:
                    found = catalog.pictures([row_id])
                if found and wanted in (None, version(found[0])):
                    return found[0]
        abort(404, "This keyframe is no longer kept.")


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
        self.mark_in_words = _mark_in_words(self.mark, matches) if self.mark else ""
        self.newest = float(matches.rows["time"].max(initial=matches.choice.start))

    def is_marked(self, match: Match) -> bool:
        return bool(self.mark and self.mark[0] <= match.picture.header.time.timestamp() < self.mark[1])


def _mark_in_words(mark: tuple[float, float], matches: Matches) -> str:
    """Empty if it has no picture in it."""
    count = int(np.diff(np.searchsorted(matches.sorted_times, mark))[0])
    if count <= 0 or not np.isfinite(mark).all():
        return ""
    start, end = (
        local_time(each + 0.001) for each in np.clip(mark, matches.choice.start, matches.choice.end)
    )
    day, clock = "%a " * matches.choice.is_week, "%H:%M:%S" if start.second or end.second else "%H:%M"
    since, until = start.strftime(day + clock), end.strftime(day * (start.date() != end.date()) + clock)
    when = f"at {since}" if (end - start).total_seconds() < 1 else f"from {since} to {until}"
    return f"Marked: {counted(count, 'keyframe')} {when}"


def _camera_values(matches: Matches, site: list[CameraRecord]) -> dict[str, object]:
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


def _site_values(matches: Matches, overview: Overview) -> dict[str, object]:
    """A card for each camera."""
    cards = []
    for found, coverage in zip(matches.found, overview.coverages, strict=True):
        # Whoever set a filter wants the list below, and not to scroll to it.
        best = [] if matches.choice.filters else matches.load(found.most_unusual(BEST_PER_CAMERA))
        is_elsewhere = found.camera.is_from_file and not found.unfiltered and not coverage.watched_s
        cards.append((found, best, coverage, _video_days(found.camera) if is_elsewhere else []))
    return {"camera": None, "cards": cards}


def _video_days(camera: CameraRecord) -> list[date]:
    """The first and the last day of a camera that is made of files, or its only one."""
    with camera.catalog() as catalog:
        times = catalog.first_and_last_time(Period(camera.name, -2e9, 2e10))
    return sorted({local_time(each).date() for each in times} or {camera.latest_day})


def _send_video(content: bytes, name: str) -> Response:
    response = send_file(io.BytesIO(content), "video/mp4", download_name=name)
    response.headers["Cache-Control"] = "no-store"
    return response


def _notice(headline: str, detail: str | None) -> str:
    return render("notice.html", url_for=url_for, headline=headline, detail=detail)


def _add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
