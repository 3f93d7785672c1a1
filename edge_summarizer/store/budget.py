"""Chooses the pictures on which the hourly cap is spent. docs/design/budget.md gives the reasons."""

import math
from collections import deque
from collections.abc import Iterable
from itertools import islice
from typing import NamedTuple

from edge_summarizer.config.schema import BudgetConfig
from edge_summarizer.store.hourly_cap import HOUR_SECONDS, MINUTE_SECONDS, WINDOW_SECONDS, HourlyCap, Spending

# A score is judged against the scores of this many recent offers, back to this age.
REMEMBERED_OFFERS, REMEMBERED_SECONDS = 500, 3 * HOUR_SECONDS
# Pictures that are still to come are taken to be as large as the largest of this many recent ones.
REMEMBERED_SIZES = 50
# A picture is unusual if it has this score, or is in this top share of the recent ones.
UNUSUAL_SCORE, UNUSUAL_RANK = 0.6, 0.03
# It counts as routine all the same if pictures as good would take more than this share of the budget.
UNUSUAL_DEMAND = 0.5
# Routine pictures pass a leaky bucket. These are its rate, its depth and their limit, as shares of the room.
PACE, BURST, ROUTINE_CEILING = 0.8, 0.6, 0.9
# After this long with no picture of a subject, the next one is sent whatever its score.
SILENCE_SECONDS = 720
# While at most this share of the scores is high, this many pictures an hour are not spent on silences.
RARE_SHARE, KEPT_FOR_UNUSUAL = 0.1, 4
# One picture is kept back for a changed view. A budget of up to this many lends it to subjects for a while.
LENDING_UP_TO, LOAN_SECONDS = 5, 2400
# Blind views are sent freely until the first share is spent, and then get only the second.
BLIND_FREE_SHARE, BLIND_SHARE = 0.4, 0.1
# An early picture for an alert is sent only while the hour's spending stays within this share.
EXTRA_CEILING = 0.5
# Shares are sums of fractions, which must not be refused for a rounding error.
TOLERANCE = 1e-9


class Offer(NamedTuple):
    """A picture that could be sent. `size` is that of its whole message."""

    time_seconds: float
    score: float
    size: int
    is_scene: bool = False
    is_blind: bool = False


class Room(NamedTuple):
    """The share of the budget that subjects may have, and the size and the cost of one large picture."""

    share: float
    picture_bytes: int
    picture_cost: float


