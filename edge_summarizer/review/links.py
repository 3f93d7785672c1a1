"""The page's addresses. Each holds the reader's whole choice, so it can be bookmarked or passed on."""

import hashlib
import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from urllib.parse import urlencode

from flask import abort, request, url_for

from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import CameraRecord
from edge_summarizer.review.choice import Choice, Hours, parse_day
from edge_summarizer.store.catalog import Picture

KEPT = ("folder", "camera", "day", "span", "kind", "zone", "hours", "sort", "count")


def wanted_choice(latest_day: date) -> Choice:
    # The form has one field for each end of the hours.
    day, hours = request.args.get("day"), "-".join(_values("hours"))
    try:
        return Choice(
            parse_day(day) if day else latest_day,
            _word("span", "day", "week") == "week",
            _values("kind"),
            _values("zone"),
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


def folder_key(folder: Path) -> str:
    """Unlike a folder's place among the others, it stays the same when a camera is added."""
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]


def version(picture: Picture) -> str:
    """Row ids start again in a wiped folder, and folders change places. This tells the picture for sure."""
    return f"{picture.header.series}-{picture.path.stem}"


def _values(name: str) -> tuple[str, ...]:
    return tuple(filter(None, request.args.getlist(name)))


def _word(name: str, *allowed: str) -> str:
    word = request.args.get(name) or allowed[0]
    return word if word in allowed else abort(400, f"The value of {name!r} must be {' or '.join(allowed)}.")


class Links:
    """Leads on from the page that is being drawn. Its links name its day, so they outlast midnight."""

    def __init__(self, folders: Sequence[Path], day: date | None = None) -> None:
        self._places, self._day = {folder: place for place, folder in enumerate(folders)}, day

    def fields(self, **changes: object) -> list[tuple[str, str]]:
        """The present choice with these changes. None removes a field, and a list repeats it."""
        query = {name: list(_values(name)) for name in KEPT} | {"day": self._day} | changes
        return [
            (name, str(each))
            for name, value in query.items()
            for each in (value if isinstance(value, list) else [value])
            if each is not None
        ]

    def page(self, **changes: object) -> str:
        return f"{url_for('page')}?{urlencode(self.fields(**changes), safe=':')}".rstrip("?")

    def camera(self, camera: CameraRecord | None, **changes: object) -> str:
        """None stands for the whole site."""
        folder = folder_key(camera.folder) if camera and len(self._places) > 1 else None
        return self.page(folder=folder, camera=camera and camera.name, **changes)

    def marking(self, start: float, end: float, camera: CameraRecord | None = None) -> str:
        changes = {"sort": None, "mark": f"{start:.4f}_{end:.4f}".replace(".0000", "")}
        return (self.camera(camera, **changes) if camera else self.page(**changes)) + "#marked"

    def film(self, seen: str) -> str:
        return f"{url_for('film')}?{urlencode(self.fields(count=None, seen=seen), safe=':')}"

    def snapshot(self, camera: CameraRecord) -> str:
        return url_for("snapshot", folder=folder_key(camera.folder), camera=camera.name)

    def learned(self, camera: CameraRecord) -> str:
        return url_for("learned", folder=folder_key(camera.folder), camera=camera.name)

    def arm(self, folder: Path) -> str:
        """It carries the choice, to come back to."""
        return f"{url_for('arm', site=folder_key(folder))}?{urlencode(self.fields(), safe=':')}"

    def key(self, picture: Picture) -> str:
        return f"{self._places[picture.folder]}-{picture.id}"

    def keyframe(self, picture: Picture, page: str = "keyframe") -> str:
        return url_for(page, folder=self._places[picture.folder], row_id=picture.id, v=version(picture))

    def visit(self, series: str, subject: int) -> str:
        return url_for("visit", series=series, subject=subject)

    def jpeg(self, picture: Picture, size: str) -> str:
        return url_for(
            "jpeg", size=size, folder=self._places[picture.folder], row_id=picture.id, v=version(picture)
        )
