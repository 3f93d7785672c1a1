"""The review page's addresses, and what all its answers have in common."""

import secrets
from collections.abc import Sequence
from pathlib import Path

from flask import Flask, Response
from flask.typing import RouteCallable
from werkzeug.exceptions import HTTPException

from edge_summarizer.errors import UserError
from edge_summarizer.review.commands import CommandFailed
from edge_summarizer.review.routes import actions, day, learned, pictures, updates, videos, visits
from edge_summarizer.review.routes.context import show_notice
from edge_summarizer.review.video import Films

_VISIT = f"<series>/<int(max={2**53}):subject>"
_PICTURE = f"<int:folder>/<int(max={2**53}):row_id>"
PAGES: dict[str, RouteCallable] = {
    "/": day.page,
    f"/keyframe/{_PICTURE}": pictures.keyframe,
    f"/original/{_PICTURE}": pictures.original,
    f"/<any(picture, thumbnail):size>/{_PICTURE}.jpg": pictures.jpeg,
    f"/visit/{_VISIT}": visits.visit,
    f"/visit/{_VISIT}/similar": visits.similar,
    f"/visit/{_VISIT}.mp4": videos.video,
    "/film.mp4": videos.film,
    "/learned": learned.learned,
    "/stamp": updates.stamp,
    "/stories": updates.stories,
}
ACTIONS: dict[str, RouteCallable] = {
    f"/mark/{_VISIT}": actions.mark,
    f"/forget/{_VISIT}": actions.forget,
    "/export": actions.export,
    "/arm/<site>": actions.arm,
    "/snapshot": actions.snapshot,
}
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
    app, form_key = Flask(__name__), secrets.token_urlsafe(24) if allow_changes else None
    app.config.update(FOLDERS=list(folders), FORM_KEY=form_key, FILMS=Films())
    for method, routes in (("GET", PAGES), ("POST", ACTIONS)):
        for address, route in routes.items():
            app.add_url_rule(address, view_func=route, methods=[method])
    app.after_request(_add_headers)
    app.register_error_handler(
        HTTPException, lambda error: (show_notice(error.name, error.description), error.code)
    )
    app.register_error_handler(
        UserError, lambda error: (show_notice("Cannot read the folder", str(error)), 503)
    )
    app.register_error_handler(
        CommandFailed, lambda error: (show_notice("That did not work", str(error)), 409)
    )
    return app


def _add_headers(response: Response) -> Response:
    response.headers.update(HEADERS)
    response.headers.setdefault("Cache-Control", "no-store")
    return response
