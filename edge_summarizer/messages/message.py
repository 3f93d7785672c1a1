"""What a daemon publishes: keyframes, subject messages and status messages."""

import secrets
from collections import Counter
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AwareDatetime, BaseModel, ConfigDict, Field

from edge_summarizer.messages.embedding import compact
from edge_summarizer.samples import Box, Kind, Pick, Reason, Subject


def _to_utc_milliseconds(time: datetime) -> datetime:
    if not 1900 < time.year < 9000:
        raise ValueError("the year is out of range")
    return time.astimezone(UTC).replace(microsecond=time.microsecond // 1000 * 1000)


Time = Annotated[AwareDatetime, AfterValidator(_to_utc_milliseconds)]
CameraName = Annotated[str, Field(min_length=1, max_length=255)]
# It becomes part of a path, so nothing but hex digits gets in.
SeriesId = Annotated[str, Field(pattern=r"^[0-9a-f]{16}$")]
Count = Annotated[int, Field(ge=0, lt=2**53)]
State = Literal["quiet", "active", "frozen", "down"]
IfKnown = Field(exclude_if=lambda value: value in (None, ""))
NO_SERIES = "0" * 16
RUN_DIGITS = 8


def new_series_id() -> str:
    return secrets.token_hex(8)


class Model(BaseModel):
    """Immutable, checked, and written as JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)

    def to_json(self) -> bytes:
        return self.model_dump_json().encode()


class OpenModel(Model):
    """Keeps the fields that a newer release adds. Where that may add a value, a subclass takes any text."""

    model_config = ConfigDict(extra="allow")


class ListedCrossing(OpenModel):
    line: str
    direction: Literal["in", "out"] | str


class ListedSubject(OpenModel):
    """An entry of a header's `subjects`."""

    id: Count
    kind: Kind | str
    confidence: float
    box: Box
    zones: tuple[str, ...] = ()
    """All that it has entered so far."""
    inside: Annotated[tuple[str, ...] | None, IfKnown] = None
    """The zones in which it stands now, if that is known."""
    crossed: tuple[ListedCrossing, ...] = ()

    @classmethod
    def of(cls, subject: Subject) -> "ListedSubject":
        rounded = {"confidence": round(float(subject.confidence), 2), "box": _rounded(subject.box)}
        return cls(**asdict(subject) | rounded)


class Header(OpenModel):
    """All that is known about a picture. docs/protocol.md explains the fields."""

    version: Literal[1] = 1
    camera: CameraName
    series: SeriesId
    time: Time
    media_time: float
    score: float
    reason: Reason | str
    box: Box
    width: Annotated[int, Field(ge=1)]
    height: Annotated[int, Field(ge=1)]
    policy: int
    feature: Annotated[str, Field(repr=False)]
    feature_kind: Annotated[str, IfKnown] = ""
    subjects: tuple[ListedSubject, ...] = ()
    blind: bool = False
    change: Annotated[Literal["moved", "left", "taken"] | str | None, IfKnown] = None
    why: Annotated[str, IfKnown] = ""
    mark: str = ""
    sequence: Count = 0
    """0 until the recorder numbers it, and for ever if the budget withholds it."""

    @property
    def run(self) -> str:
        """Stands for the run of the daemon that numbered it."""
        return self.mark[:RUN_DIGITS]

    @property
    def frames_a_thing(self) -> bool:
        """Whether `box` is around something that was left or taken."""
        return self.change in ("left", "taken")

    @classmethod
    def of_pick(
        cls,
        pick: Pick[Any],
        camera: str,
        time: datetime,
        media_time: float,
        size: tuple[int, int],
        feature_kind: str = "",
    ) -> "Header":
        """Series, number and lasting subject ids are left to the recorder.

        `size` is the JPEG's width and height.
        """
        return cls(
            camera=camera,
            series=NO_SERIES,
            time=time,
            media_time=round(float(media_time), 3),
            score=round(float(pick.score), 4),
            reason=pick.reason,
            box=_rounded(pick.subjects[0].box if pick.subjects and not pick.change else pick.box),
            width=size[0],
            height=size[1],
            policy=pick.policy,
            feature=compact(pick.feature),
            feature_kind=feature_kind,
            subjects=tuple(map(ListedSubject.of, pick.subjects)),
            blind=pick.is_dark,
            change=pick.change,
            why=pick.why,
        )

    @classmethod
    def of_subject(
        cls, message: "SubjectMessage", time: datetime, media_time: float, size: tuple[int, int]
    ) -> "Header":
        """For an early picture, which no policy has chosen or scored."""
        return cls(
            camera=message.camera,
            series=message.series,
            time=time,
            media_time=round(float(media_time), 3),
            score=0,
            reason="activity",
            box=message.box,
            width=size[0],
            height=size[1],
            policy=0,
            feature="",
            subjects=(ListedSubject(**message.model_dump(include=set(ListedSubject.model_fields))),),
        )


def caption(header: Header) -> str:
    """What it shows, such as "person (2), vehicle", or else its reason. It is safe to print."""
    if header.frames_a_thing:
        return f"something {header.change}"
    kinds = Counter(subject.kind for subject in header.subjects)
    text = ", ".join(f"{kind} ({count})" if count > 1 else kind for kind, count in kinds.items())
    return "".join(filter(str.isprintable, text or ("covered or dark" if header.blind else header.reason)))


def _rounded(box: Box) -> Box:
    return Box(*(round(float(edge), 4) for edge in box))


@dataclass(frozen=True)
class Keyframe:
    """A picture with its header, from the pipeline to a subscriber."""

    header: Header
    jpeg: bytes = field(repr=False)


class Visit(OpenModel):
    """A subject's stay. It has no `left` while it lasts."""

    id: Count
    kind: Kind | str
    zones: tuple[str, ...] = ()
    inside: Annotated[tuple[str, ...] | None, IfKnown] = None
    crossed: tuple[ListedCrossing, ...] = ()
    arrived: Time
    left: Time | None = None


class SubjectMessage(ListedSubject):
    """A subject has arrived or left, or has `changed`: its kind, its zones or its crossings are new."""

    version: Literal[1] = 1
    camera: CameraName
    series: SeriesId
    event: Literal["arrived", "changed", "left"] | str
    time: Time
    arrived: Time
    stayed_seconds: float

    @classmethod
    def of_passage(
        cls, event: str, subject: Subject, camera: str, time: datetime, stayed_seconds: float
    ) -> "SubjectMessage":
        """The series and the lasting id are left to the recorder."""
        return cls(
            **dict(ListedSubject.of(subject)),
            camera=camera,
            series=NO_SERIES,
            event=event,
            time=time,
            arrived=time - timedelta(seconds=stayed_seconds),
            stayed_seconds=round(float(stayed_seconds), 1),
        )

    @property
    def visit(self) -> Visit:
        left = max(self.time, self.arrived) if self.event == "left" else None
        path = {"zones": self.zones, "inside": None if left else self.inside, "crossed": self.crossed}
        return Visit(id=self.id, kind=self.kind, arrived=self.arrived, left=left, **path)


class Span(OpenModel):
    """A stretch of time that a camera spent in one state. Time that no span covers is unknown."""

    number: Count
    state: State | str
    start: Time
    end: Time
    blind: bool = False
    withheld: Count = 0
    """How many pictures the budget withheld in it."""


class LineCount(OpenModel):
    """How often subjects of one kind have crossed a line in one direction, since the daemon started."""

    line: str
    direction: Literal["in", "out"] | str
    kind: Kind | str
    count: Count


class Status(OpenModel):
    """How a camera is doing, sent every few seconds."""

    version: Literal[1] = 1
    camera: CameraName
    series: SeriesId
    sequence: Count
    time: Time
    camera_up: bool
    frozen: bool
    blind: bool = False
    withheld: Count
    span: Span | None
    zones: tuple[str, ...] = ()
    lines: tuple[str, ...] = ()
    crossings: tuple[LineCount, ...] = ()
    newest_gone: bool = False
    """Whether keyframe `sequence` was stored, and has since been forgotten or pruned."""
    present: tuple[Visit, ...] = ()
    """Who is in view. It corrects a subscriber that has missed a subject message."""


@dataclass(frozen=True)
class Gap:
    """Keyframes `first` to `last`, both included, that will never arrive."""

    camera: str
    series: str
    first: int
    last: int


def topic(kind: Literal["keyframe", "withheld", "subject", "status"], camera: str) -> bytes:
    # Subscriptions match by prefix: without the last slash, cam1 would also get cam10.
    return f"{kind}/{camera}/".encode()
