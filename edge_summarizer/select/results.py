"""What a call to the summarizer brings."""

from dataclasses import dataclass, field
from typing import Generic, Literal, NamedTuple

from edge_summarizer.arrays import Floats
from edge_summarizer.samples import Pick, S, Subject


class Rating(NamedTuple):
    """How likely the policy is to pick the sample of that time."""

    time: float
    probability: float


class Passage(NamedTuple):
    """A subject's arrival or leaving. `changed` says that it has another kind, zone or crossing."""

    event: Literal["arrived", "changed", "left"]
    time: float
    subject: Subject
    stayed_seconds: float


class Trail(NamedTuple):
    """What a camera's history keeps of one visit."""

    time: float
    rows: Floats
    """(steps, COLUMNS), at SAMPLES_PER_SECOND."""
    subject: int


class Note(NamedTuple):
    """One sentence on what became of a track or a subject."""

    time: float
    text: str


@dataclass
class Results(Generic[S]):
    picks: list[Pick[S]] = field(default_factory=list)
    passages: list[Passage] = field(default_factory=list)
    trails: list[Trail] = field(default_factory=list)
    ratings: list[Rating] = field(default_factory=list)
    notes: list[Note] = field(default_factory=list)
    activity: float = 0.0
    """The share of the picture that moving subjects cover."""
    is_busy: bool = False
    """Whether a protected subject is moving."""
    is_blind: bool = False
    embedded: int = 0
    detected: int = 0
    postponed: int = 0
    """Calls of the detector that were due, but not made because the host was behind."""
