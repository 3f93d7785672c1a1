"""Checks that the cameras, zones and lines which the rules name exist."""

import hashlib
import logging
from collections.abc import Iterable, Mapping

from edge_summarizer.errors import ConfigError
from edge_summarizer.messages.message import Status
from edge_summarizer.notify.config import Rule
from edge_summarizer.notify.sources import Sources
from edge_summarizer.notify.state import AlertState

log = logging.getLogger(__name__)


class NameCheck:
    """New rules must fit the cameras. Rules that once did keep running, since nobody may be watching."""

    def __init__(self, rules: list[Rule], state: AlertState) -> None:
        self._rules, self._state = rules, state
        named = repr([(rule.cameras, rule.zones, *rule.lines) for rule in rules])
        self._version = hashlib.sha256(named.encode()).hexdigest()
        self._logged: list[str] = []

    def run(self, sources: Sources) -> None:
        """Raises ConfigError for new rules, and logs each problem of older ones once."""
        has_all = sources.have_all_answered
        if not (has_all or sources.brokers or any(camera.is_silent for camera in sources.local)):
            return
        unknown = unknown_names(self._rules, sources.statuses)
        if not unknown:
            self._state.note("checked", self._version)
        elif has_all and self._state.recall("checked") != self._version:
            raise ConfigError(unknown[0])
        for line in unknown:
            if line not in self._logged:
                log.warning("%s%s", line, "" if has_all else ", among the cameras that answer")
        self._logged = unknown


def unknown_names(rules: list[Rule], statuses: Mapping[str, Status]) -> list[str]:
    """A line for each camera, zone or line that a rule names and no camera has."""
    problems = []
    for place, rule in enumerate(rules):
        cameras = [statuses[name] for name in rule.cameras or statuses if name in statuses]
        for what, named, known in (
            ("camera", rule.cameras, {*statuses}),
            ("zone", rule.zones, {zone for each in cameras for zone in each.zones}),
            ("line", rule.lines, {line for each in cameras for line in each.lines}),
        ):
            problems += [
                f"rules[{place}].{what}s: unknown {what} {name!r}. {_there_are(known)}"
                for name in named
                if name not in known
            ]
    return problems


def _there_are(names: Iterable[str]) -> str:
    quoted = list(map(repr, sorted(names)))
    return f"There {'are' if quoted[1:] else 'is only'} {', '.join(quoted)}" if quoted else "There is none"
