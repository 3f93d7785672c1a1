"""A subject in one sample, as the row of numbers that the policy, the reward and the history all read."""

from dataclasses import dataclass
from typing import Generic

from edge_summarizer.arrays import Floats
from edge_summarizer.motion.motion import ViewChange
from edge_summarizer.samples import S, Subject

LOOK_WIDTH = 24

# The columns of a row. A row of zeros says that the subject was not seen.
QUALITY = 0
"""How large, whole and clear it is. Comparable only between sightings of one subject."""
PLACE = slice(1, 3)
"""The centre, as fractions of the picture."""
SIZE = slice(3, 5)
"""The logs of width and height, as fractions of the picture."""
VELOCITY = slice(5, 7)
"""In fractions of the picture a second."""
AGE = 7
"""Seconds since it arrived."""
PROTECTED = 8
"""1 if it has a name or has crossed some way. Learning never costs such a subject its picture."""
FACING = 9
"""From -1 for a back to 1 for a front, going by where it last walked."""
KINDS = slice(10, 14)
"""The probabilities of person, vehicle, animal and other."""
LOOK = slice(14, 14 + LOOK_WIDTH)
"""The start of the compact embedding that a header carries, at unit length."""
CLARITY = LOOK.stop
"""From 0 to 1: how surely it was detected, and how little of it is behind someone else."""
ORIGIN = slice(CLARITY + 1, CLARITY + 3)
"""Its place when it arrived."""
TRAVELLED = ORIGIN.stop
"""The length of its path so far, in fractions of the picture."""
COLUMNS = TRAVELLED + 1


@dataclass(frozen=True)
class Sighting:
    subject: Subject
    episode: int
    """Rises when the subject is news again: it enters a zone, or sets off after a rest."""
    row: Floats
    embedding: Floats


@dataclass(frozen=True)
class Moment(Generic[S]):
    """What one sample showed."""

    time: float
    sample: S | None = None
    """Kept only where it could become a keyframe, since frames are large."""
    sightings: tuple[Sighting, ...] = ()


@dataclass(frozen=True)
class NewView(Generic[S]):
    """A picture of the whole view, for news about the view itself."""

    sample: S
    embedding: Floats
    change: ViewChange
    is_dark: bool
