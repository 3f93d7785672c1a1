"""Decides who is told of what. The clocks are the caller's."""

import hashlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from datetime import datetime, timedelta
from datetime import time as time_of_day
from functools import cached_property
from typing import Literal

from edge_summarizer.messages.message import Header, ListedSubject, Status, caption
from edge_summarizer.notify.config import Rule
from edge_summarizer.notify.state import Alert, State
from edge_summarizer.review.cameras import local_time

Trouble = Literal["down", "blind"]
# A camera that works for a moment now and then is not back.
STEADY_S = 30


@dataclass(frozen=True)
class Route:
    """A rule, with the keys of its addresses."""

    rule: Rule
    addresses: list[str]

    @cached_property
    def key(self) -> str:
        """Its notes stay with it when the rules are put in another order."""
        return hashlib.sha256(f"{self.rule!r}{self.addresses}".encode()).hexdigest()[:16]

    def covers(self, camera: str) -> bool:
        return not self.rule.cameras or camera in self.rule.cameras

    def is_on(self, timestamp: float) -> bool:
        moment = local_time(timestamp)
        minute = 60 * moment.hour + moment.minute
        within = (
            since <= minute < until if since < until else not until <= minute < since
            for since, until in self.rule.hours
        )
        return not self.rule.hours or any(within)

    def kinds_in(self, header: Header) -> set[str]:
        """Of the subjects that it wants to hear of."""
        rule = self.rule
        is_wanted = "subjects" in rule.report and header.reason != "scene" and header.score >= rule.min_score
        if not (is_wanted and self.covers(header.camera) and self.is_on(header.time.timestamp())):
            return set()
        if not header.subjects:  # as from a daemon of release 0.1.0
            return set() if rule.kinds or rule.zones else {"other"}
        return {each.kind for each in header.subjects if self._wants(each)}

    def _wants(self, subject: ListedSubject) -> bool:
        kinds, zones = self.rule.kinds, self.rule.zones
        return (not kinds or subject.kind in kinds) and (not zones or bool({*zones} & {*subject.zones}))


@dataclass
class _Spell:
    """A stretch of trouble, on the running clock."""

    first_s: float
    last_s: float


class Rules:
    """Turns pictures and the cameras' health into alerts that wait in `state`."""

    def __init__(self, routes: list[Route], state: State) -> None:
        self._routes, self._state = routes, state
        self._spells: dict[tuple[str, str, Trouble], _Spell] = {}

    def on_picture(self, row: int, header: Header, is_held: bool) -> None:
        timestamp, addresses = header.time.timestamp(), set()
        for route in self._routes:
            # By kind, so that a passing car does not hide the person who follows it.
            notes = [f"told/{route.key}/{kind}/{header.camera}" for kind in route.kinds_in(header)]
            if any(
                abs(timestamp - self._state.recall(key, 0)) >= route.rule.cooldown_seconds for key in notes
            ):
                addresses.update(route.addresses)
                for key in notes:
                    self._state.note(key, timestamp)
        zones = dict.fromkeys(zone for each in header.subjects for zone in each.zones)
        text = caption(header) + (f" in {', '.join(zones)}" if zones else "")
        self._tell(addresses, Alert("subjects", header.camera, timestamp, text, row, header.score), is_held)

    def on_health(self, camera: str, status: Status | None, timestamp: float, now_s: float) -> bool:
        """Call each second. `status` is None while the daemon is silent. Returns whether there is news."""
        is_down = status is None or not status.camera_up or status.frozen
        # While it is down, nobody knows whether it is blind.
        troubles: dict[Trouble, bool] = {"down": is_down}
        if status and not is_down:
            troubles["blind"] = status.blind
        news: dict[str, set[str]] = {}
        with self._state.change():
            for route in self._routes:
                for trouble, is_bad in troubles.items():
                    is_watched = trouble in route.rule.report and route.covers(camera)
                    if is_watched and self._has_turned(route, camera, trouble, is_bad, timestamp, now_s):
                        news.setdefault(_words(trouble, is_bad, status), set()).update(route.addresses)
            for text, addresses in news.items():
                self._tell(addresses, Alert("health", camera, timestamp, text), is_held=False)
        return bool(news)

    def _has_turned(
        self, route: Route, camera: str, trouble: Trouble, is_bad: bool, timestamp: float, now_s: float
    ) -> bool:
        """Whether the trouble has now lasted long enough to be told, or was told and is now over."""
        note, key = f"{trouble}/{route.key}/{camera}", (route.key, camera, trouble)
        spell = self._spells.get(key)
        if is_bad:
            spell = self._spells.setdefault(key, _Spell(now_s, now_s))
            spell.last_s = now_s
            is_due = now_s - spell.first_s >= route.rule.after_seconds and route.is_on(timestamp)
        else:
            is_due = spell is None or now_s - spell.last_s >= min(STEADY_S, route.rule.after_seconds)
            if is_due:
                self._spells.pop(key, None)
        if not is_due or self._state.recall(note, False) == is_bad:
            return False
        self._state.note(note, is_bad)
        return True

    def _tell(self, addresses: Iterable[str], alert: Alert, is_held: bool) -> None:
        for address in addresses:
            self._state.add(address, alert, is_held)


def _words(trouble: Trouble, is_bad: bool, status: Status | None) -> str:
    if trouble == "blind":
        return "blind: covered, or too dark to see" if is_bad else "can see again"
    if not is_bad:
        return "back up"
    if status is None:
        return "down: its daemon does not answer"
    return "down: its picture is frozen" if status.camera_up else "down: it sends no pictures"


def unknown_names(rules: list[Rule], zones_of: Mapping[str, Iterable[str]]) -> list[str]:
    """A line for each camera or zone that a rule names and no camera has."""
    lines = []
    for place, rule in enumerate(rules):
        cameras = [name for name in rule.cameras or zones_of if name in zones_of]
        zones = sorted({zone for name in cameras for zone in zones_of[name]})
        for what, named, known in (("camera", rule.cameras, sorted(zones_of)), ("zone", rule.zones, zones)):
            there = f"There {'are' if known[1:] else 'is only'} {', '.join(map(repr, known))}"
            lines += [
                f"rules[{place}].{what}s: unknown {what} {name!r}. {there if known else 'There is none'}"
                for name in named
                if name not in known
            ]
    return lines


def last_due(at: time_of_day, timestamp: float) -> float:
    """When the clock on the wall last showed `at`. An hour that it skips or repeats counts once."""
    today = local_time(timestamp).date()
    moments = (datetime.combine(today - timedelta(days), at).timestamp() for days in range(3))
    return next(moment for moment in moments if moment <= timestamp)
