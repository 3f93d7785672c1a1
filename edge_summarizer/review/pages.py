"""The review page's routes, and who may see them."""

import hmac
import re
import time
from collections.abc import Sequence
from contextlib import suppress
from datetime import date, timedelta
from pathlib import Path
from urllib.parse import urlencode

from flask import Flask, Response, abort, request, url_for
from werkzeug.exceptions import HTTPException

from edge_summarizer.addresses import is_loopback
from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import Camera, midnight, read_cameras
from edge_summarizer.review.day import Day, parse_day
from edge_summarizer.review.digest import DEFAULT_COUNT, digest_of
from edge_summarizer.review.render import render
from edge_summarizer.review.sheet import thumbnail
from edge_summarizer.store.catalog import Picture, read_catalog

PAGE_SIZE = 120
MAX_DIGEST = 1000
THUMBNAIL_SIDE = 560
# The page is drawn again this often even if no keyframe comes, so the timeline moves on.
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


def create_app(folders: Sequence[Path], password: str | None = None) -> Flask:
    app, pages = Flask(__name__), Pages(folders)
    app.before_request(lambda: _refusal(password))
    app.after_request(_add_headers)
    app.add_url_rule("/", view_func=pages.day)
    app.add_url_rule("/stamp", view_func=pages.stamp)
    address = f"<int(max={len(folders) - 1}):folder>/<int(max={2**53}):row_id>"
    app.add_url_rule(f"/keyframe/{address}", view_func=pages.keyframe)
    app.add_url_rule(f"/<any(picture, thumbnail):size>/{address}.jpg", view_func=pages.jpeg)
    app.register_error_handler(
        HTTPException, lambda error: (pages.notice(error.name, error.description), error.code)
    )
    app.register_error_handler(
        UserError, lambda error: (pages.notice("Cannot read the folder", str(error)), 503)
    )
    return app


