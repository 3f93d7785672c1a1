"""What happens in a scene, as plain data. Times are seconds from the scene's start."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

Kind = Literal["person", "cyclist", "dog", "car", "van"]
Lane = Literal["far", "path", "road"]
NuisanceKind = Literal[
    "foliage", "water", "rain", "noise", "shake", "exposure", "clouds", "dusk", "dawn", "lights", "infrared"
]

USUAL_CROSSING_SECONDS: dict[Kind, float] = {"person": 11, "cyclist": 4.5, "dog": 7, "car": 3, "van": 3.5}


@dataclass(frozen=True)
class Visit:
    """One subject who crosses the picture, perhaps with a stop on the way."""

    kind: Kind
    start: float
    seconds: float | None = None  # to cross at full speed; the default is usual for the kind
    lane: Lane | None = None  # default: the path on foot, the road on wheels
    leftward: bool = False
    size: float = 1  # times the natural size in that lane
    contrast: float = 1  # 0.3 is faint
    stop_seconds: float = 0  # lingering, or parked
    stop_at: float = 0.5  # from the left edge, as a fraction of the width
    already_there: bool = False  # begins at the stop instead of arriving
    look: int | None = None  # visits with the same number show the same subject

    @property
    def crossing_seconds(self) -> float:
        return self.seconds or USUAL_CROSSING_SECONDS[self.kind]

    @property
    def is_vehicle(self) -> bool:
        return self.kind in ("car", "van")

    @property
    def ramp_seconds(self) -> float:
        """Time to brake before the stop, and to gather speed after it."""
        return 0.3 * self.crossing_seconds if self.stop_seconds else 0

    @property
    def stop_progress(self) -> float:
        return 1 - self.stop_at if self.leftward else self.stop_at

    @property
    def stop_start(self) -> float:
        if self.already_there:
            return self.start
        return self.start + self.stop_progress * self.crossing_seconds + self.ramp_seconds / 2

    @property
    def stop_end(self) -> float:
        return self.stop_start + self.stop_seconds

    @property
    def end(self) -> float:
        return self.stop_end + (1 - self.stop_progress) * self.crossing_seconds + self.ramp_seconds / 2


@dataclass(frozen=True)
class Nuisance:
    """A change in the picture that deserves no keyframe.

    Darkness falls during a `dusk` and stays until a `dawn`. All others last from `start` to `end`.
    """

    kind: NuisanceKind
    start: float
    end: float
    strength: float = 1


@dataclass(frozen=True)
class ViewChange:
    """A change that deserves one keyframe with reason `scene`. It lasts until `end`."""

    kind: Literal["moved", "covered"]
    start: float
    end: float = float("inf")


@dataclass(frozen=True)
class Script:
    seconds: float
    visits: Sequence[Visit] = ()
    nuisances: Sequence[Nuisance] = ()
    view_changes: Sequence[ViewChange] = ()
