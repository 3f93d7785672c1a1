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
"""RGB crops (count, side, side, 3) to ImageNet logits (count, 1000)."""

Reason = Literal["activity", "scene"]
Polygon = Sequence[tuple[float, float]]
Kind = Literal["person", "vehicle", "animal", "other"]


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

    def shared_area(self, other: "Box") -> float:
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(width, 0) * max(height, 0)

    def overlap(self, other: "Box") -> float:
        """Intersection over union."""
        shared = self.shared_area(other)
        return shared / (self.area + other.area - shared) if shared else 0.0


WHOLE = Box(0, 0, 1, 1)


@dataclass(frozen=True)
class Subject:
    """One of the things that a picture was picked for."""

    id: int
    kind: Kind
    confidence: float
    box: Box
    zones: tuple[str, ...] = ()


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
    is_dark: bool = False
    """A `scene` pick that shows a blind view: covered or dark."""
