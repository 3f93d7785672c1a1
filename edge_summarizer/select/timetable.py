"""When each kind of subject comes: by the hour of the day and the day of the week, on the local clock."""

from collections.abc import Callable, Sequence

import numpy as np

HOUR_SECONDS, DAY_HOURS, WEEK_DAYS = 3600, 24, 7
# The hour before and the hour after count as the same time of day.
NEAR_HOURS = 1
# An hour is judged once it was watched on this many days, and a weekday once it was watched this often.
LEAST_DAYS, LEAST_WEEKS = 3, 2
# Visits, as a share of those that an even spread would bring: surely unusual, and surely not.
RARE, COMMON = 0.05, 0.3
# A history spans less than this, so a time further from its middle is that of a wrong clock.
BELIEVABLE_HOURS = 180 * DAY_HOURS


class Timetable:
    def __init__(
        self,
        watched: Sequence[int],
        visits: Sequence[tuple[float, int]],
        local_hour: Callable[[int], int] = int,
    ) -> None:
        """`watched` holds hours since 1970 in UTC, and `local_hour` gives the same count on the local clock.

        A visit is a Unix time and the number of its kind. One outside the watched hours has no true time.
        """
        self._local_hour, self._middle = local_hour, sorted(watched)[len(watched) // 2] if watched else 0
        hours = {each: local_hour(each) for each in watched if self._is_believable(each)}
        dated = [(hours[at], kind) for time, kind in visits if (at := int(time // HOUR_SECONDS)) in hours]
        self._watched = np.array([*hours.values()], int)
        self._hours, self._kinds = np.array(dated, int).reshape(-1, 2).T

    @property
    def days(self) -> int:
        """On how many days it has watched."""
        return len(set(self._watched // DAY_HOURS))

    def rarity(self, unix_time: float, kind: int) -> dict[str, float]:
        """From 0 to 1, under the words for it. What it cannot judge yet is left out."""
        if not len(self._watched) or not self._is_believable(hour := int(unix_time // HOUR_SECONDS)):
            return {}
        # In hours from now. A week is a whole number of days, whatever summer time does.
        now = self._local_hour(hour)
        watched, came = self._watched - now, self._hours[self._kinds == kind] - now
        found = {}
        for words, period, least in (
            ("unusual for this hour", DAY_HOURS, LEAST_DAYS),
            ("unusual for this day of the week", WEEK_DAYS * DAY_HOURS, LEAST_WEEKS),
        ):
            watched_then, came_then = (
                each[(each + NEAR_HOURS) % period <= 2 * NEAR_HOURS] for each in (watched, came)
            )
            if len(set((watched_then + NEAR_HOURS) // period) - {0}) >= least:
                expected = len(came) * len(watched_then) / len(watched)
                found[words] = rarity_of(len(came_then), expected)
            # The weekday is compared with the same hours of the other days.
            watched, came = watched_then, came_then
        return found

    def busy_hours(self, kind: int) -> list[int]:
        """The hours of the day that bring at least half of their even share of this kind."""
        watched, came = (
            np.bincount(each % DAY_HOURS, minlength=DAY_HOURS)
            for each in (self._watched, self._hours[self._kinds == kind])
        )
        return [int(hour) for hour in np.flatnonzero(2 * came * watched.sum() > came.sum() * watched)]

    def _is_believable(self, hour: int) -> bool:
        return abs(hour - self._middle) <= BELIEVABLE_HOURS


def rarity_of(count: int, expected: float) -> float:
    """Half a visit is added to both, so that nothing is rare where little was expected."""
    return float(np.interp((count + 0.5) / (expected + 0.5), (RARE, COMMON), (1, 0)))
