"""What the watcher saw in one sample."""

from dataclasses import dataclass
from typing import Generic

from edge_summarizer.arrays import Floats
from edge_summarizer.samples import Box, S


@dataclass(frozen=True)
class Sighting:
    subject: int
    box: Box
    share: float
    """Of the picture's area."""
    motion: float
    merit: float
    """How large, whole and sharp the subject is. Comparable only between sightings of one subject."""
    credibility: float
    """From 0 to 1: how sure it is that this is a thing, and not light or leaves."""
    feature: Floats


@dataclass(frozen=True)
class Moment(Generic[S]):
    time: float
    sample: S | None = None
    """Kept only where it could become a keyframe, since frames are large."""
    sightings: tuple[Sighting, ...] = ()


@dataclass(frozen=True)
class NewView(Generic[S]):
    """The opening view, or a lasting change of view that began at `since`."""

    sample: S
    feature: Floats
    since: float
