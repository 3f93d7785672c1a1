"""Keeping a gate on whatever the camera shows, as it is moved, covered, darkened and lit again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.gate.gate import Gate, Observation
from edge_summarizer.gate.rules import is_left_or_taken
from edge_summarizer.gate.view import FOUND_MATCH, LASTING_SECONDS, View
from edge_summarizer.samples import Polygon

# A light that goes off after every visitor must not flood anyone with black pictures.
MOST_SAVED_DARK_PICTURES = 2.0
SECONDS_PER_DARK_PICTURE = 1800.0


class ViewChange(NamedTuple):
    """News about the whole view, which deserves a picture."""

    what: Literal["opened", "moved", "blinded", "altered"]
    since: float
    """Samples from this time on showed the upset and no subjects."""


class Watch(NamedTuple):
    gate: Gate
    view: View


class Lookout:
    """Owns the gate. While a view is hidden its gate is set aside, so whoever is there afterwards is new."""

    def __init__(self, sensitivity: float = 0.5, ignore: Sequence[Polygon] = ()) -> None:
        self._sensitivity, self._ignore = sensitivity, ignore
        self._watch: Watch | None = None
        self._hidden: Watch | None = None
        self._lost_time: float | None = None
        self._lit_time: float | None = None
        self._returned_time: float | None = None
        self._dark_credit_time = -float("inf")
        self.is_blind = False

    @property
    def size(self) -> tuple[int, int] | None:
        """That of the first picture, which all later ones must have."""
        return self._watch.gate.size if self._watch else None

    @property
    def view(self) -> View | None:
        """The view, while it is settled and shows something."""
        is_known = self._watch and not self.is_blind and self._lit_time is None
        return self._watch.view if self._watch and is_known else None

    def push(self, picture: Pixels, time: float) -> tuple[Observation, ViewChange | None]:
        """Judge the observation's tracks, and then call `learn`."""
        tracks_before = list(self._watch.gate.tracks) if self._watch else []
        seen, change = self._push(picture, time)
        assert self._watch is not None
        # Those of a gate that was set aside end too.
        ended = [track for track in tracks_before if track not in self._watch.gate.tracks]
        return replace(seen, ended=list(dict.fromkeys(seen.ended + ended))), change

    def _push(self, picture: Pixels, time: float) -> tuple[Observation, ViewChange | None]:
        nothing = Observation(time, picture, picture)
        if self._watch is None:
            self._start(picture, time)
            return nothing, ViewChange("opened", time)
        gate, view = self._watch
        is_settled = view.doubted_since is self._lost_time is self._lit_time is None
        if is_settled and (seen := gate.doze(picture, time)):
            return seen, None
        outlines = view.outlines(picture)
        is_blank = view.is_blank(outlines)
        if is_blank and not view.is_blank(view.known) and view.differs(view.known, outlines):
            return nothing, self._lose(self._watch, picture, time)
        self._lost_time = None
        if not is_blank and self._hidden and self._shows(self._hidden.view, outlines):
            gate, view = self._watch = self._hidden
            self._hidden, self._lit_time, self._returned_time = None, None, time
        elif not is_blank and self.is_blind and view.differs(view.known, outlines):
            # Whoever comes with the light will not wait for the view to settle.
            self._start(picture, time)
            self._lit_time = time
            return nothing, None
        seen = gate.observe(picture, time)
        if view.has_moved(outlines, seen):
            self._start(picture, time)
            self._hidden = self._lit_time = None
            return nothing, ViewChange("moved", view.doubted_since or time)
        self.is_blind = is_blank and (self._hidden is not None or view.is_dark_or_flat(picture))
        return seen, self._late_news(seen)

    def learn(self) -> None:
        if self._watch:
            self._watch.gate.learn()

    def _start(self, picture: Pixels, time: float) -> None:
        view = View(picture, self._ignore)
        self._watch = Watch(Gate(picture, time, self._sensitivity, self._ignore), view)
        self.is_blind = view.is_blank(view.known) and view.is_dark_or_flat(picture)

    def _shows(self, view: View, outlines: Floats) -> bool:
        return not view.differs(view.known, outlines, FOUND_MATCH)

    def _lose(self, watch: Watch, picture: Pixels, time: float) -> ViewChange | None:
        since = self._lost_time = time if self._lost_time is None else self._lost_time
        if time - since < LASTING_SECONDS:
            return None
        # A view that never settled is worth less than the one before it.
        self._hidden = self._hidden or watch
        self._lost_time = self._lit_time = self._returned_time = None
        self._start(picture, time)
        self.is_blind = True
        earliest = time - (MOST_SAVED_DARK_PICTURES - 1) * SECONDS_PER_DARK_PICTURE
        credit_time = max(self._dark_credit_time, earliest)
        if credit_time > time:
            return None
        self._dark_credit_time = credit_time + SECONDS_PER_DARK_PICTURE
        return ViewChange("blinded", since)

    def _late_news(self, seen: Observation) -> ViewChange | None:
        """What can be said only a while after the light came."""
        if self._lit_time is not None and seen.time - self._lit_time >= LASTING_SECONDS:
            what: Literal["moved", "opened"] = "moved" if self._hidden else "opened"
            self._hidden = self._lit_time = None
            return ViewChange(what, seen.time)
        if self._returned_time is None:
            return None
        is_last_chance = seen.time - self._returned_time >= LASTING_SECONDS
        found = seen.ended + (seen.tracks if is_last_chance else [])
        is_altered = any(each.start_time == self._returned_time and is_left_or_taken(each) for each in found)
        if is_altered or is_last_chance:
            self._returned_time = None
        return ViewChange("altered", seen.time) if is_altered else None
