"""A day or a week in a few pictures, and the file that shows them."""

import logging
from collections.abc import Sequence
from datetime import date
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.errors import UserError
from edge_summarizer.files import write_whole
from edge_summarizer.messages.embedding import expand
from edge_summarizer.messages.message import Header, caption
from edge_summarizer.review.cameras import CameraRecord, latest, local_time
from edge_summarizer.review.matches import MatchedPicture, Matches, Rows
from edge_summarizer.review.overview import Overview
from edge_summarizer.review.render import render
from edge_summarizer.review.search import Search
from edge_summarizer.review.sheet import draw_sheet
from edge_summarizer.review.stays import Stays

log = logging.getLogger(__name__)

DEFAULT_COUNT = 12
# Choosing compares every pair. A busier day is thinned evenly first, but keeps its best.
MAX_CANDIDATES = 800
BEST_OF_EACH_KIND = 50
# Diversity moves by 2 / size for each unit of cosine, so a score counts twice as much as that.
WORTH_WEIGHT = 4
NEW_KIND_SCORE = 0.6
FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG", ".html": "HTML", ".htm": "HTML"}
MAX_PER_PICTURE = 360
EMBEDDED_SIDE = 960


def digest_of(matches: Matches, count: int) -> list[MatchedPicture]:
    """In the order of time, or of score if that was chosen. No subject is repeated while there are enough."""
    rows = candidates(matches, count, at_least=count)
    if len(rows) > count:
        rows, headers = matches.headers(rows)
        rows = rows[sorted(choose(embeddings_of(headers), *worth_of(headers), count))]
    return matches.load(_by_score(rows) if matches.search.is_by_score else rows)


def candidates(matches: Matches, count: int, at_least: int = 0) -> Rows:
    """Those from which to choose `count`, by time: each subject's best picture, or all if that is too few."""
    rows = _each_frame_once(_best_of_each_subject(matches.rows), matches)
    rows = rows if len(rows) >= at_least else _each_frame_once(matches.rows, matches)
    return _thinned(rows[np.lexsort((rows["id"], rows["time"]))], max(MAX_CANDIDATES, count))


def _by_score(rows: Rows) -> Rows:
    return rows.take(np.argsort(-rows["score"], kind="stable"))


def _best_of_each_subject(rows: Rows) -> Rows:
    ranked = _by_score(rows)
    return ranked.take(np.unique(ranked["visit"], return_index=True)[1])


def _each_frame_once(rows: Rows, matches: Matches) -> Rows:
    """One frame may be stored twice: for two subjects, or because a file was summarized again."""
    ranked, names = _by_score(rows), [each.camera.name for each in matches.found]
    cameras = np.array([names.index(name) for name in names])[ranked["camera"]]
    frames = np.rint(ranked["time"] * 1000).astype(np.int64) * len(names) + cameras
    return ranked.take(np.unique(frames, return_index=True)[1])


def _thinned(rows: Rows, size: int) -> Rows:
    if len(rows) <= size:
        return rows
    ranking = np.argsort(-rows["score"], kind="stable")
    kinds = np.where(rows["score"] < 0, -1, rows["kind"])[ranking]
    best = [ranking[kinds == kind][:BEST_OF_EACH_KIND] for kind in np.unique(kinds)]
    places: NDArray[np.intp] = np.concatenate([np.arange(size) * len(rows) // size, *best])
    return rows.take(np.unique(places))


def embeddings_of(headers: list[Header]) -> Floats:
    """Features of different kinds cannot be compared, so each kind gets columns of its own."""
    kinds = [header.feature_kind for header in headers]
    embeddings = expand([header.feature for header in headers])
    is_of_kind = [np.array([[each == kind] for each in kinds]) for kind in dict.fromkeys(kinds)]
    return np.hstack([embeddings * each for each in is_of_kind] or [embeddings])


def worth_of(headers: list[Header]) -> tuple[Floats, Flags]:
    """Each picture's score, and which of all their kinds it shows. A view counts as a kind of its own."""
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


def last_keyframe_day(cameras: Sequence[CameraRecord]) -> date:
    days = [local_time(each.last_keyframe).date() for each in cameras if each.last_keyframe is not None]
    return latest(days or [each.latest_day for each in cameras])


def name_of(cameras: Sequence[CameraRecord]) -> str:
    return cameras[0].name if len(cameras) == 1 else f"{len(cameras)} cameras"


def warn_of_unseen_zones(matches: Matches) -> None:
    search = matches.search
    if unseen := set(search.zones).difference(matches.zones):
        seen = ", ".join(map(repr, matches.zones)) or "none"
        log.warning("No picture of that %s has the zone %r. They have: %s.", search.noun, min(unseen), seen)


def write_digest(cameras: Sequence[CameraRecord], search: Search, count: int, out: Path) -> str:
    """Returns its title."""
    file_format = FORMATS.get(out.suffix.lower())
    if file_format is None:
        raise UserError(
            f"Cannot tell what to write from the name {out.name}. End it in .jpg, .png, .html or .mp4."
        )
    matches = Matches(cameras, search)
    if file_format != "HTML" and min(count, len(matches.rows)) > MAX_PER_PICTURE:
        raise UserError(f"One picture holds at most {MAX_PER_PICTURE} keyframes. Write an .html file.")
    warn_of_unseen_zones(matches)
    overview, digest, name = Overview(matches), digest_of(matches, count), name_of(cameras)
    headline = f"{len(digest)} of {overview.verdict[0]}" if digest else overview.verdict[0]
    title = " · ".join(filter(None, [name, search.dates, search.filters, headline]))
    note = overview.watched_in_words
    if file_format == "HTML":
        content = _as_html(name, matches, overview, digest)
    else:
        pictures = [each.picture for each in digest]
        content = draw_sheet(
            pictures, title, file_format, search.is_week, has_cameras=len(cameras) > 1, note=note
        )
    try:
        write_whole(out, content)
    except OSError as error:
        raise UserError(f"Cannot save {out}: {error.strerror}. Name another file with --out.") from None
    return " · ".join(filter(None, [title, note]))


def _as_html(name: str, matches: Matches, overview: Overview, digest: list[MatchedPicture]) -> bytes:
    values = {"name": name, "matches": matches, "search": matches.search, "overview": overview, "links": None}
    return render("digest.html", digest=digest, stays=Stays(digest), side=EMBEDDED_SIDE, **values).encode()
