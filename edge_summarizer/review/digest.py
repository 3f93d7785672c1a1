"""A day in a few pictures, and the file that shows them."""

import base64
from datetime import date
from importlib.resources import files
from pathlib import Path

import numpy as np

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.errors import UserError
from edge_summarizer.files import write_whole
from edge_summarizer.messages.embedding import expand
from edge_summarizer.messages.message import Header, caption
from edge_summarizer.review.cameras import Camera, local_time, read_cameras
from edge_summarizer.review.day import Day
from edge_summarizer.review.render import long_date, render
from edge_summarizer.review.sheet import draw_sheet, thumbnail
from edge_summarizer.store.catalog import Picture, read_catalog

DEFAULT_COUNT = 12
# The search compares every pair. A busier day is thinned evenly first, but keeps its best.
MAX_CANDIDATES = 1500
BEST_OF_EACH_KIND = 50
# Diversity moves by 2 / size for each unit of cosine, so a score counts twice as much as that.
WORTH_WEIGHT = 4
NEW_KIND_SCORE = 0.6
FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".html": "HTML", ".htm": "HTML"}
MAX_PER_PICTURE = 360
EMBEDDED_SIDE = 960


def digest_of(day: Day, count: int) -> list[Picture]:
    """In the order of the day."""
    ids = day.catalog.ids(day.period)
    if len(ids) > (kept := max(MAX_CANDIDATES, count)):
        spread = {ids[place * len(ids) // kept] for place in range(kept)}
        wanted = spread.union(day.catalog.best_of_each_kind(day.period, BEST_OF_EACH_KIND))
        ids = [each for each in ids if each in wanted]
    if len(ids) > count:
        headers = day.catalog.headers(ids)
        ids, embeddings = list(headers), expand([header.feature for header in headers.values()])
        ids = [ids[place] for place in sorted(choose(embeddings, *_worth(list(headers.values())), count))]
    return day.catalog.pictures(ids)


def _worth(headers: list[Header]) -> tuple[Floats, Flags]:
    """Each picture's score, and which of the day's kinds it shows. A view counts as a kind of its own."""
    # A view's score of 1 is for the budget. Here it would let every restart and dusk crowd out the subjects.
    scores = [0 if header.reason == "scene" else header.score for header in headers]
    kinds = [{each.kind for each in header.subjects} or {caption(header)} for header in headers]
    known = set().union(*kinds)
    return np.array(scores, np.float32), np.array([[kind in its for kind in known] for its in kinds])


def choose(embeddings: Floats, scores: Floats, kinds: Flags, count: int) -> list[int]:
    """Greedily, each time the one that gives the highest sum of diversity, representativeness and worth.

    The first two are the terms of the paper's reward, as running sums, for all candidates at once.
    `kinds` is (pictures, kinds).
    """
    cosines = embeddings @ embeddings.T
    distances = np.sqrt(np.maximum(2 - 2 * cosines, 0))
    scratch = np.empty_like(distances)
    nearest = np.full(len(embeddings), np.inf, np.float32)
    cosine_to_picks = np.zeros(len(embeddings))
    cosine_among_picks = 0.0
    picks: list[int] = []
    for size in range(1, min(count, len(embeddings)) + 1):
        pairs = size * (size - 1) / 2
        diversity = 1 - (cosine_among_picks + cosine_to_picks) / pairs if pairs else 0
        representativeness = np.exp(-np.minimum(distances, nearest, out=scratch).mean(axis=1))
        shows_new_kind = (kinds & ~kinds[picks].any(axis=0)).any(axis=1)
        worth = WORTH_WEIGHT * (scores + NEW_KIND_SCORE * shows_new_kind) / size
        reward = diversity + representativeness + worth
        reward[picks] = -np.inf
        best = int(reward.argmax())
        picks.append(best)
        cosine_among_picks += cosine_to_picks[best]
        cosine_to_picks += cosines[best]
        nearest = np.minimum(nearest, distances[best])
    return picks


def write_digest(folder: Path, out: Path, camera_name: str | None, when: date | None, count: int) -> str:
    """Returns its title. Without `when`, it is of the day of the last keyframe."""
    file_format = FORMATS.get(out.suffix.lower())
    if file_format is None:
        raise UserError(f"Cannot tell what to write from the name {out.name}. End it in .jpg, .png or .html.")
    camera = _find_camera(folder, camera_name)
    if when is None:
        when = camera.latest_day if camera.last_keyframe is None else local_time(camera.last_keyframe).date()
    with read_catalog(folder) as catalog:
        day = Day(catalog, camera, when)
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
