"""A cap on keyframes and bytes in any sliding hour, and how to spend it. It has no clock of its own.

Cost is a share of one hour's budget, by whichever limit is nearer. docs/storage.md says what is promised.
"""

import math
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from edge_summarizer.config.schema import BudgetConfig

HOUR_S = 3600
# Keyframes are sent a few seconds after their capture. The margin makes the cap hold by either time.
WINDOW_S = HOUR_S + 15
# Spending is summed per minute, so its record has a fixed greatest size.
BUCKET_S = 60

# A score is judged against those of the latest offers.
REMEMBERED_OFFERS = 500
REMEMBERED_S = 3 * HOUR_S
SIZES_OF_LATE = 50

# Routine pictures are paced by a leaky bucket, which drains this share of the budget in an hour.
PACE = 0.75
# The bucket's depth for a camera that was quiet. It is less for a picture that has many betters.
BURST = 0.6
LEAST_BURST = 0.2
# Routine pictures wait once an hour has cost this much. The rest is kept for the unusual.
ROUTINE_CEILING = 0.78
# Before a silence gets this long, any score will do. That starts some mean gaps between offers ahead.
LONGEST_SILENCE_S = 900
GAPS_AHEAD = 7
SILENCE_RANGE_S = (600, 840)
# That would use up a budget of fewer pictures than this, so it gives way to rare high scores.
TIGHT_BELOW = 9
RARE_SHARE = 0.1

# Unusual is a high score, or one among the camera's best, unless its equals would cost this much an hour.
UNUSUAL_SCORE = 0.6
UNUSUAL_RANK = 0.03
UNUSUAL_DEMAND = 0.5

# One picture is kept back for a changed view. A budget of fewer pictures than this cannot spare one all the
# time, and may lend it for a while.
SPARE_FROM = 6
LOAN_S = 2400
# Once the hour's spending is past the first share, blind views get the second.
BLIND_FREE_SHARE = 0.4
BLIND_SHARE = 0.1


class Offer(NamedTuple):
    """A picture that asks to be sent. `size` is that of its whole message."""

    time_s: float
    score: float
    size: int
    is_scene: bool = False
    is_blind: bool = False


class Spending(NamedTuple):
    latest_s: float
    keyframes: int
    size: int


