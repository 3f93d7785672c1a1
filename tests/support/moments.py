"""Made-up visits, for testing what comes after the watcher."""

import numpy as np

from benchmarks.watched import Stamp, Watched
from edge_summarizer.arrays import unit_length
from edge_summarizer.motion.view import View
from edge_summarizer.samples import KINDS, Box, Subject
from edge_summarizer.select import sightings as column
from edge_summarizer.select.results import Trail
from edge_summarizer.select.rows import quality_of, with_path
from edge_summarizer.select.sightings import Moment, Sighting
from edge_summarizer.tools.scene import Scene, Script


def visit(seed=0, kind="person", steps=25, speed=0.1, at=(0.5, 0.6), is_protected=None):
    """The rows of one that grows and shrinks as it passes `at`. Those of a kind look alike."""
    rng = np.random.default_rng(seed)
    usual_look = np.random.default_rng(KINDS.index(kind)).standard_normal(24)
    rows = np.zeros((steps, column.COLUMNS), np.float32)
    seconds, speed = np.arange(steps) / 5, speed * rng.uniform(0.85, 1.15)
    rows[:, column.PLACE] = np.outer(seconds - seconds.mean(), (speed, 0)) + rng.normal(at, 0.01)
    rows[:, column.SIZE] = np.log(
        np.outer(0.75 + np.hanning(steps + 2)[1:-1] / 4, rng.normal((0.06, 0.25), 0.005))
    )
    rows[:, column.VELOCITY] = speed, 0
    rows[:, column.AGE] = seconds
    rows[:, column.PROTECTED] = kind != "other" if is_protected is None else is_protected
    rows[:, column.KINDS] = np.equal(KINDS, kind)
    rows[:, column.LOOK] = unit_length(usual_look + 0.25 * rng.standard_normal(24))
    rows[:, column.CLARITY] = 1
    return remeasured(rows)


def remeasured(rows):
    """With the quality and the path that follow from its boxes."""
    rows[:, column.QUALITY] = quality_of(rows)
    return with_path(rows)


def flag(seed=0):
    return visit(seed, "other", speed=0, at=(0.3, 0.3))


def trails(visits, every_seconds=20):
    return [Trail(float(every_seconds * number), rows, number) for number, rows in enumerate(visits, 1)]


def picks_of(policy, visits, starts=None, began=None):
    """Each visit is a subject, numbered from 1. By default they come ten seconds apart."""
    steps = {}
    for number, (rows, start) in enumerate(zip(visits, starts or range(0, 10_000, 50), strict=False), 1):
        subject = Subject(number, KINDS[rows[0, column.KINDS].argmax()], 1.0, Box(0, 0, number / 1000, 1))
        for step, row in enumerate(rows, start):
            steps.setdefault(step, []).append(Sighting(subject, 0, row, row[column.LOOK]))
    moments = [Moment(step / 5, Stamp(step / 5, step / 5), tuple(steps[step])) for step in sorted(steps)]
    return Watched(moments).picks(policy, began)


def yard_view(shift=0, seed=0):
    return View(np.roll(Scene(Script(1), seed).render(0, 320, 176), shift, axis=1))
