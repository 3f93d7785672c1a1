"""The video of a visit, and the film of a day."""

import io

from flask import Response, abort, current_app, request, send_file

from edge_summarizer.review.cameras import latest, read_site
from edge_summarizer.review.matches import Matches
from edge_summarizer.review.routes.context import served_folders
from edge_summarizer.review.routes.parameters import wanted_cameras, wanted_search, wanted_visit
from edge_summarizer.review.video import video_of, why_no_video


def video(series: str, subject: int) -> Response:
    visit = wanted_visit(series, subject)
    if reason := why_no_video(visit):
        abort(404, reason)
    return _send_video(video_of(visit), f"subject-{subject}.mp4")


def film() -> Response:
    cameras = wanted_cameras(read_site(served_folders())[0]) or abort(404, "There is no such camera.")
    matches = Matches(cameras, wanted_search(latest([camera.latest_day for camera in cameras])))
    if not len(matches.rows):
        abort(404, "There is no picture to make a film of.")
    film = current_app.config["FILMS"].of(matches, request.args.get("seen", ""))
    return _send_video(film, f"film_{matches.search.day}.mp4")


def _send_video(content: bytes, name: str) -> Response:
    response = send_file(io.BytesIO(content), "video/mp4", download_name=name)
    response.headers["Cache-Control"] = "no-store"
    return response
