"""The budget's hard limit: what was sent in the last hour, and what one more picture would cost."""

import math
from collections.abc import Iterable
from typing import NamedTuple

from edge_summarizer.config.schema import BudgetConfig

HOUR_SECONDS = 3600
# Keyframes are sent a few seconds after their capture. The margin makes the cap hold by either time.
WINDOW_SECONDS = HOUR_SECONDS + 15
# Spending is summed by the minute, so that its record always fits in the ledger.
MINUTE_SECONDS = 60


class Spending(NamedTuple):
    """What was sent in one minute, and when the last of it went."""

    latest_seconds: float
    keyframes: int
    size: int


class HourlyCap:
    """A cost is a share of one hour's budget, in pictures or in bytes, whichever share is larger."""

    def __init__(self, limits: BudgetConfig, spent: Iterable[Spending] = ()) -> None:
        """`spent` is all that the cap needs to hold across a restart."""
        self._keyframes = limits.keyframes_per_hour or math.inf
        self._bytes = limits.bytes_per_hour or math.inf
        self.spent = list(spent)

    def cost(self, size: int, keyframes: int = 1) -> float:
        return max(keyframes / self._keyframes, size / self._bytes)

    def used(self, at_seconds: float, more_keyframes: int, more_bytes: int) -> float:
        """The cost of the hour that ends at that time, if this much more is sent in it."""
        recent = self._in_hour_before(at_seconds)
        size = more_bytes + sum(each.size for each in recent)
        return self.cost(size, more_keyframes + sum(each.keyframes for each in recent))

    def charge(self, now_seconds: float, size: int) -> None:
        last = self.spent[-1] if self.spent else None
        if last and now_seconds // MINUTE_SECONDS <= last.latest_seconds // MINUTE_SECONDS:
            latest_seconds = max(now_seconds, last.latest_seconds)
            self.spent[-1] = Spending(latest_seconds, last.keyframes + 1, last.size + size)
        else:
            self.spent.append(Spending(now_seconds, 1, size))

    def drop_old_spending(self, now_seconds: float) -> None:
        self.spent = self._in_hour_before(now_seconds)

    def _in_hour_before(self, at_seconds: float) -> list[Spending]:
        return [each for each in self.spent if at_seconds - each.latest_seconds <= WINDOW_SECONDS]