class Budget:
    """Decides on each picture at once. Offers come in the order of time."""

    def __init__(self, limits: BudgetConfig, spent: Iterable[Spending] = ()) -> None:
        """`spent` is all that the cap needs to hold across a restart. `recall` restores the pacing."""
        self._keyframes = limits.keyframes_per_hour or math.inf
        self._bytes = limits.bytes_per_hour or math.inf
        self.spent = list(spent)
        self._offers: deque[Offer] = deque(maxlen=REMEMBERED_OFFERS)
        self._drained_s = self._blind_due_s = -math.inf
        self._scene_size = 0
        # The latest view, if it was withheld, and whether it is a rationed one.
        self._owed: Offer | None = None
        self._is_flicker = False

    def admit(self, offer: Offer) -> bool:
        """Whether it may be sent. If so, it is charged."""
        self.spent = [each for each in self.spent if offer.time_s - each.latest_s <= WINDOW_S]
        is_sent = self._admits_view(offer) if offer.is_scene else self._admits_subject(offer)
        if is_sent:
            self.charge(offer.time_s, offer.size)
        self.recall(offer, is_sent)
        return is_sent

    def is_view_due(self, now_s: float) -> bool:
        """Whether a changed view was withheld, and a picture of it would be admitted now."""
        return self._owed is not None and self._admits_view(self._owed._replace(time_s=now_s))

    def charge(self, now_s: float, size: int) -> None:
        if self.spent and now_s // BUCKET_S <= self.spent[-1].latest_s // BUCKET_S:
            last = self.spent[-1]
            self.spent[-1] = Spending(max(now_s, last.latest_s), last.keyframes + 1, last.size + size)
        else:
            self.spent.append(Spending(now_s, 1, size))

    def recall(self, offer: Offer, is_sent: bool) -> None:
        """Takes note of a decision, and charges nothing."""
        cost = self._cost(offer.size)
        if cost > 1:
            return
        if offer.is_scene:
            self._is_flicker = not is_sent and self._is_rationed(offer)
            if is_sent and offer.is_blind:
                self._blind_due_s = offer.time_s + HOUR_S * cost / BLIND_SHARE
            self._owed = None if is_sent else offer
            self._scene_size = self._scene_size if offer.is_blind else offer.size
        else:
            self._offers.append(offer)
            while offer.time_s - self._offers[0].time_s > REMEMBERED_S:
                self._offers.popleft()
            if is_sent:
                self._drained_s = max(self._drained_s, offer.time_s) + HOUR_S * cost / PACE

    def _admits_view(self, view: Offer) -> bool:
        used = self._used(view.time_s, 1, view.size)
        return used <= (1 if self._has_right_of_way(view, view.time_s) else BLIND_FREE_SHARE)

    def _has_right_of_way(self, view: Offer, now_s: float) -> bool:
        return not self._is_rationed(view) or now_s >= self._blind_due_s

    def _is_rationed(self, view: Offer) -> bool:
        """A blind view is, and so is the end of one that was not shown, as with a flickering lamp."""
        return view.is_blind or self._is_flicker

    def _admits_subject(self, offer: Offer) -> bool:
        now_s = offer.time_s
        if not self._cost(offer.size):
            return True
        ahead = [self._owed.size] if self._owed and self._has_right_of_way(self._owed, now_s) else []
        if self._used(now_s, 1 + len(ahead), offer.size + sum(ahead)) > 1:
            return False
        if not self.spent:
            return True
        # Room is kept for pictures as large as the largest of late.
        latest = islice(reversed(self._offers), SIZES_OF_LATE)
        size = max(offer.size, self._scene_size, *(each.size for each in latest))
        affordable = math.floor(min(self._keyframes, self._bytes / size))
        spare = int(affordable >= SPARE_FROM)
        silence_s = self._silence_s(now_s, affordable - spare)

        def leaves_room(count: int, after_s: float) -> bool:
            return self._used(now_s + after_s, 1 + count, offer.size + count * size) <= 1

        if now_s - self.spent[-1].latest_s >= silence_s:
            return leaves_room(spare, 0)
        if not self._is_wanted(offer) or (affordable > 1 and not leaves_room(1, 0 if spare else LOAN_S)):
            return False
        # There must also be room for the picture that ends each silence to come.
        silences = range(1, int(WINDOW_S / silence_s) + 1)
        return all(leaves_room(number + spare, number * silence_s) for number in silences)

    def _is_wanted(self, offer: Offer) -> bool:
        """Whether it is unusual, or else good enough for the pace at which pictures went lately."""
        demand, rank = self._standing(offer)
        if demand <= UNUSUAL_DEMAND and (offer.score >= UNUSUAL_SCORE or rank <= UNUSUAL_RANK):
            return True
        cost = self._cost(offer.size)
        level = max(0.0, self._drained_s - offer.time_s) * PACE / HOUR_S
        depth = max(BURST - cost, LEAST_BURST) / (1 + demand + cost)
        return level <= depth and self._used(offer.time_s, 0, 0) < ROUTINE_CEILING

    def _silence_s(self, now_s: float, affordable: int) -> float:
        """After this long, any picture is sent. Never, if the budget cannot keep that up."""
        least_s = (WINDOW_S + BUCKET_S) / max(affordable, 1)
        if least_s > LONGEST_SILENCE_S or (affordable < TIGHT_BELOW and self._has_rare_high_scores()):
            return math.inf
        gap_s = (now_s - self._offers[0].time_s) / len(self._offers) if self._offers else 0
        shortest_s, longest_s = SILENCE_RANGE_S
        return max(least_s, shortest_s, min(LONGEST_SILENCE_S - GAPS_AHEAD * gap_s, longest_s))

    def _has_rare_high_scores(self) -> bool:
        high = sum(each.score >= UNUSUAL_SCORE for each in self._offers)
        return 0 < high <= RARE_SHARE * len(self._offers)

    def _standing(self, offer: Offer) -> tuple[float, float]:
        """What the recent offers that score at least as high cost an hour, and their share of all."""
        rivals = [each.size for each in self._offers if each.score >= offer.score]
        known_s = offer.time_s - self._offers[0].time_s if self._offers else 0
        least_s = BUCKET_S if len(self._offers) == REMEMBERED_OFFERS else HOUR_S
        demand = self._cost(sum(rivals), len(rivals)) * HOUR_S / max(known_s, least_s)
        return demand, (len(rivals) + 1) / (len(self._offers) + 1)

    def _used(self, at_s: float, more_keyframes: int, more_bytes: int) -> float:
        """The cost of the hour that ends then, with these added."""
        recent = [each for each in self.spent if at_s - each.latest_s <= WINDOW_S]
        size = more_bytes + sum(each.size for each in recent)
        return self._cost(size, more_keyframes + sum(each.keyframes for each in recent))

    def _cost(self, size: int, keyframes: int = 1) -> float:
        return max(keyframes / self._keyframes, size / self._bytes)
