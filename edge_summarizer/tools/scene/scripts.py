"""Ready-made scripts."""

from dataclasses import replace

import numpy as np

from edge_summarizer.tools.scene.script import (
    USUAL_CROSSING_SECONDS,
    Kind,
    Nuisance,
    NuisanceKind,
    RecurringKind,
    Script,
    ScriptedVisit,
)

KIND_SHARES: dict[Kind, float] = {"person": 0.42, "cyclist": 0.13, "dog": 0.1, "car": 0.25, "van": 0.1}
HARD_KIND_SHARES: dict[Kind, float] = {
    "person": 0.3, "cyclist": 0.07, "car": 0.14, "van": 0.07, "cart": 0.1,
    "dog": 0.08, "cat": 0.08, "fox": 0.08, "deer": 0.08,
}  # fmt: skip
SPELL_KINDS: list[NuisanceKind] = [
    "foliage",
    "water",
    "rain",
    "noise",
    "shake",
    "exposure",
    "clouds",
    "lights",
]
HARD_SPELL_KINDS: list[NuisanceKind] = [
    "drops",
    "insects",
    "headlights",
    "snow",
    "beacon",
    "flag",
    "sign",
    "web",
]
ANIMALS: list[Kind] = ["dog", "cat", "fox", "deer"]
INTRUDER_LOOK = 2**31  # no other visit has this `look`


def demo_minute() -> Script:
    visits = [
        ScriptedVisit("person", 5, seconds=9),
        ScriptedVisit("car", 18, leftward=True),
        ScriptedVisit("cyclist", 26),
        ScriptedVisit("person", 36, seconds=8, leftward=True),
        ScriptedVisit("dog", 35.2, seconds=8, leftward=True),
        ScriptedVisit("van", 49),
    ]
    return Script(60, visits, [Nuisance("foliage", 12, 50, 0.7), Nuisance("water", 0, 60, 0.7)])


def quiet(seconds: float) -> Script:
    """Nothing but sensor noise and the clock."""
    return Script(seconds)


def active_share(seconds: float, share: float = 0.05, seed: int = 0) -> Script:
    """Evenly spread passers-by, one at a time, who are in view for this share of the time."""
    rng = np.random.default_rng([seed, 10])
    kinds: list[Kind] = []
    while sum(USUAL_CROSSING_SECONDS[kind] for kind in kinds) < share * seconds:
        kinds.append(_random_kind(rng))
    visits, start = [], 0.0
    for kind in kinds:
        slot = seconds * USUAL_CROSSING_SECONDS[kind] / sum(USUAL_CROSSING_SECONDS[kind] for kind in kinds)
        visits.append(
            ScriptedVisit(kind, start + slot * (1 - share) / 2, slot * share, leftward=rng.random() < 0.5)
        )
        start += slot
    return Script(seconds, visits)


def random_mix(seconds: float, seed: int) -> Script:
    """For training: sparse and busy stretches between quiet gaps, under random nuisances."""
    rng = np.random.default_rng([seed, 11])
    return Script(seconds, _random_visits(rng, seconds, KIND_SHARES), _random_nuisances(rng, seconds))


def hard_mix(seconds: float, seed: int) -> Script:
    """For training: like `random_mix`, with every kind of subject, pose and nuisance."""
    rng = np.random.default_rng([seed, 13])
    visits = [_with_pose(rng, visit) for visit in _random_visits(rng, seconds, HARD_KIND_SHARES)]
    nuisances = _random_nuisances(rng, seconds)
    places = dict(zip(HARD_SPELL_KINDS, rng.uniform(0.15, 0.85, len(HARD_SPELL_KINDS)).tolist(), strict=True))
    time = rng.uniform(0, 15)
    while time < seconds:
        kind, end = HARD_SPELL_KINDS[rng.integers(len(HARD_SPELL_KINDS))], time + rng.uniform(25, 60)
        nuisances.append(Nuisance(kind, time, end, rng.uniform(0.7, 1.2), places[kind]))
        if kind in ("insects", "headlights", "web") and rng.random() < 0.4:
            nuisances.append(Nuisance("infrared", time - 5, end + 5))
        time += rng.uniform(20, 60)
    if rng.random() < 0.25:
        start = rng.uniform(0, seconds)
        nuisances.append(Nuisance("blackout", start, start + rng.uniform(5, 25)))
    return Script(seconds, visits, nuisances)


