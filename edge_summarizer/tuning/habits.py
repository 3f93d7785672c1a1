"""What is routine on a camera, and how far its learning has come, in words for its owner."""

from collections import Counter
from collections.abc import Sequence
from itertools import groupby

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.select.nuisances import is_protected, spot_of
from edge_summarizer.select.routine import LEAST_VISITS, Routine
from edge_summarizer.select.sightings import KINDS, PLACE, VELOCITY
from edge_summarizer.select.timetable import DAY_HOURS, LEAST_DAYS, LEAST_WEEKS, WEEK_DAYS
from edge_summarizer.tuning.recall import Past

PLURALS = ("people", "vehicles", "animals", "other things")
STANDING_SPEED = 0.01
# Fewer visits of a kind are no habit.
LEAST_HABIT = 5


def habits_in(past: Past) -> list[str]:
    """For each kind, how many came, what most of them did, and when."""
    spots = [spot_of(each.rows) for each in past.visits if is_protected(each.rows)]
    lines = []
    for kind, count in Counter(int(spot[KINDS].argmax()) for spot in spots).most_common():
        if count < LEAST_HABIT:
            lines.append(f"Seldom seen here: {PLURALS[kind]} ({count}).")
            continue
        own = [spot for spot in spots if spot[KINDS].argmax() == kind]
        heading, headed = Counter(map(heading_of, own)).most_common(1)[0]
        place = Counter(map(place_of, own)).most_common(1)[0][0]
        hours = past.timetable.busy_hours(kind) if past.timetable.days > LEAST_DAYS else []
        when = f" They mostly come {stretches_of(hours)}." if hours else ""
        what = f"mostly at the {place}, {headed / count:.0%} of them {heading}"
        lines.append(f"Routine here: {PLURALS[kind]} ({count}), {what}.{when}")
    places = sorted({place_of(spot_of(each.rows)) for each in past.visits if each.is_recurring})
    return lines + [f"A nuisance keeps coming back at the {place}." for place in places]


def progress_of(past: Past) -> list[str]:
    days, count = past.timetable.days, len(past.visits)
    if Routine(past.visits).is_known:
        visits = f"The camera knows its routine from {count} visits, and scores what breaks it higher."
    else:
        visits = f"To know its routine, the camera needs {LEAST_VISITS} real visits. It has {count} in all."
    if days <= LEAST_DAYS:
        times = f"To tell an unusual hour, it needs {LEAST_DAYS} whole days. It has watched on {days} so far."
    elif days <= LEAST_WEEKS * WEEK_DAYS:
        times = f"It can tell an unusual hour, and after {LEAST_WEEKS} weeks an unusual day of the week."
    else:
        times = "It can tell an unusual hour, and an unusual day of the week."
    return [visits, times]


def stretches_of(hours: Sequence[int]) -> str:
    if len(hours) == DAY_HOURS:
        return "at all hours"
    runs = [[hour for _, hour in run] for _, run in groupby(enumerate(hours), lambda each: each[1] - each[0])]
    return " and ".join(f"from {run[0]}:00 to {run[-1] + 1}:00" for run in runs)


def place_of(spot: Floats) -> str:
    column, row = np.clip(3 * spot[PLACE], 0, 2).astype(int)
    words = f"{('top', '', 'bottom')[row]} {('left', '', 'right')[column]}".strip()
    return words or "centre"


def heading_of(spot: Floats) -> str:
    across, down = spot[VELOCITY]
    if np.hypot(across, down) < STANDING_SPEED:
        return "staying in one place"
    if abs(across) > abs(down):
        return "going right" if across > 0 else "going left"
    return "going down the picture" if down > 0 else "going up the picture"
