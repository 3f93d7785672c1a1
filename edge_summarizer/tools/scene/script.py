"""What happens in a scene, as plain data. Times are seconds from the scene's start."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

from edge_summarizer import samples

Kind = Literal["person", "cyclist", "dog", "car", "van", "cat", "fox", "deer", "cart"]
Lane = Literal["far", "path", "road"]
RecurringKind = Literal["flag", "sign", "web"]
NuisanceKind = Literal[
    "foliage", "water", "rain", "noise", "shake", "exposure", "clouds", "dusk", "dawn", "lights", "infrared",
    "drops", "insects", "headlights", "snow", "beacon", "blackout", RecurringKind,
]  # fmt: skip

USUAL_CROSSING_SECONDS: dict[Kind, float] = {
    "person": 11, "cyclist": 4.5, "dog": 7, "car": 3, "van": 3.5, "cat": 10, "fox": 7, "deer": 9, "cart": 8,
}  # fmt: skip
PRODUCT_KINDS: dict[Kind, samples.Kind] = {
    "person": "person", "cyclist": "person", "car": "vehicle", "van": "vehicle", "cart": "other",
    "dog": "animal", "cat": "animal", "fox": "animal", "deer": "animal",
}  # fmt: skip


@dataclass(frozen=True)
class ScriptedVisit:
    """One subject who crosses the picture, perhaps with a stop on the way."""

    kind: Kind
    start: float
    seconds: float | None = None  # to cross at full speed; the default is usual for the kind
    lane: Lane | None = None  # default: the road for cyclists and vehicles, else the path
    leftward: bool = False
    size: float = 1  # times the natural size in that lane
    contrast: float = 1  # 0.3 is faint
    stop_seconds: float = 0  # lingering, or parked
    stop_at: float = 0.5  # from the left edge, as a fraction of the width
    already_there: bool = False  # begins at the stop instead of arriving
    look: int | None = None  # visits with the same number show the same subject
    runs: bool = False  # a person's gait; `seconds` sets the speed
    turns_round: bool = False  # a person who shows their back until `turn_time`, and then their face
    crouches: bool = False  # a person who is down during `crouch_span`

    @property
    def product_kind(self) -> samples.Kind:
        """What a keyframe should call this subject."""
        return PRODUCT_KINDS[self.kind]

    @property
    def crossing_seconds(self) -> float:
        return self.seconds or USUAL_CROSSING_SECONDS[self.kind]

    @property
    def is_vehicle(self) -> bool:
        return self.product_kind == "vehicle"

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
    def turn_time(self) -> float:
        return self.stop_start + self.stop_seconds / 2

    @property
    def crouch_span(self) -> tuple[float, float]:
        return self.stop_start + 0.55 * self.stop_seconds, self.stop_start + 0.85 * self.stop_seconds

    @property
    def end(self) -> float:
        return self.stop_end + (1 - self.stop_progress) * self.crossing_seconds + self.ramp_seconds / 2


@dataclass(frozen=True)
class Nuisance:
    """A change in the picture that deserves no keyframe.

    Darkness falls during a `dusk` and stays until a `dawn`. All others last from `start` to `end`.
    A recurring kind moves in gusts during that time. A `flag` or `sign` stands still for the rest of the
    scene, at the place of its first spell. Nothing can be seen in a `blackout`.
    """

    kind: NuisanceKind
    start: float
    end: float
    strength: float = 1
    at: float = 0.5  # where a recurring kind or a `beacon` is, as a fraction of the width


@dataclass(frozen=True)
class ScriptedViewChange:
    """A change that deserves one keyframe with reason `scene`. It lasts until `end`."""

    kind: Literal["moved", "covered"]
    start: float
    end: float = float("inf")


@dataclass(frozen=True)
class Script:
    seconds: float
    visits: Sequence[ScriptedVisit] = ()
    nuisances: Sequence[Nuisance] = ()
    view_changes: Sequence[ScriptedViewChange] = ()

    def spells(self, kind: NuisanceKind) -> list[Nuisance]:
        return [nuisance for nuisance in self.nuisances if nuisance.kind == kind]
