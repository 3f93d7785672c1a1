"""One picture: its large view, its original and its thumbnail."""

import hashlib
import io
from contextlib import nullcontext, suppress
from dataclasses import replace

from flask import Response, abort, request, send_file

from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import read_cameras
from edge_summarizer.review.matches import MatchedPicture
from edge_summarizer.review.routes.context import served_folders, show
from edge_summarizer.review.routes.links import Links, version
from edge_summarizer.review.sheet import is_readable, thumbnail
from edge_summarizer.review.stays import Stays
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.store.picture import Picture

THUMBNAIL_SIDE = 560


def keyframe(folder: int, row_id: int) -> str:
    picture = _picture(folder, row_id)
    cameras = [each for each in read_cameras(picture.folder) if each.name == picture.header.camera]
    camera = cameras[0] if cameras else abort(404, "The record of this keyframe is damaged.")
    with read_catalog(picture.folder) as catalog:
        earlier, later = catalog.neighbours(picture)
    match = MatchedPicture(camera, picture, None)
    subjects = [replace(match, subject=each.id) for each in picture.header.subjects]
    return show(
        "keyframe.html",
        links=Links(served_folders(), picture.local_time.date()),
        match=match,
        stories=list(map(Stays(subjects).story, subjects)),
        earlier=earlier,
        later=later,
        is_readable=is_readable(picture.path),
        file_name=picture.file_name,
    )


def original(folder: int, row_id: int) -> str:
    picture = _picture(folder, row_id)
    return show("original.html", links=Links(served_folders()), picture=picture)


def jpeg(size: str, folder: int, row_id: int) -> Response:
    picture = _picture(folder, row_id)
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


def _picture(place: int, row_id: int) -> Picture:
    wanted = request.args.get("v")
    # A bookmark may be from a time when the folders stood in another order.
    for folder in served_folders()[place : place + 1] + served_folders() * bool(wanted):
        # Only the folder that the address names may fail the request.
        with nullcontext() if served_folders().index(folder) == place else suppress(UserError):
            with read_catalog(folder) as catalog:
                found = catalog.pictures([row_id])
            if found and wanted in (None, version(found[0])):
                return found[0]
    abort(404, "This keyframe is no longer kept.")
