"""What goes into the summarizer and what comes out of it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Generic, Literal, NamedTuple, Protocol, TypeVar

from edge_summarizer.arrays import Floats, Pixels

# A car can cross a close view in half a second.
SAMPLES_PER_SECOND = 5

# The network sees two square crops at a time: a subject, and the same spot when it was empty.
CROP_SIDE = 128
CROPS_PER_CALL = 2

Encode = Callable[[Pixels], Floats]
"""RGB crops (count, side, side, 3) to features (count, width)."""

Reason = Literal["activity", "scene"]
Kind = Literal["person", "vehicle", "animal", "other"]


class Box(NamedTuple):
    """Edges as fractions of the picture, measured from its top left corner."""

    left: float
    top: float
    right: float
    bottom: float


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


class Score(NamedTuple):
    time: float
    probability: float
