"""Ready-made scripts."""

from dataclasses import replace
from typing import get_args

import numpy as np

from edge_summarizer.scene.script import USUAL_CROSSING_SECONDS, Kind, Nuisance, NuisanceKind, Script, Visit

KIND_SHARES: dict[Kind, float] = {"person": 0.42, "cyclist": 0.13, "dog": 0.1, "car": 0.25, "van": 0.1}
SPELL_KINDS = [kind for kind in get_args(NuisanceKind) if kind not in ("dusk", "dawn", "infrared")]


def demo_minute() -> Script:
    visits = [
        Visit("person", 5, seconds=9),
        Visit("car", 18, leftward=True),
        Visit("cyclist", 26),
        Visit("person", 36, seconds=8, leftward=True),
        Visit("dog", 35.2, seconds=8, leftward=True),
        Visit("van", 49),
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
        visits.append(Visit(kind, start + slot * (1 - share) / 2, slot * share, leftward=rng.random() < 0.5))
        start += slot
    return Script(seconds, visits)


def random_mix(seconds: float, seed: int) -> Script:
    """For training: sparse and busy stretches between quiet gaps, under random nuisances."""
    rng = np.random.default_rng([seed, 11])
    visits = []
    if rng.random() < 0.25:
        visits.append(replace(_stopping(rng, _passing(rng, 0), rng.uniform(4, 30)), already_there=True))
    time = rng.uniform(6, 20)
    while time < seconds:
        mean_gap = rng.choice([3, 14, 14])
        for _ in range(rng.integers(2, 7)):
            visit = _passing(rng, time)
            if rng.random() < 0.14:
                visit = _stopping(rng, visit, rng.choice([4, 10, 30, 80]) * rng.uniform(0.8, 1.3))
            elif visits and rng.random() < 0.1:
                visit = replace(visits[-1], start=max(time, visits[-1].end + 10), already_there=False)
            visits.append(visit)
            time += 1 + rng.exponential(mean_gap)
        time += rng.uniform(15, 50)
    return Script(seconds, [v for v in visits if v.start < seconds], _random_nuisances(rng, seconds))


def nuisance_hour(seed: int = 0) -> Script:
    """Every nuisance, alone and combined. Subjects pass during each spell and between the spells."""
    rng = np.random.default_rng([seed, 12])
    by_day: list[NuisanceKind] = [
        "foliage",
        "water",
        "rain",
        "noise",
        "shake",
        "exposure",
        "clouds",
        "lights",
    ]
    nuisances = [Nuisance(kind, 60 + 220 * n, 220 + 220 * n) for n, kind in enumerate(by_day)]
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


def _random_kind(rng: np.random.Generator) -> Kind:
    return list(KIND_SHARES)[rng.choice(len(KIND_SHARES), p=list(KIND_SHARES.values()))]


def _passing(rng: np.random.Generator, start: float) -> Visit:
    kind = _random_kind(rng)
    seconds = USUAL_CROSSING_SECONDS[kind] * rng.uniform(0.65, 1.4)
    visit = Visit(kind, start, seconds, leftward=rng.random() < 0.5, look=int(rng.integers(2**31)))
    twist = rng.random()
    if twist < 0.1:
        return replace(visit, contrast=rng.uniform(0.3, 0.5))
    if twist < 0.35 and visit.is_vehicle:
        return replace(visit, seconds=rng.uniform(0.7, 1))
    if twist < 0.35:
        return replace(visit, lane="far", size=rng.uniform(0.6, 1), seconds=seconds * 1.2)
    return replace(visit, size=rng.uniform(0.85, 1.3))


def _stopping(rng: np.random.Generator, visit: Visit, seconds: float) -> Visit:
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
