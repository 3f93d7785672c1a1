"""Which cameras, subjects and times a rule is for."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from edge_summarizer.messages.message import ListedCrossing, ListedSubject, Visit
from edge_summarizer.messages.modes import Mode
from edge_summarizer.notify.config import DAYS, Rule
from edge_summarizer.review.cameras import local_time
from edge_summarizer.review.search import Hours


class EventSource(NamedTuple):
    """Where an event comes from."""

    camera: str
    """The name under which its pictures are stored."""
    label: str
    names: frozenset[str]
    """What a rule's `cameras` may call it."""
    mode_at: Callable[[float], Mode]


@dataclass(frozen=True)
class AlertRoute:
    """A rule, with the keys of its addresses."""

    rule: Rule
    addresses: list[str]

    @cached_property
    def key(self) -> str:
        """It stays the same when the rules are put in another order."""
        settings = self.rule.model_dump(exclude_defaults=True)
        return hashlib.sha256(f"{settings}{self.addresses}".encode()).hexdigest()[:16]

    def reports(self, what: str, origin: EventSource) -> bool:
        return what in self.rule.report and (
            not self.rule.cameras or bool(origin.names & {*self.rule.cameras})
        )

    def is_scheduled(self, timestamp: float) -> bool:
        """Hours that run past midnight belong to the day on which they begin."""
        moment = local_time(timestamp)
        minute = 60 * moment.hour + moment.minute
        for since, until in self.rule.hours or [Hours(0, 1440)]:
            is_within = since <= minute < until if since < until else not until <= minute < since
            day = DAYS[moment.weekday() - (minute < since)]
            if is_within and (not self.rule.days or day in self.rule.days):
                return True
        return False

    def is_on(self, origin: EventSource, timestamp: float) -> bool:
        return self.is_scheduled(timestamp) and origin.mode_at(timestamp) in self.rule.modes

    def fits(self, subject: ListedSubject | Visit, score: float | None) -> bool:
        """`score` is the highest of the subject's keyframes so far."""
        rule = self.rule
        return (
            (not rule.kinds or subject.kind in rule.kinds)
            and (not rule.zones or bool({*rule.zones} & {*subject.zones}))
            and (not (rule.lines or rule.direction) or bool(self.crossings(subject)))
            and (score or 0) >= rule.min_score
        )

    def crossings(self, subject: ListedSubject | Visit) -> list[ListedCrossing]:
        """Those that the rule asks for."""
        lines, direction = self.rule.lines, self.rule.direction
        return [
            each
            for each in subject.crossed
            if (lines or direction)
            and (not lines or each.line in lines)
            and direction in (None, each.direction)
        ]