class Budget:
    """Decides on each picture at once. Offers come in the order of time."""

    def __init__(self, limits: BudgetConfig, spent: Iterable[Spending] = ()) -> None:
        """After a restart, `spent` restores the cap, and `recall` the pacing."""
        self.cap = HourlyCap(limits, spent)
        self._offers: deque[Offer] = deque(maxlen=REMEMBERED_OFFERS)
        self._sent_seconds = self._drained_seconds = self._blind_due_seconds = -math.inf
        self._view_size = 0
        self._withheld_view: Offer | None = None

    def admit(self, offer: Offer) -> bool:
        """Whether it may be sent. If so, it is charged."""
        self.cap.drop_old_spending(offer.time_seconds)
        is_sent = self._admits_view(offer) if offer.is_scene else self._admits_subject(offer)
        if is_sent:
            self.cap.charge(offer.time_seconds, offer.size)
        self.recall(offer, is_sent)
        return is_sent

    def admit_extra(self, size: int, now_seconds: float) -> bool:
        """Whether a picture that is no keyframe may be sent. If so, it is charged."""
        self.cap.drop_old_spending(now_seconds)
        if is_sent := self.cap.used(now_seconds, 1, size) <= EXTRA_CEILING:
            self.cap.charge(now_seconds, size)
        return is_sent

    def is_view_due(self, now_seconds: float) -> bool:
        """Whether a changed view was withheld, and a picture of it would be admitted now."""
        view = self._withheld_view
        return view is not None and self._admits_view(view._replace(time_seconds=now_seconds))

    def recall(self, offer: Offer, is_sent: bool) -> None:
        """Takes note of a decision, and charges nothing."""
        if (cost := self.cap.cost(offer.size)) > 1:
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
            draining_seconds = HOUR_SECONDS * cost / (PACE * self._room_for(offer).share)
            self._drained_seconds = max(self._drained_seconds, offer.time_seconds) + draining_seconds

    def _admits_view(self, view: Offer) -> bool:
        must_wait = self._is_rationed(view) and view.time_seconds < self._blind_due_seconds
        return self.cap.used(view.time_seconds, 1, view.size) <= (BLIND_FREE_SHARE if must_wait else 1)

    def _is_rationed(self, view: Offer) -> bool:
        """The return of a blind view that was withheld counts too, or a flickering lamp would get through."""
        return view.is_blind or bool(self._withheld_view and self._withheld_view.is_blind)

    def _admits_subject(self, offer: Offer) -> bool:
        if not self.cap.cost(offer.size):
            return True
        room = self._room_for(offer)
        if not self._leaves_room_for_a_view(offer, room):
            return False
        if not self.cap.spent:
            return True
        # Keeping some pictures for the unusual makes the silences longer.
        pictures_per_hour = room.share / room.picture_cost
        long_silence = _longest_silence_seconds(pictures_per_hour - KEPT_FOR_UNUSUAL)
        silence = (
            long_silence if self._has_rare_high_scores() else _longest_silence_seconds(pictures_per_hour)
        )
        if silence < WINDOW_SECONDS and offer.time_seconds - self._sent_seconds >= silence:
            return self.cap.used(offer.time_seconds, 1, offer.size) <= room.share
        demand, rank = self._standing(offer)
        if demand <= UNUSUAL_DEMAND and (offer.score >= UNUSUAL_SCORE or rank <= UNUSUAL_RANK):
            return self._fits(offer, room, room.share, long_silence)
        # The more recent pictures outscore this one, the emptier the bucket must be.
        level = (self._drained_seconds - offer.time_seconds) * PACE * room.share / HOUR_SECONDS
        all_but_one = room.share - room.picture_cost
        is_in_turn = level <= BURST * all_but_one / (1 + demand)
        return is_in_turn and self._fits(offer, room, min(ROUTINE_CEILING * room.share, all_but_one), silence)

    def _leaves_room_for_a_view(self, offer: Offer, room: Room) -> bool:
        """A view that was withheld goes first, and one that is still to come must not wait long."""
        now_seconds, view = offer.time_seconds, self._withheld_view
        ahead = [view.size] if view and not (view.is_blind and now_seconds < self._blind_due_seconds) else []
        if self.cap.used(now_seconds, 1 + len(ahead), offer.size + sum(ahead)) > 1:
            return False
        # No room can be kept if the budget holds fewer than two pictures, or if none has been spent.
        if room.picture_cost > 0.5 or not self.cap.spent:
            return True
        return self.cap.used(now_seconds + LOAN_SECONDS, 2, offer.size + room.picture_bytes) <= 1

    def _fits(self, offer: Offer, room: Room, share: float, silence_seconds: int) -> bool:
        """Whether this picture stays within that share, and so would one after each silence to come."""
        return all(
            self.cap.used(offer.time_seconds + wait, 1 + later, offer.size + later * room.picture_bytes)
            <= share
            for later, wait in enumerate(range(0, WINDOW_SECONDS, silence_seconds))
        )

    def _room_for(self, offer: Offer) -> Room:
        """Counted in pictures or in bytes, the room never shrinks as the budget grows."""
        latest = islice(reversed(self._offers), REMEMBERED_SIZES)
        largest = max(offer.size, self._view_size, *(each.size for each in latest))
        cost = self.cap.cost(largest)
        return Room(max(min(1, LENDING_UP_TO * cost), 1 - cost) + TOLERANCE, largest, cost)

    def _has_rare_high_scores(self) -> bool:
        high = sum(each.score >= UNUSUAL_SCORE for each in self._offers)
        return 0 < high <= RARE_SHARE * len(self._offers)

    def _standing(self, offer: Offer) -> tuple[float, float]:
        """What the recent offers that score at least as high cost an hour, and their share of all."""
        rivals = [each.size for each in self._offers if each.score >= offer.score]
        known_seconds = offer.time_seconds - self._offers[0].time_seconds if self._offers else 0
        least_seconds = MINUTE_SECONDS if len(self._offers) == REMEMBERED_OFFERS else HOUR_SECONDS
        demand = self.cap.cost(sum(rivals), len(rivals)) * HOUR_SECONDS / max(known_seconds, least_seconds)
        return demand, (len(rivals) + 1) / (len(self._offers) + 1)


def _longest_silence_seconds(pictures_per_hour: float) -> int:
    """The wait after which any picture is sent, if that many are affordable. A whole window means never."""
    if pictures_per_hour < 1:
        return WINDOW_SECONDS
    return max(SILENCE_SECONDS, round(HOUR_SECONDS / (PACE * pictures_per_hour)))
