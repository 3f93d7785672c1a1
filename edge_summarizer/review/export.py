"""Writes a digest as one picture or one HTML file."""

import base64
from datetime import date
from importlib.resources import files
from pathlib import Path

from edge_summarizer.errors import UserError
from edge_summarizer.files import write_whole
from edge_summarizer.review.cameras import Camera, local_time, read_cameras
from edge_summarizer.review.day import Day
from edge_summarizer.review.digest import digest_of
from edge_summarizer.review.pictures import Picture, thumbnail
from edge_summarizer.review.render import long_date, render
from edge_summarizer.review.sheet import draw_sheet
from edge_summarizer.store.index import read_index

FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".html": "HTML", ".htm": "HTML"}
MAX_PER_PICTURE = 360
EMBEDDED_SIDE = 960


def write_digest(folder: Path, out: Path, camera_name: str | None, when: date | None, count: int) -> str:
    """Returns its title. Without `when`, it is of the day of the last keyframe."""
    file_format = FORMATS.get(out.suffix.lower())
    if file_format is None:
        raise UserError(f"Cannot tell what to write from the name {out.name}. End it in .jpg, .png or .html.")
    camera = _find_camera(folder, camera_name)
    if when is None:
        when = camera.latest_day if camera.last_keyframe is None else local_time(camera.last_keyframe).date()
    with read_index(folder) as index:
        day = Day(index, camera, when)
        if file_format != "HTML" and min(count, day.count) > MAX_PER_PICTURE:
            raise UserError(f"One picture holds at most {MAX_PER_PICTURE} keyframes. Write an .html file.")
        pictures = digest_of(day, count)
        headline = f"{len(pictures)} of {day.verdict[0]}" if pictures else day.verdict[0]
        title = f"{camera.name} · {long_date(when)} · {headline}"
        content = (
            _as_html(day, pictures) if file_format == "HTML" else draw_sheet(pictures, title, file_format)
        )
    try:
        write_whole(out, content)
    except OSError as error:
        raise UserError(f"Cannot save {out}: {error.strerror}. Name another file with --out.") from None
    return title


def _find_camera(folder: Path, name: str | None) -> Camera:
    cameras = read_cameras(folder)
    matching = [camera for camera in cameras if name in (None, camera.name)]
    if not cameras:
        raise UserError(f"{folder} has not heard from any camera yet.")
    if len(matching) != 1:
        raise UserError(f"Choose one with --camera: {', '.join(repr(camera.name) for camera in cameras)}.")
    return matching[0]


def _as_html(day: Day, pictures: list[Picture]) -> bytes:
    def embed(picture: Picture) -> str:
        return f"data:image/jpeg;base64,{base64.b64encode(thumbnail(picture, EMBEDDED_SIDE)).decode()}"

    style = files("edge_summarizer.review").joinpath("static/review.css").read_text(encoding="utf-8")
    return render("digest.html", day=day, digest=pictures, embed=embed, style=style).encode()
