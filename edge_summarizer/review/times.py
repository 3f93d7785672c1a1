"""The times that `forget` and `export` take."""

import re
from datetime import date, datetime, time, timedelta

from edge_summarizer.errors import UserError
from edge_summarizer.store.erasure import EARLIEST, LATEST


def parse_stretch(since: str | None, until: str | None) -> tuple[datetime, datetime]:
    """Both ends are included. None leaves that end open."""
    start = EARLIEST if since is None else _parse_time(since, is_end=False)
    end = LATEST if until is None else _parse_time(until, is_end=True)
    if start > end:
        raise UserError("--since is later than --until.")
    return start, end


def _parse_time(text: str, is_end: bool) -> datetime:
    """An end takes in all of the day, hour, minute or second that it names."""
    day, _, clock = text.strip().replace("T", " ").partition(" ")
    try:
        clock = re.sub(r"^(\d):", r"0\1:", clock.strip())
        start = datetime.combine(date.fromisoformat(day), time.fromisoformat(clock or "00"))
        digits = len(re.split(r"[-+Z ]", clock)[0].replace(":", ""))
        length = timedelta(seconds={0: 86400, 2: 3600, 4: 60, 6: 1}.get(digits, 0.001))
        # In the hour that autumn repeats, both readings are covered.
        return (
            (start + length - timedelta(microseconds=1)).replace(fold=1) if is_end else start
        ).astimezone()
    except (ValueError, OverflowError):
        raise UserError(f'{text!r} is not a time. Write it like 2026-05-04 or "2026-05-04 14:30".') from None
