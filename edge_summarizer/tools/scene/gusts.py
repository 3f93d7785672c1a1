"""Things that come again and again, never quite alike, worked out from the time alone."""

from collections.abc import Sequence

import numpy as np

from edge_summarizer.tools.scene.script import Nuisance

GUST_PERIOD_SECONDS = 30


def cycle(identity: Sequence[int], time: float, period: float) -> tuple[np.random.Generator, float]:
    """Random numbers that hold for one period, and the seconds since that period began."""
    count, age = divmod(time, period)
    return np.random.default_rng([*identity, int(count) % 2**32]), age


def gust(spells: Sequence[Nuisance], identity: Sequence[int], time: float) -> float:
    """From 0 in a pause to 1 at the height of a gust. Gusts last 5 to 12 s, and pauses at least 8 s."""
    for spell in spells:
        if spell.start <= time < spell.end:
            rng, age = cycle(identity, time - spell.start, GUST_PERIOD_SECONDS)
            start = rng.uniform(0, 10)
            end = start + rng.uniform(5, 12)
            rise = max(0, min(1, (age - start) / 1.2, (end - age) / 1.8, spell.end - time))
            return min(1, spell.strength * rng.uniform(0.85, 1.1)) * rise * rise * (3 - 2 * rise)
    return 0