def nuisance_hour(seed: int = 0) -> Script:
    """Every nuisance, alone and combined. Subjects pass during each spell and between the spells."""
    rng = np.random.default_rng([seed, 12])
    nuisances = [Nuisance(kind, 60 + 220 * n, 220 + 220 * n) for n, kind in enumerate(SPELL_KINDS)]
    nuisances += [Nuisance(kind, 1820, 2000) for kind in ("foliage", "water", "rain", "shake")]
    nuisances += [
        Nuisance("dusk", 2060, 2300),
        Nuisance("lights", 2360, 2450),
        Nuisance("lights", 2500, 2530),
        Nuisance("infrared", 2620, 3160),
        Nuisance("rain", 2780, 2900),
        Nuisance("foliage", 2940, 3080),
        Nuisance("dawn", 3200, 3440),
    ]
    # One visit at a time, so that each must be caught for itself.
    visits = [_passing(rng, start + rng.uniform(0, 20)) for start in range(20, 3560, 45)]
    return Script(3600, visits, nuisances)


def hard_nuisances(seed: int = 0) -> Script:
    """Twenty minutes of the nuisances that `nuisance_hour` lacks, by day and by night, with subjects."""
    rng = np.random.default_rng([seed, 14])
    places = rng.permutation(np.linspace(0.15, 0.85, len(HARD_SPELL_KINDS))).tolist()
    by_day = {
        kind: Nuisance(kind, 30 + 85 * n, 95 + 85 * n, at=places[n])
        for n, kind in enumerate(HARD_SPELL_KINDS)
    }
    by_night = [
        Nuisance("blackout", 715, 737),
        Nuisance("dusk", 760, 820),
        replace(by_day["headlights"], start=830, end=895),
        replace(by_day["beacon"], start=905, end=955),
        Nuisance("infrared", 970, 1200),
        replace(by_day["insects"], start=985, end=1065),
        replace(by_day["web"], start=1070, end=1130),
        replace(by_day["snow"], start=1135, end=1165),
        replace(by_day["drops"], start=1160, end=1200),
    ]
    # One visit at a time, and none in the blackout.
    starts = [start + rng.uniform(0, 8) for start in range(20, 1180, 42)]
    visits = [_passing(rng, start, HARD_KIND_SHARES) for start in starts]
    return Script(1200, visits, [*by_day.values(), *by_night])


def recurring_day(seconds: float, nuisance: RecurringKind, seed: int) -> Script:
    """One nuisance that keeps coming back, and subjects one at a time with gaps between them.

    All who use the path pass its spot, and some walkers stop there. Every sixth visit is by the same
    small, faint intruder, on the same route, whose `look` is INTRUDER_LOOK.
    """
    rng = np.random.default_rng([seed, 15])
    at = rng.uniform(0.25, 0.75)
    intruder = ScriptedVisit(
        "person", 0, 13, "far", rng.random() < 0.5, size=0.8, contrast=0.45, look=INTRUDER_LOOK
    )
    visits: list[ScriptedVisit] = []
    time = rng.uniform(20, 40)
    while time < seconds:
        visit = _ordinary(rng, _random_kind(rng, {"person": 0.6, "car": 0.2, "dog": 0.1, "fox": 0.1}), time)
        if len(visits) % 6 == 2:
            visit = replace(intruder, start=time)
        elif visit.kind == "person" and rng.random() < 0.3:
            visit = replace(visit, stop_seconds=rng.uniform(4, 15), stop_at=at)
        visits.append(visit)
        time = visit.end + rng.uniform(20, 70)
    whole = [visit for visit in visits if visit.end <= seconds]
    return Script(seconds, whole, [Nuisance(nuisance, 0, seconds, at=at)])


