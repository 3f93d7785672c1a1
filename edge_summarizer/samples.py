"""What goes into the summarizer and what comes out of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

from edge_summarizer.arrays import Floats, Pixels

# A car can cross a close view in half a second.
SAMPLES_PER_SECOND = 5

CROP_SIDE = 128
CROPS_PER_CALL = 1

Encode = Callable[[Pixels], Floats]
"""RGB crops (count, side, side, 3) to features (count, width)."""


class Detector(Protocol):
    """Finds people, vehicles and animals in a picture."""

    def input_size(self, width: float, height: float) -> tuple[int, int]:
        """The size that it takes in place of this one."""

    def __call__(self, picture: Pixels) -> tuple[Floats, Floats]:
        """RGB to boxes (count, 4), as in `Box`, and the probabilities of NAMED_KINDS (count, 3)."""


Reason = Literal["activity", "scene"]
Change = Literal["moved", "left", "taken"]
Polygon = Sequence[tuple[float, float]]
Kind = Literal["person", "vehicle", "animal", "other"]
KINDS: tuple[Kind, ...] = ("person", "vehicle", "animal", "other")
NAMED_KINDS = KINDS[:-1]
# What the owner can say of a subject.
Verdict = Literal["wrong", "matters"] | Kind


class Box(NamedTuple):
    """Edges as fractions of the picture, measured from its top left corner."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def area(self) -> float:
        return self.width * self.height

    def grown(self, share: float) -> "Box":
        """By this share of its width and height on each side."""
        x, y = share * self.width, share * self.height
        return Box(self.left - x, self.top - y, self.right + x, self.bottom + y)

    def shared_area(self, other: "Box") -> float:
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(width, 0) * max(height, 0)

    def share_in(self, other: "Box") -> float:
        shared = self.shared_area(other)
        return shared / self.area if shared else 0.0

    def iou(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self.shared_area(other)
        return shared / (self.area + other.area - shared) if shared else 0.0


WHOLE = Box(0, 0, 1, 1)


# The scores of a moving region that the detector did not name: it may start a track, or only continue one.
TRAVELLER_SCORE, REGION_SCORE = 0.4, 0.1


class Detection(NamedTuple):
    box: Box
    kind: Kind
    score: float


@dataclass(frozen=True)
class Crossing:
    line: str
    direction: Literal["in", "out"]


@dataclass(frozen=True)
class Subject:
    """One of the things that a picture was picked for."""

    id: int
    kind: Kind
    confidence: float
    box: Box
    zones: tuple[str, ...] = ()
    """All that it has entered so far."""
    inside: tuple[str, ...] = ()
    crossed: tuple[Crossing, ...] = ()


class Sample(Protocol):
    """One upright frame with square pixels. It is converted only on request."""

    @property
    def time(self) -> float:
        """Seconds on a clock that always rises, also across reconnects."""

    @property
    def width(self) -> int: ...

    @property
    def height(self) -> int: ...

    def rgb(self, width: int, height: int) -> Pixels:
        """The whole frame, averaged down to this size."""

    def region(self, box: Box, width: int, height: int) -> Pixels:
        """That part of the frame, scaled to this size."""

    def crop(self, box: Box, side: int) -> Pixels:
        """That part of the full-size frame, scaled to a square."""


S = TypeVar("S", bound=Sample)


@dataclass(frozen=True)
class Pick(Generic[S]):
    """A sample that was chosen as a keyframe."""

    sample: S
    score: float
    reason: Reason
    box: Box
    feature: Floats
    policy: int
    subjects: tuple[Subject, ...] = ()
    """The leading one first."""
    change: Change | None = None
    """Why a `scene` pick was made. With `left` and `taken`, `box` frames the thing."""
    is_dark: bool = False
    """A `scene` pick that shows a blind view: covered or dark."""
    why: str = ""
