"""A cap on keyframes and bytes in any hour, and how to spend it. docs/design/budget.md gives the reasons.

A cost is a share of one hour's budget, by whichever limit is nearer.
"""

import math
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from edge_summarizer.config.schema import BudgetConfig

HOUR_SECONDS = 3600
# Keyframes are sent a few seconds after their capture. The margin makes the cap hold by either time.
WINDOW_SECONDS = HOUR_SECONDS + 15
# Spending is summed per minute, so its record has a fixed greatest size.
BUCKET_SECONDS = 60

# A score is judged against those of the latest offers, and room is kept for the largest of the last few.
REMEMBERED_OFFERS, REMEMBERED_SECONDS, REMEMBERED_SIZES = 500, 3 * HOUR_SECONDS, 50
# Unusual is a high score or one among the camera's best, unless its equals would cost this much an hour.
UNUSUAL_SCORE, UNUSUAL_RANK, UNUSUAL_DEMAND = 0.6, 0.03, 0.5
# Routine pictures pass a leaky bucket. Its pace, its depth and their ceiling are shares of the room.
PACE, BURST, ROUTINE_CEILING = 0.8, 0.6, 0.9
# After this long with no picture of a subject, any score will do.
SILENCE_SECONDS = 720
# While at most this share of the scores is high, this many pictures an hour are not spent on silences.
RARE_SHARE, KEPT_FOR_UNUSUAL = 0.1, 4
# One picture is kept back for a changed view. A budget of up to this many lends it out for a while.
LENDING_UP_TO, LOAN_SECONDS = 5, 2400
# Once the hour's spending is past the first share, blind views get the second.
BLIND_FREE_SHARE, BLIND_SHARE = 0.4, 0.1
# An early picture for an alert is sent only while the hour's spending stays within this share.
EXTRA_CEILING = 0.5
# Shares are sums of fractions, which must not be refused for a rounding error.
TOLERANCE = 1e-9


class Offer(NamedTuple):
    """A picture that asks to be sent. `size` is that of its whole message."""

    time_seconds: float
    score: float
    size: int
    is_scene: bool = False
    is_blind: bool = False


