"""The catch-up socket's request and reply. docs/protocol.md describes them for other languages."""

from typing import Annotated, Literal

from pydantic import Field

from edge_summarizer.messages.message import CameraName, Count, IfKnown, Model, SeriesId, Span, Status, Visit

MAX_REQUEST_BYTES = 2048
MAX_PICTURE_BYTES = 64_000_000
SPANS_PER_REPLY = 200
MARKS_PER_REQUEST = 30


class Request(Model):
    """Asks for the keyframe that follows `after`. Without a series, it asks only what there is."""

    version: Literal[1] = 1
    series: SeriesId | None = None
    after: Count = 0
    span: Count = 0
    subject: Annotated[Count | None, IfKnown] = None
    """Asks for this subject's early picture instead."""


class ProvenRequest(Request):
    """Also shows the number and the mark of the last keyframe that came from each run of the daemon."""

    marks: tuple[tuple[Count, str], ...] = ()

    def plain(self) -> Request:
        """As a reply repeats it."""
        return Request(series=self.series, after=self.after, span=self.span, subject=self.subject)


class Series(Model):
    id: SeriesId
    camera: CameraName
    newest: Count


class Reply(Model):
    """The next keyframe's header and JPEG follow as two more frames. If there is none, `spans` is filled."""

    version: Literal[1] = 1
    status: Status
    offered: list[Series] = Field(min_length=1)
    request: Request
    gap: tuple[Count, Count] | None = None
    spans: list[Span] = Field(default_factory=list)
    visits: list[Visit] = Field(default_factory=list)
    more: bool = False


class Refusal(Model):
    version: Literal[1] = 1
    error: str
