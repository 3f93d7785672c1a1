"""What a run learned, from how much, and what that changed, in words for the camera's owner."""

from collections import Counter
from collections.abc import Sequence

import numpy as np
from pydantic import BaseModel

from edge_summarizer.arrays import Floats
from edge_summarizer.select.nuisances import spot_of
from edge_summarizer.select.sightings import KINDS, PLACE, VELOCITY

PLURALS = ("people", "vehicles", "animals", "other things")
STANDING_SPEED = 0.01


class Change(BaseModel):
    """On visits that the run did not train on: under the factory policy, and under the tuned one."""

    before: float
    after: float


class Report(BaseModel):
    visits: int
    events: int
    hours: float
    habits: list[str]
    junk_places: list[str]
    routine_score: Change | None
    unusual_score: Change | None
    junk_pictures: Change | None

    def sentences(self) -> list[str]:
        span = f"{self.hours:.1f} hours" if self.hours >= 1 else f"{self.hours * 60:.0f} minutes"
        lines = [f"It learned from {self.visits} visits in {self.events} events, over {span} of watching."]
        lines += [f"Routine here: {habit}." for habit in self.habits]
        lines += [f"A nuisance keeps coming back at the {place}." for place in self.junk_places]
        for change, words in (
            (
                self.routine_score,
                "Routine pictures score {after:.2f}, where the factory policy gave {before:.2f}.",
            ),
            (self.unusual_score, "Unusual ones score {after:.2f}, where it gave {before:.2f}."),
            (
                self.junk_pictures,
                "Nuisances that were set aside to test it got {after:.0f} pictures, not {before:.0f}.",
            ),
        ):
            lines += [words.format(**dict(change))] if change else []
        return lines


def habits_of(visits: Sequence[Floats]) -> list[str]:
    """For each kind, how many came and what most of them did."""
    spots = [spot_of(rows) for rows in visits]
    habits = []
    for kind, count in Counter(int(spot[KINDS].argmax()) for spot in spots).most_common():
        own = [spot for spot in spots if spot[KINDS].argmax() == kind]
        heading, headed = Counter(map(heading_of, own)).most_common(1)[0]
        place = Counter(map(place_of, own)).most_common(1)[0][0]
        habits.append(
            f"{PLURALS[kind]} ({count}), mostly at the {place}, {headed / count:.0%} of them {heading}"
        )
    return habits


def place_of(spot: Floats) -> str:
    column, row = np.minimum(3 * spot[PLACE], 2).astype(int)
    words = f"{('top', '', 'bottom')[row]} {('left', '', 'right')[column]}".strip()
    return words or "centre"


def heading_of(spot: Floats) -> str:
    across, down = spot[VELOCITY]
    if np.hypot(across, down) < STANDING_SPEED:
        return "staying in one place"
    if abs(across) > abs(down):
        return "going right" if across > 0 else "going left"
    return "going down the picture" if down > 0 else "going up the picture"
