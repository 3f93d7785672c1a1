"""Decides who is told that a camera or a site is down or blind, and that it is back. No mode silences it."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from edge_summarizer.messages.message import Status
from edge_summarizer.notify.alert import Alert
from edge_summarizer.notify.routes import AlertRoute, EventSource
from edge_summarizer.notify.rules import SUSPECT_PICTURE_SECONDS
from edge_summarizer.notify.state import AlertState

Trouble = Literal["down", "blind"]
# A camera that works for a moment now and then is not back.
STEADY_SECONDS = 30
# A view that goes blind just after a person was close to the lens is told this soon.
TAMPERING_SECONDS = 10
ALL_CLEAR: dict[Trouble, str] = {"down": "back up", "blind": "can see again"}


class Fault(NamedTuple):
    """`text` goes into an alert's title, and `advice` into its body."""

    text: str
    advice: str = ""


Faults = dict[Trouble, Fault | None]
"""None means that all is well. A trouble that is left out is unknown."""


def faults_of(status: Status | None, advice: str = "") -> Faults:
    """`status` is None while the daemon is silent."""
    if status is None:
        return {"down": Fault("down: its daemon does not answer", advice)}
    if not status.camera_up or status.frozen:
        return {
            "down": Fault("down: its picture is frozen" if status.camera_up else "down: it sends no pictures")
        }
    return {"down": None, "blind": Fault("blind: covered, or too dark to see") if status.blind else None}


@dataclass
class _Outage:
    """A stretch of trouble, on the running clock."""

    first_seconds: float
    last_seconds: float


class Outages:
    """`with_suspect` adds the person who may have covered a camera, and gives None if there was nobody."""

    def __init__(
        self, routes: list[AlertRoute], state: AlertState, with_suspect: Callable[[Alert], Alert | None]
    ) -> None:
        self._routes, self._state, self._with_suspect = routes, state, with_suspect
        self._outages: dict[str, _Outage] = {}

    def on_health(self, origin: EventSource, faults: Faults, time: float, now_seconds: float) -> bool:
        """Call each second. Returns whether there is news."""
        news: dict[tuple[str, Trouble], Alert] = {}
        with self._state.transaction():
            for trouble, fault in faults.items():
                for route in self._routes:
                    if route.reports(trouble, origin) and (
                        alert := self._change_to_tell(route, origin, trouble, fault, time, now_seconds)
                    ):
                        news |= {(address, trouble): alert for address in route.addresses}
            for (address, _), alert in news.items():
                picture_due_seconds = 0 if alert.subject is None else now_seconds + SUSPECT_PICTURE_SECONDS
                self._state.add(address, alert, picture_due_seconds=picture_due_seconds)
        return bool(news)

    def _change_to_tell(
        self,
        route: AlertRoute,
        origin: EventSource,
        trouble: Trouble,
        fault: Fault | None,
        time: float,
        now_seconds: float,
    ) -> Alert | None:
        """An alert if the trouble has now lasted long enough to be told, or was told and is now over."""
        key, wait_seconds = f"{trouble}/{route.key}/{origin.label}", route.rule.after_seconds
        outage = self._outages.get(key)
        alert = Alert("health", origin.camera, origin.label, time, ALL_CLEAR[trouble], time, time)
        if fault:
            outage = self._outages.setdefault(key, _Outage(now_seconds, now_seconds))
            outage.last_seconds, lasted_seconds = now_seconds, now_seconds - outage.first_seconds
            alert = alert._replace(text=fault.text, sentence=fault.advice, since=time - lasted_seconds)
            if trouble == "blind" and (tampering := self._with_suspect(alert)):
                alert, wait_seconds = tampering, min(wait_seconds, TAMPERING_SECONDS)
            is_due = lasted_seconds >= wait_seconds and route.is_scheduled(time)
        else:
            is_due = outage is None or now_seconds - outage.last_seconds >= min(STEADY_SECONDS, wait_seconds)
            if is_due:
                self._outages.pop(key, None)
        if not is_due or self._state.recall(key, False) == bool(fault):
            return None
        self._state.note(key, bool(fault))
        return alert