def _ordinary(rng: np.random.Generator, kind: Kind, start: float) -> ScriptedVisit:
    seconds, size = USUAL_CROSSING_SECONDS[kind] * rng.uniform(0.85, 1.15), rng.uniform(0.95, 1.08)
    return ScriptedVisit(
        kind, start, seconds, leftward=rng.random() < 0.5, size=size, look=int(rng.integers(2**31))
    )


def _with_pose(rng: np.random.Generator, visit: ScriptedVisit) -> ScriptedVisit:
    if visit.kind != "person":
        return visit
    twist = rng.random()
    if twist < 0.12:
        return replace(visit, runs=True, seconds=rng.uniform(3.2, 5))
    if twist < 0.27:
        return replace(_stopping(rng, visit, rng.uniform(6, 16)), turns_round=True)
    if twist < 0.39:
        return replace(_stopping(rng, visit, rng.uniform(20, 45)), crouches=True)
    return visit


def _random_visits(
    rng: np.random.Generator, seconds: float, shares: dict[Kind, float]
) -> list[ScriptedVisit]:
    visits = []
    if rng.random() < 0.25:
        visits.append(
            replace(_stopping(rng, _passing(rng, 0, shares), rng.uniform(4, 30)), already_there=True)
        )
    time = rng.uniform(6, 20)
    while time < seconds:
        mean_gap = rng.choice([3, 14, 14])
        for _ in range(rng.integers(2, 7)):
            visit = _passing(rng, time, shares)
            if rng.random() < 0.14:
                visit = _stopping(rng, visit, rng.choice([4, 10, 30, 80]) * rng.uniform(0.8, 1.3))
            elif visits and rng.random() < 0.1:
                visit = replace(visits[-1], start=max(time, visits[-1].end + 10), already_there=False)
            visits.append(visit)
            time += 1 + rng.exponential(mean_gap)
        time += rng.uniform(15, 50)
    return [visit for visit in visits if visit.start < seconds]


def _random_kind(rng: np.random.Generator, shares: dict[Kind, float] = KIND_SHARES) -> Kind:
    return list(shares)[rng.choice(len(shares), p=list(shares.values()))]


def _passing(
    rng: np.random.Generator, start: float, shares: dict[Kind, float] = KIND_SHARES
) -> ScriptedVisit:
    kind = _random_kind(rng, shares)
    seconds = USUAL_CROSSING_SECONDS[kind] * rng.uniform(0.65, 1.4)
    visit = ScriptedVisit(kind, start, seconds, leftward=rng.random() < 0.5, look=int(rng.integers(2**31)))
    twist = rng.random()
    if twist < 0.1:
        return replace(visit, contrast=rng.uniform(0.3, 0.5))
    if twist < 0.35 and visit.is_vehicle:
        return replace(visit, seconds=rng.uniform(0.7, 1))
    if twist < 0.35:
        return replace(visit, lane="far", size=rng.uniform(0.6, 1), seconds=seconds * 1.2)
    return replace(visit, size=rng.uniform(0.85, 1.3))


def _stopping(rng: np.random.Generator, visit: ScriptedVisit, seconds: float) -> ScriptedVisit:
    return replace(visit, seconds=None, stop_seconds=seconds, stop_at=rng.uniform(0.3, 0.7))


def _random_nuisances(rng: np.random.Generator, seconds: float) -> list[Nuisance]:
    nuisances = []
    time = rng.uniform(-20, 40)
    while time < seconds:
        kind = SPELL_KINDS[rng.integers(len(SPELL_KINDS))]
        nuisances.append(Nuisance(kind, time, time + rng.uniform(15, 70), rng.uniform(0.5, 1.2)))
        time += rng.uniform(15, 80)
    if rng.random() < 0.3:
        dusk, dark, dawn, day = np.sort(rng.uniform(-0.2, 1.2, 4)) * seconds
        nuisances += [Nuisance("dusk", dusk - 20, dark), Nuisance("dawn", dawn, day + 20)]
        if rng.random() < 0.6:
            nuisances.append(Nuisance("infrared", dark, dawn))
    return nuisances
