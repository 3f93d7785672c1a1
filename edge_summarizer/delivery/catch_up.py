"""Answers catch-up requests from the store. It keeps nothing about any subscriber."""

from collections.abc import Callable
from pathlib import Path

from pydantic import ValidationError

from edge_summarizer.delivery.sockets import Payload, picture_payload
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Span, Status
from edge_summarizer.messages.protocol import SPANS_PER_REPLY, Refusal, Reply, Request, Series
from edge_summarizer.store.catalog import Catalog, read_catalog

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
        with read_catalog(folder) as catalog:
            return _answer_from(catalog, request, status)
    except (UserError, OSError):
        return [Refusal(error="the store cannot be read now").to_json()]


def _answer_from(catalog: Catalog, request: Request, status: Status) -> list[Payload]:
    current = Series(id=status.series, camera=status.camera, newest=status.sequence)
    # There are earlier ones after the camera was renamed or its folder restored.
    offered = [*catalog.earlier_series(status.series, MAX_EARLIER_SERIES), current]
    reply = Reply(status=status, offered=offered, request=request)
    series = next((each for each in offered if each.id == request.series), None)
    if series is None:
        return [reply.to_json()]
    following, frames = _next_keyframe(catalog, series, request.after)
    gap = (request.after + 1, following - 1) if following > request.after + 1 else None
    # The timeline comes last, so a subscriber never shows a stretch whose pictures are still on their way.
    spans = [] if frames else _spans_from(catalog, series.id, request.span, status)
    more = bool(frames) or len(spans) >= SPANS_PER_REPLY
    visits = catalog.visits_in_spans(series.id, request.span, spans[-1].number) if spans else []
    found = {"gap": gap, "spans": spans, "visits": visits, "more": more}
    return [reply.model_copy(update=found).to_json(), *frames]


def _next_keyframe(catalog: Catalog, series: Series, after: int) -> tuple[int, list[Payload]]:
    """Its number and frames. If there is none, the number that the next one will get, and no frames."""
    for sequence, header, path in catalog.keyframes_after(series, after):
        try:
            return sequence, [header, picture_payload(path)]
        except FileNotFoundError:
            continue
    return series.newest + 1, []


def _spans_from(catalog: Catalog, series: str, number: int, status: Status) -> list[Span]:
    # The current span is taken from memory, where it is up to a minute longer than on disk.
    current = status.span if series == status.series else None
    spans = catalog.spans(series, range(number, current.number if current else 2**53), SPANS_PER_REPLY)
    return [*spans, current] if current and len(spans) < SPANS_PER_REPLY else spans
