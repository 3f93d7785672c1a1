"""Visits that did not happen, made from ones that did.

A camera's history holds little that is unusual, and the policy must go on picking that too.
"""

from collections.abc import Sequence

import numpy as np

from edge_summarizer.arrays import Floats, unit_length
from edge_summarizer.select.rows import quality_of, with_path
from edge_summarizer.select.sightings import (
    AGE,
    FACING,
    KINDS,
    LOOK,
    PLACE,
    PROTECTED,
    QUALITY,
    SIZE,
    VELOCITY,
)

MOST_STEPS = 60


def varied(rows: Floats, others: Sequence[Floats], rng: np.random.Generator) -> Floats:
    """The visit with one or a few things changed: speed, direction, place, size, stay, kind or look."""
    rows = excerpt(rows, rng)
    changes = rng.random(7) < 0.22
    changes[rng.integers(len(changes))] = True
    is_faster, is_turned, is_moved, is_resized, is_lingering, is_swapped, is_strange = changes
    if is_faster:
        factor = np.exp(rng.uniform(-1.2, 1.5))
        rows = (
            excerpt(rows[:: max(1, round(factor))], rng)
            if rows[:: max(1, round(factor)), QUALITY].any()
            else rows
        )
        rows[:, VELOCITY] *= factor
    present = rows[:, QUALITY] > 0
    if is_turned:
        angle = rng.uniform(0, 2 * np.pi)
        rows[:, VELOCITY] = rows[:, VELOCITY] @ [
            [np.cos(angle), np.sin(angle)],
            [-np.sin(angle), np.cos(angle)],
        ]
    if is_moved:
        rows[:, PLACE] = np.clip(rows[:, PLACE] + rng.random(2) - rows[present][:, PLACE].mean(axis=0), 0, 1)
    if is_resized:
        rows[:, SIZE] = np.minimum(rows[:, SIZE] + rng.normal(0, 0.5) + rng.normal(0, 0.4, 2), 0)
    if is_lingering:
        rows[:, VELOCITY] *= rng.uniform(0, 0.3)
        rows[:, AGE] += rng.exponential(20)
    if is_swapped:
        other = others[int(rng.integers(len(others)))]
        stranger = other[other[:, QUALITY].argmax()]
        for columns in (KINDS, LOOK, slice(PROTECTED, PROTECTED + 1)):
            rows[:, columns] = stranger[columns]
    if is_strange:
        rows[:, KINDS] = rng.dirichlet(np.full(4, 0.2))
        rows[:, PROTECTED] = rng.random() < 0.7
        away = unit_length(rng.standard_normal(LOOK.stop - LOOK.start).astype(np.float32))
        rows[:, LOOK] = unit_length(rows[:, LOOK] + rng.uniform(0.3, 1.5) * away)
    rows[:, QUALITY] = quality_of(rows)
    rows = np.asarray(rows * present[:, None], np.float32)
    return with_path(rows) if is_faster or is_moved else rows


def restaged(rows: Floats, rng: np.random.Generator) -> Floats:
    """As another camera might have seen it: mirrored, backwards, nearer or further, and framed otherwise."""
    if rng.random() < 0.5:
        ages, rows = rows[:, AGE], rows[::-1].copy()
        rows[:, AGE] = ages.max() - rows[:, AGE]
        rows[:, VELOCITY] *= -1
        rows[:, FACING] *= -1
    rows, present = rows.copy(), rows[:, QUALITY] > 0
    if rng.random() < 0.5:
        rows[:, PLACE.start] = 1 - rows[:, PLACE.start]
        rows[:, VELOCITY.start] *= -1
    if rng.random() < 0.5:
        # On the ground, whoever is lower in the picture is nearer. A lower camera shows that more.
        height = rows[:, PLACE.start + 1] - rows[present, PLACE.start + 1].mean()
        approach = rng.uniform(0, 2) * height + rng.normal(0, 0.3)
        rows[:, SIZE] = np.minimum(rows[:, SIZE] + approach[:, None], 0)
    rows[:, QUALITY] = quality_of(rows)
    return with_path(np.asarray(rows * present[:, None], np.float32))


def excerpt(rows: Floats, rng: np.random.Generator, most_steps: int = MOST_STEPS) -> Floats:
    """A copy of a stretch that starts with a sighting."""
    seen = np.flatnonzero(rows[:, QUALITY])
    first = rng.choice(seen[seen <= max(seen[0], len(rows) - most_steps)])
    return rows[first : first + most_steps].copy()
