"""Reads what an address asks for, and refuses what makes no sense."""

from collections.abc import Sequence
from datetime import date

from flask import abort, request

from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import CameraRecord, read_site
from edge_summarizer.review.routes.context import served_folders
from edge_summarizer.review.routes.links import folder_key, given_values
from edge_summarizer.review.search import Hours, Search, parse_day
from edge_summarizer.review.visit import VisitRecord, find_visit


def wanted_search(latest_day: date) -> Search:
    # The form has one field for each end of the hours.
    day, hours = request.args.get("day"), "-".join(given_values("hours"))
    try:
        return Search(
            parse_day(day) if day else latest_day,
            _word("span", "day", "week") == "week",
            given_values("kind"),
            given_values("zone"),
            Hours.parse(hours) if hours not in ("", "00:00-24:00") else None,
            _word("sort", "time", "score") == "score",
        )
    except UserError as error:
        abort(400, str(error))


def wanted_cameras(site: Sequence[CameraRecord]) -> list[CameraRecord]:
    """The folder only tells cameras of one name apart, so a bookmark outlasts its moving."""
    name, folder = request.args.get("camera"), request.args.get("folder")
    named = [each for each in site if name in (None, each.name)]
    return [each for each in named if folder_key(each.folder) == folder] or named


def wanted_number(name: str, default: int, lowest: int, highest: int) -> int:
    number = request.args.get(name, type=int) if request.args.get(name) else default
    if number is None or not lowest <= number <= highest:
        abort(400, f"The value of {name!r} must be a whole number from {lowest} to {highest}.")
    return number


def wanted_mark() -> tuple[float, float] | None:
    """The times from which and up to which pictures are to be marked."""
    if "mark" not in request.args:
        return None
    try:
        start, end = map(float, request.args["mark"].split("_"))
    except ValueError:
        abort(400, "The value of 'mark' must be two Unix times, joined by _.")
    return start, end


def wanted_visit(series: str, subject: int) -> VisitRecord:
    visit = find_visit(read_site(served_folders())[0], series, subject)
    return visit or abort(404, "This visit is not kept here. It may have been pruned or erased.")


def _word(name: str, *allowed: str) -> str:
    word = request.args.get(name) or allowed[0]
    return word if word in allowed else abort(400, f"The value of {name!r} must be {' or '.join(allowed)}.")
