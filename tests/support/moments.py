"""Made-up moments, for testing what comes after the gate."""

from types import SimpleNamespace

import numpy as np

from edge_summarizer.arrays import unit_length
from edge_summarizer.samples import Box
from edge_summarizer.summary.moments import Moment, Sighting


def passers_by(seconds, seed=0, every_seconds=3, width=32):
    """Subjects that grow and shrink as they pass, often several at once."""
    rng = np.random.default_rng(seed)
    steps = [[] for _ in range(seconds * 5)]
    for subject, start in enumerate(range(0, len(steps), every_seconds * 5), 1):
        feature = unit_length(rng.standard_normal(width).astype(np.float32))
        merits = 50 * np.hanning(rng.integers(6, 30))[1:-1]
        for step, merit in zip(steps[start + rng.integers(5) :], merits, strict=False):
            step.append(Sighting(subject, Box(0.2, 0.2, 0.4, 0.6), 0.05, 0.8, float(merit), 1.0, feature))
    return [
        Moment(index / 5, SimpleNamespace(time=index / 5) if step else None, tuple(step))
        for index, step in enumerate(steps)
    ]