class Spending(NamedTuple):
    latest_seconds: float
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
        self._sent_seconds = self._drained_seconds = self._blind_due_seconds = -math.inf
        self._view_size = 0
        self._withheld_view: Offer | None = None

    def admit(self, offer: Offer) -> bool:
        """Whether it may be sent. If so, it is charged."""
        self._drop_old_spending(offer.time_seconds)
        is_sent = self._admits_view(offer) if offer.is_scene else self._admits_subject(offer)
        if is_sent:
            self.charge(offer.time_seconds, offer.size)
        self.recall(offer, is_sent)
        return is_sent

    def admit_extra(self, size: int, now_seconds: float) -> bool:
        """Whether a picture that is no keyframe may be sent. If so, it is charged."""
        self._drop_old_spending(now_seconds)
        if is_sent := self._used(now_seconds, 1, size) <= EXTRA_CEILING:
            self.charge(now_seconds, size)
        return is_sent

    def is_view_due(self, now_seconds: float) -> bool:
        """Whether a changed view was withheld, and a picture of it would be admitted now."""
        view = self._withheld_view
        return view is not None and self._admits_view(view._replace(time_seconds=now_seconds))

    def charge(self, now_seconds: float, size: int) -> None:
        if self.spent and now_seconds // BUCKET_SECONDS <= self.spent[-1].latest_seconds // BUCKET_SECONDS:
            last = self.spent[-1]
            self.spent[-1] = Spending(
                max(now_seconds, last.latest_seconds), last.keyframes + 1, last.size + size
            )
        else:
            self.spent.append(Spending(now_seconds, 1, size))

    def recall(self, offer: Offer, is_sent: bool) -> None:
        """Takes note of a decision, and charges nothing."""
        if (cost := self._cost(offer.size)) > 1:
            return
        if offer.is_scene:
            if is_sent and offer.is_blind:
                self._blind_due_seconds = offer.time_seconds + HOUR_SECONDS * cost / BLIND_SHARE
            self._withheld_view = None if is_sent else offer._replace(is_blind=self._is_rationed(offer))
            self._view_size = self._view_size if offer.is_blind else offer.size
            return
        self._offers.append(offer)
        while offer.time_seconds - self._offers[0].time_seconds > REMEMBERED_SECONDS:
            self._offers.popleft()
        if is_sent:
            self._sent_seconds = offer.time_seconds
            self._drained_seconds = max(self._drained_seconds, offer.time_seconds) + HOUR_SECONDS * cost / (
                PACE * self._room_for(offer)[2]
            )

    def _drop_old_spending(self, now_seconds: float) -> None:
        self.spent = [each for each in self.spent if now_seconds - each.latest_seconds <= WINDOW_SECONDS]

    def _admits_view(self, view: Offer) -> bool:
        must_wait = self._is_rationed(view) and view.time_seconds < self._blind_due_seconds
        return self._used(view.time_seconds, 1, view.size) <= (BLIND_FREE_SHARE if must_wait else 1)

    def _is_rationed(self, view: Offer) -> bool:
        """A blind view is, and so is the end of one that was not shown, as with a flickering lamp."""
        return view.is_blind or bool(self._withheld_view and self._withheld_view.is_blind)

    def _admits_subject(self, offer: Offer) -> bool:
        now_seconds, view = offer.time_seconds, self._withheld_view
        if not self._cost(offer.size):
            return True
        # A withheld view goes ahead of all else.
        ahead = [view.size] if view and not (view.is_blind and now_seconds < self._blind_due_seconds) else []
        if self._used(now_seconds, 1 + len(ahead), offer.size + sum(ahead)) > 1:
            return False
        if not self.spent:
            return True
        largest, unit, room = self._room_for(offer)
        # The unusual gives way to the ends of silences one picture at a time, as the budget grows.
        lax_silence_seconds = _longest_silence_seconds(room / unit - KEPT_FOR_UNUSUAL)
        silence_seconds = (
            lax_silence_seconds if self._has_rare_high_scores() else _longest_silence_seconds(room / unit)
        )

        def fits(share: float, every_seconds: int) -> bool:
            """Whether this picture does, and then the one that ends each silence to come."""
            waits = enumerate(range(0, WINDOW_SECONDS, every_seconds))
            return all(
                self._used(now_seconds + s, 1 + n, offer.size + n * largest) <= share for n, s in waits
            )

        # A changed view must find room before long, in any budget that holds two pictures.
        if unit <= 0.5 and self._used(now_seconds + LOAN_SECONDS, 2, offer.size + largest) > 1:
            return False
        if silence_seconds < WINDOW_SECONDS and now_seconds - self._sent_seconds >= silence_seconds:
            return self._used(now_seconds, 1, offer.size) <= room
        demand, rank = self._standing(offer)
        if demand <= UNUSUAL_DEMAND and (offer.score >= UNUSUAL_SCORE or rank <= UNUSUAL_RANK):
            return fits(room, lax_silence_seconds)
        # The more betters a picture has, the emptier the bucket must be.
        level = (self._drained_seconds - now_seconds) * PACE * room / HOUR_SECONDS
        is_in_turn = level <= BURST * (room - unit) / (1 + demand)
        return is_in_turn and fits(min(ROUTINE_CEILING * room, room - unit), silence_seconds)

    def _room_for(self, offer: Offer) -> tuple[int, float, float]:
        """The size and the cost of the largest recent picture, and the share that subjects may have.

        Counted in pictures or in bytes, that room never shrinks as the budget grows.
        """
        latest = islice(reversed(self._offers), REMEMBERED_SIZES)
        largest = max(offer.size, self._view_size, *(each.size for each in latest))
        unit = self._cost(largest)
        return largest, unit, max(min(1, LENDING_UP_TO * unit), 1 - unit) + TOLERANCE

    def _has_rare_high_scores(self) -> bool:
        high = sum(each.score >= UNUSUAL_SCORE for each in self._offers)
        return 0 < high <= RARE_SHARE * len(self._offers)

    def _standing(self, offer: Offer) -> tuple[float, float]:
        """What the recent offers that score at least as high cost an hour, and their share of all."""
        rivals = [each.size for each in self._offers if each.score >= offer.score]
        known_seconds = offer.time_seconds - self._offers[0].time_seconds if self._offers else 0
        least_seconds = BUCKET_SECONDS if len(self._offers) == REMEMBERED_OFFERS else HOUR_SECONDS
        demand = self._cost(sum(rivals), len(rivals)) * HOUR_SECONDS / max(known_seconds, least_seconds)
        return demand, (len(rivals) + 1) / (len(self._offers) + 1)

    def _used(self, at_seconds: float, more_keyframes: int, more_bytes: int) -> float:
        """The cost of the hour that ends then, with these added."""
        recent = [each for each in self.spent if at_seconds - each.latest_seconds <= WINDOW_SECONDS]
        size = more_bytes + sum(each.size for each in recent)
        return self._cost(size, more_keyframes + sum(each.keyframes for each in recent))

    def _cost(self, size: int, keyframes: int = 1) -> float:
        return max(keyframes / self._keyframes, size / self._bytes)


def _longest_silence_seconds(pictures_per_hour: float) -> int:
    """The wait after which any picture is sent, if that many are affordable. A whole window means never."""
    return (
        max(SILENCE_SECONDS, round(HOUR_SECONDS / (PACE * pictures_per_hour)))
        if pictures_per_hour >= 1
        else WINDOW_SECONDS
    )
