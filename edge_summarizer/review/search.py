"""What the reader asked to see. Days and hours are those of this host's time zone."""

import re
import time
import unicodedata
from dataclasses import dataclass
from datetime import date, timedelta
from functools import cached_property
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from edge_summarizer.arrays import Flags
from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import local_time, midnight
from edge_summarizer.review.words import long_date, plural_kind, singular_kind

# Summer time begins and ends on a quarter of an hour.
QUARTER_SECONDS = 900


def parse_day(text: str) -> date:
    days_ago = {"today": 0, "yesterday": 1}.get(text.lower())
    if days_ago is not None:
        return local_time(time.time()).date() - timedelta(days_ago)
    try:
        if 1900 < (day := date.fromisoformat(text)).year < 9000:
            return day
    except ValueError:
        pass
    raise UserError(f"{text!r} is not a day. Write it like 2026-03-31, or today, or yesterday.")


class Hours(NamedTuple):
    """Part of every day, in minutes since midnight. It may run past midnight."""

    since: int
    until: int

    @classmethod
    def parse(cls, text: str) -> "Hours":
        clock = r"\s*(\d{1,2})(?::([0-5]\d))?\s*"
        if match := re.fullmatch(f"{clock}[-\N{EN DASH}]{clock}", text):
            since, until = (60 * int(match[at]) + int(match[at + 1] or 0) for at in (1, 3))
            if since < 1440 and until <= 1440:
                return cls(since, until)
        raise UserError(f"{text!r} is not a range of hours. Write it like 22:00-06:00.")

    def __str__(self) -> str:
        return "-".join(f"{each // 60:02d}:{each % 60:02d}" for each in self)


@dataclass(frozen=True)
class Search:
    """A day, or the week that ends on it, with filters and an order."""

    day: date
    is_week: bool = False
    kinds: tuple[str, ...] = ()
    zones: tuple[str, ...] = ()
    hours: Hours | None = None
    is_by_score: bool = False

    def __post_init__(self) -> None:
        """The page itself says "people", and some keyboards give an accent as a letter of its own."""
        zones = (unicodedata.normalize("NFC", zone).strip() for zone in self.zones)
        object.__setattr__(self, "kinds", tuple(dict.fromkeys(map(singular_kind, self.kinds))))
        object.__setattr__(self, "zones", tuple(dict.fromkeys(zones)))

    @property
    def days(self) -> list[date]:
        return [self.day - timedelta(ago) for ago in reversed(range(7 if self.is_week else 1))]

    @property
    def start(self) -> float:
        return midnight(self.days[0])

    @property
    def end(self) -> float:
        return midnight(self.day + timedelta(1))

    @property
    def noun(self) -> str:
        return "week" if self.is_week else "day"

    @property
    def dates(self) -> str:
        if not self.is_week:
            return long_date(self.day)
        first, last = self.days[0], self.day
        month = f" {first:%B}" * (first.month != last.month)
        return f"{first.day}{month} to {last.day} {last:%B %Y}"

    @property
    def filters(self) -> str:
        """Such as "people or animals, in gate, 22:00-06:00". Empty if there are none."""
        zones = f"in {' or '.join(self.zones)}" * bool(self.zones)
        parts = [" or ".join(map(plural_kind, self.kinds)), zones, str(self.hours or "")]
        return ", ".join(filter(None, parts))

    @cached_property
    def windows(self) -> list[tuple[float, float]]:
        """The stretches of time that were asked for."""
        minutes = np.arange(self.start, self.end, 60)
        changes = np.flatnonzero(np.diff(self.within_hours(minutes), prepend=False, append=False))
        edges = np.append(minutes, self.end)[changes].tolist()
        return list(zip(edges[::2], edges[1::2], strict=True))

    def within_hours(self, times: NDArray[np.float64]) -> Flags:
        if self.hours is None:
            return np.ones(len(times), bool)
        offsets_seconds = self._offsets_seconds.take(
            ((times - self.start) // QUARTER_SECONDS).astype(int), mode="clip"
        )
        since, until = self.hours
        return ((times + offsets_seconds) / 60 - since) % 1440 < ((until - since) % 1440 or 1440)

    @cached_property
    def _offsets_seconds(self) -> NDArray[np.float64]:
        quarters = np.arange(self.start, self.end, QUARTER_SECONDS)
        return np.array([(local_time(each).utcoffset() or timedelta()).total_seconds() for each in quarters])