class Pages:
    """One method for each route. Each request opens the index anew, and only reads."""

    def __init__(self, folders: Sequence[Path]) -> None:
        self._folders = list(folders)

    def day(self) -> str:
        stamp = self._stamp()
        cameras, problems = self._cameras()
        if not cameras:
            return self.notice(
                "No camera yet", " ".join(problems) or "This page fills as soon as one reports."
            )
        camera = self._wanted_camera(cameras)
        count = _number("count", DEFAULT_COUNT, 1, MAX_DIGEST)
        with read_catalog(camera.folder) as catalog:
            day = Day(catalog, camera, _wanted_day() or camera.latest_day)
            # The day that is still growing opens at its end, where new keyframes appear.
            is_growing = day.date == camera.latest_day and not camera.is_from_file
            last_place = max(0, day.count - PAGE_SIZE)
            place = min(_number("from", last_place if is_growing else 0, 0, 2**53), last_place)
            return self._render(
                "day.html",
                stamp=stamp,
                cameras=cameras,
                problems=problems,
                camera=camera,
                day=day,
                digest=digest_of(day, count),
                count=count,
                max_count=MAX_DIGEST,
                pictures=day.pictures(place, PAGE_SIZE),
                place=place,
                page_size=PAGE_SIZE,
                one_day=timedelta(1),
            )

    def keyframe(self, folder: int, row_id: int) -> str:
        stamp = self._stamp()
        picture = self._picture(folder, row_id)
        camera = next(each for each in read_cameras(picture.folder) if each.name == picture.header.camera)
        with read_catalog(picture.folder) as catalog:
            earlier, later = catalog.neighbours(picture)
            page_start = catalog.place(picture, midnight(picture.local_time.date())) // PAGE_SIZE * PAGE_SIZE
        values = {"picture": picture, "earlier": earlier, "later": later, "page_start": page_start}
        return self._render("keyframe.html", stamp=stamp, camera=camera, **values)

    def jpeg(self, size: str, folder: int, row_id: int) -> Response:
        picture = self._picture(folder, row_id)
        try:
            content = picture.path.read_bytes() if size == "picture" else thumbnail(picture, THUMBNAIL_SIDE)
        except OSError as error:
            abort(404, f"Its file cannot be read: {error.strerror}.")
        return Response(content, mimetype="image/jpeg", headers={"Cache-Control": "private, max-age=86400"})

    def stamp(self) -> Response:
        """Changes whenever a page might. The script asks for it every two seconds."""
        return Response(self._stamp(), mimetype="text/plain")

    def notice(self, headline: str, detail: str | None) -> str:
        return self._render("notice.html", stamp="", headline=headline, detail=detail)

    def _stamp(self) -> str:
        parts = [time.time() // REDRAW_S]
        for folder in self._folders:
            with suppress(UserError), read_catalog(folder) as catalog:
                parts += catalog.stamp()
        return " ".join(map(str, parts))

    def _cameras(self) -> tuple[list[Camera], list[str]]:
        """One folder that cannot be read does not hide the others."""
        cameras, problems = [], []
        for folder in self._folders:
            try:
                cameras += read_cameras(folder)
            except UserError as error:
                problems.append(str(error))
        return cameras, problems

    def _wanted_camera(self, cameras: list[Camera]) -> Camera:
        name, folder = request.args.get("camera"), request.args.get("folder", type=int)
        for camera in cameras:
            if name in (None, camera.name) and folder in (None, self._folders.index(camera.folder)):
                return camera
        abort(404, "There is no such camera.")

    def _picture(self, folder: int, row_id: int) -> Picture:
        with read_catalog(self._folders[folder]) as catalog:
            found = catalog.pictures([row_id])
        return found[0] if found else abort(404, "This keyframe is no longer kept.")

    def _render(self, template: str, **values: object) -> str:
        urls = {"day_url": self._day_url, "keyframe_url": self._keyframe_url, "jpeg_url": self._jpeg_url}
        return render(template, url_for=url_for, folders=self._folders, **urls, **values)

    def _day_url(self, camera: Camera, day: date | None = None, place: int | None = None) -> str:
        """Keeps the digest's size, and the day unless another is given."""
        query = {"day": day or request.args.get("day"), "count": request.args.get("count"), "from": place}
        query |= {"folder": self._folders.index(camera.folder), "camera": camera.name}
        return (
            f"{url_for('day')}?{urlencode({key: value for key, value in query.items() if value is not None})}"
        )

    def _keyframe_url(self, picture: Picture) -> str:
        return url_for("keyframe", folder=self._folders.index(picture.folder), row_id=picture.id)

    def _jpeg_url(self, picture: Picture, size: str) -> str:
        # Row ids start again in a wiped folder. The series keeps the browser's cache from mixing them up.
        place = self._folders.index(picture.folder)
        return url_for(
            "jpeg",
            size=size,
            folder=place,
            row_id=picture.id,
            v=f"{picture.header.series}-{picture.path.stem}",
        )


def _wanted_day() -> date | None:
    try:
        return parse_day(text) if (text := request.args.get("day")) else None
    except UserError as error:
        abort(400, str(error))


def _number(name: str, default: int, lowest: int, highest: int) -> int:
    number = request.args.get(name, type=int) if request.args.get(name) else default
    if number is None or not lowest <= number <= highest:
        abort(400, f"The value of {name!r} must be a whole number from {lowest} to {highest}.")
    return number


def _refusal(password: str | None) -> Response | None:
    """With a password, any host name will do: a browser sends it only to the name it was typed for."""
    if password:
        given = request.authorization.password if request.authorization else None
        if hmac.compare_digest((given or "").encode(), password.encode()):
            return None
        challenge = {"WWW-Authenticate": 'Basic realm="edge-summarizer", charset="UTF-8"'}
        return Response("Enter the password, with any user name.\n", 401, challenge, "text/plain")
    # A hostile site can point its own name at 127.0.0.1, but cannot hide that name from us.
    host = re.sub(r":\d+$", "", request.headers.get("Host", "")).lower()
    if host == "localhost" or is_loopback(host):
        return None
    return Response(
        "Open this page as localhost, or start view with --password-file.\n", 403, None, "text/plain"
    )


def _add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
