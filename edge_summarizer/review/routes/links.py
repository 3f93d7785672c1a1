"""The page's addresses. Each holds the reader's whole search, so it can be bookmarked or passed on."""

import hashlib
import os
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from urllib.parse import urlencode

from flask import request, url_for

from edge_summarizer.review.cameras import CameraRecord
from edge_summarizer.store.picture import Picture

KEPT = ("folder", "camera", "day", "span", "kind", "zone", "hours", "sort", "count")


def folder_key(folder: Path) -> str:
    """Unlike a folder's place among the others, it stays the same when a camera is added."""
    return hashlib.sha256(os.fsencode(folder)).hexdigest()[:8]


def version(picture: Picture) -> str:
    """Row ids start again in a wiped folder, and folders change places. This tells the picture for sure."""
    return f"{picture.header.series}-{picture.path.stem}"


def given_values(name: str) -> tuple[str, ...]:
    return tuple(filter(None, request.args.getlist(name)))


class Links:
    """Leads on from the page that is being drawn. Its links name its day, so they outlast midnight."""

    def __init__(self, folders: Sequence[Path], day: date | None = None) -> None:
        self._places = {folder: place for place, folder in enumerate(folders)}
        self._search = {name: list(given_values(name)) for name in KEPT} | {"day": day}
        self._page = url_for("page")

    def fields(self, **changes: object) -> list[tuple[str, str]]:
        """The present search with these changes. None removes a field, and a list repeats it."""
        return [
            (name, str(each))
            for name, value in (self._search | changes).items()
            for each in (value if isinstance(value, list) else [value])
            if each is not None
        ]

    def page(self, **changes: object) -> str:
        return f"{self._page}?{urlencode(self.fields(**changes), safe=':')}".rstrip("?")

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
        """It carries the search, to come back to."""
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
