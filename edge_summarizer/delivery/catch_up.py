"""Answers catch-up requests from the store. It keeps nothing about any subscriber.

A damaged record becomes a gap and never a refusal, which would hold up all that follows it.
"""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import ValidationError

from edge_summarizer.delivery.payloads import LARGE_PICTURE_BYTES, Payload, picture_payload
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Keyframe, Span, Status
from edge_summarizer.messages.protocol import SPANS_PER_REPLY, ProvenRequest, Refusal, Reply, Request, Series
from edge_summarizer.store.catalog import Catalog, read_catalog
from edge_summarizer.store.records import PictureRecord, copied_pictures, read_copy, series_folder

MAX_EARLIER_SERIES = 20


def answer(
    body: bytes,
    folder: Path,
    status_for: Callable[[ProvenRequest], Status],
    repair: Callable[[], bool] = lambda: False,
    early_picture: Callable[[str, int], Keyframe | None] = lambda *_: None,
) -> list[Payload]:
    """The frames of the reply. The status is taken first, so all that it counts is stored or never will be.

    `repair` is called if the index seems damaged, and says whether it was rebuilt.
    """
    try:
        proven = ProvenRequest.model_validate_json(body, strict=True)
    except ValidationError as error:
        first = error.errors()[0]
        return [Refusal(error=f"bad request: {'.'.join(map(str, first['loc']))} {first['msg']}").to_json()]
    request, status = proven.plain(), status_for(proven)
    if request.subject is not None:
        current = Series(id=status.series, camera=status.camera, newest=status.sequence)
        reply = Reply(status=status, offered=[current], request=request).to_json()
        picture = early_picture(request.series or status.series, request.subject)
        return [reply, picture.header.to_json(), picture.jpeg] if picture else [reply]
    try:
        frames, is_sound = _answer_as_it_is(folder, request, status)
        return frames if is_sound or not repair() else _answer_as_it_is(folder, request, status)[0]
    except OSError:
        return [Refusal(error="the store cannot be read now").to_json()]


def _answer_as_it_is(folder: Path, request: Request, status: Status) -> tuple[list[Payload], bool]:
    """Also says whether the index seemed sound."""
    earlier: list[Series] = []
    with suppress(UserError), read_catalog(folder) as catalog:
        # There are earlier ones after the camera was renamed or its folder restored.
        earlier = catalog.earlier_series(status.series, MAX_EARLIER_SERIES)
        return _answer_from(folder, catalog, earlier, request, status), not catalog.has_met_damage
    return _answer_from(folder, None, earlier, request, status), False


def _answer_from(
    folder: Path, catalog: Catalog | None, earlier: list[Series], request: Request, status: Status
) -> list[Payload]:
    offered = [*earlier, Series(id=status.series, camera=status.camera, newest=status.sequence)]
    reply = Reply(status=status, offered=offered, request=request)
    series = next((each for each in offered if each.id == request.series), None)
    if series is None:
        return [reply.to_json()]
    following, frames = _next_keyframe(folder, catalog, series, request.after)
    gap = (request.after + 1, following - 1) if following > request.after + 1 else None
    # The timeline comes last, so a subscriber never shows a stretch whose pictures are still on their way.
    spans = [] if frames else _spans_from(catalog, series.id, request.span, status)
    more = bool(frames) or len(spans) >= SPANS_PER_REPLY
    visits = catalog.visits_in_spans(series.id, request.span, spans[-1].number) if catalog and spans else []
    found = {"gap": gap, "spans": spans, "visits": visits, "more": more}
    return [reply.model_copy(update=found).to_json(), *frames]


def _next_keyframe(
    folder: Path, catalog: Catalog | None, series: Series, after: int
) -> tuple[int, list[Payload]]:
    """Its number and frames. If there is none, the number that the next one will get, and no frames."""
    wanted = range(after + 1, series.newest + 1)
    indexed = _first_intact(folder, catalog.keyframes_after(series, after) if catalog else [], series, wanted)
    # Only the files can tell that the numbers which the index skips are really gone.
    skipped = range(wanted.start, indexed[0] if indexed else wanted.stop)
    copied = _first_intact(folder, _copies(folder, series, skipped), series, skipped)
    if copied and catalog:
        catalog.has_met_damage = True
    return copied or indexed or (wanted.stop, [])


def _first_intact(
    folder: Path, records: Iterable[PictureRecord], series: Series, wanted: range
) -> tuple[int, list[Payload]] | None:
    for record in records:
        header = record.parsed_header()
        if header.series == series.id and header.sequence in wanted:
            picture: Payload | None = record.read_picture(folder)
            if picture is not None:
                if len(picture) >= LARGE_PICTURE_BYTES:
                    picture = picture_payload(folder / record.path)
                return header.sequence, [record.header.encode(), picture]
    return None


def _copies(folder: Path, series: Series, numbers: range) -> Iterator[PictureRecord]:
    place = series_folder(series.camera, series.id)

    def candidates() -> Iterator[int]:
        # The first is tried by name, which spares a listing for each keyframe while there is no index.
        yield from numbers[:1]
        if len(numbers) > 1:
            stems = (Path(path).stem for path in copied_pictures(folder, place.name))
            yield from sorted(int(each) for each in stems if each.isdecimal() and int(each) in numbers[1:])

    for number in candidates():
        if copy := read_copy(folder, (place / f"{number:06d}.jpg").as_posix()):
            yield copy.record


def _spans_from(catalog: Catalog | None, series: str, number: int, status: Status) -> list[Span]:
    # The current span is taken from memory, where it is up to a minute longer than on disk.
    current = status.span if series == status.series else None
    numbers = range(number, current.number if current else 2**53)
    spans = catalog.spans(series, numbers, SPANS_PER_REPLY) if catalog else []
    return [*spans, current] if current and len(spans) < SPANS_PER_REPLY else spans
