"""A cap on keyframes and bytes in any sliding hour. It decides at once, and has no clock of its own."""

from collections.abc import Iterable
from typing import NamedTuple

from edge_summarizer.config.schema import BudgetConfig

# Keyframes are sent a few seconds after their capture. The margin makes the cap hold by either time.
WINDOW_S = 3600 + 15
# Spending is summed per minute, so its record has a fixed greatest size.
BUCKET_S = 60

LOWEST_BAR = 0.3
HIGHEST_BAR = 0.9


class Spending(NamedTuple):
    latest_s: float
    keyframes: int
    size: int


class Budget:
    def __init__(self, limits: BudgetConfig, spent: Iterable[Spending] = ()) -> None:
        self._limits = limits
        self.spent = list(spent)

    def admit(self, now_s: float, score: float, size: int) -> bool:
        """Whether a keyframe of `size` bytes may be sent. If so, it is charged."""
        if self._share_used(now_s, 1, size) > 1 or score < self.score_needed(now_s):
            return False
        self.charge(now_s, size)
        return True

    def score_needed(self, now_s: float) -> float:
        used = self._share_used(now_s)
        # Squared, so that ordinary scores can spend most of the budget and only its end is kept for the best.
        return LOWEST_BAR + (HIGHEST_BAR - LOWEST_BAR) * used**2 if used else 0.0

    def charge(self, now_s: float, size: int) -> None:
        self.spent = self._recent(now_s)
        if self.spent and now_s // BUCKET_S <= self.spent[-1].latest_s // BUCKET_S:
            last = self.spent[-1]
            self.spent[-1] = Spending(max(now_s, last.latest_s), last.keyframes + 1, last.size + size)
        else:
            self.spent.append(Spending(now_s, 1, size))

    def _recent(self, now_s: float) -> list[Spending]:
        return [spending for spending in self.spent if now_s - spending.latest_s <= WINDOW_S]

    def _share_used(self, now_s: float, more_keyframes: int = 0, more_bytes: int = 0) -> float:
        """Of whichever limit is nearer."""
        recent = self._recent(now_s)
        uses = [
            (more_keyframes + sum(each.keyframes for each in recent), self._limits.keyframes_per_hour),
            (more_bytes + sum(each.size for each in recent), self._limits.bytes_per_hour),
        ]
        return max((used / max(limit, 1) for used, limit in uses if limit is not None), default=0.0)
