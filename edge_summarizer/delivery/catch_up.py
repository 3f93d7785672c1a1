"""Answers catch-up requests from the store. It keeps nothing about any subscriber."""

import sqlite3
from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from edge_summarizer.delivery.sockets import Payload, picture_payload
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Span, Status
from edge_summarizer.messages.protocol import SPANS_PER_REPLY, Refusal, Reply, Request, Series
from edge_summarizer.store.index import read_index

MAX_EARLIER_SERIES = 20


def answer(
    body: bytes, folder: Path, status: Status, on_ahead: Callable[[], object] = lambda: None
) -> list[Payload]:
    """The frames of the reply. `status` is taken first, so all that it counts is stored or never will be.

    `on_ahead` is called if the subscriber has numbers that this folder has not given out yet.
    """
    try:
        request = Request.model_validate_json(body, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        return [Refusal(error=f"bad request: {'.'.join(map(str, first['loc']))} {first['msg']}").to_json()]
    if request.series == status.series and request.after > status.sequence:
        on_ahead()
    try:
        with read_index(folder) as index:
            return _answer_from(index, folder, request, status)
    except (UserError, OSError):
        return [Refusal(error="the store cannot be read now").to_json()]


def _answer_from(index: sqlite3.Connection, folder: Path, request: Request, status: Status) -> list[Payload]:
    offered = _offered(index, status)
    reply = Reply(status=status, offered=offered, request=request)
    series = next((each for each in offered if each.id == request.series), None)
    if series is None:
        return [reply.to_json()]
    following, frames = _next_keyframe(index, folder, series, request.after)
    gap = (request.after + 1, following - 1) if following > request.after + 1 else None
    # The timeline comes last, so a subscriber never shows a stretch whose pictures are still on their way.
    spans = [] if frames else _spans_from(index, series.id, request.span, status)
    more = bool(frames) or len(spans) >= SPANS_PER_REPLY
    return [reply.model_copy(update={"gap": gap, "spans": spans, "more": more}).to_json(), *frames]


def _offered(index: sqlite3.Connection, status: Status) -> list[Series]:
    """Earlier series that still have keyframes, as after renaming the camera, and then the current one."""
    earlier = index.execute(
        "SELECT id, camera, newest FROM series WHERE origin = 'run' AND id != ?"
        " AND EXISTS (SELECT 1 FROM keyframes WHERE series = series.id) ORDER BY rowid DESC LIMIT ?",
        (status.series, MAX_EARLIER_SERIES),
    ).fetchall()
    current = Series(id=status.series, camera=status.camera, newest=status.sequence)
    return [*(Series(**row) for row in reversed(earlier)), current]


def _next_keyframe(
    index: sqlite3.Connection, folder: Path, series: Series, after: int
) -> tuple[int, list[Payload]]:
    """Its number and frames. If there is none, the number that the next one will get, and no frames."""
    for row in index.execute(
        "SELECT sequence, header, path FROM keyframes WHERE series = ? AND sequence > ? AND sequence <= ?"
        " ORDER BY sequence",
        (series.id, after, series.newest),
    ):
        try:
            return row["sequence"], [row["header"].encode(), picture_payload(folder / row["path"])]
        except FileNotFoundError:
            continue
    return series.newest + 1, []


def _spans_from(index: sqlite3.Connection, series: str, number: int, status: Status) -> list[Span]:
    # The current span is taken from memory, where it is up to a minute longer than on disk.
    current = status.span if series == status.series else None
    rows = index.execute(
        "SELECT number, state, start, end FROM spans WHERE series = ? AND number >= ? AND number < ?"
        " ORDER BY number LIMIT ?",
        (series, number, current.number if current else 2**53, SPANS_PER_REPLY),
    )
    spans = [Span(**row) for row in rows]
    return [*spans, current] if current and len(spans) < SPANS_PER_REPLY else spans
