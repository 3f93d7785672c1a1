"""The daily digest: when it is due, and what it says."""

from collections import Counter, defaultdict
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from pathlib import Path

from edge_summarizer.errors import UserError
from edge_summarizer.notify.addresses import Notification
from edge_summarizer.notify.alert import Alert
from edge_summarizer.notify.state import AlertState
from edge_summarizer.notify.wording import minute_of
from edge_summarizer.review.cameras import local_time, read_cameras
from edge_summarizer.review.digest import digest_of
from edge_summarizer.review.matches import Matches
from edge_summarizer.review.search import Search
from edge_summarizer.review.sheet import draw_sheet
from edge_summarizer.store.catalog import Catalog, read_catalog
from edge_summarizer.store.period import Period
from edge_summarizer.store.picture import Picture

MOST_TILES = 36
MOST_TILES_PER_CAMERA = 12


@dataclass(frozen=True)
class _DigestDay(Search):
    """A calendar day would leave the night out of a morning's digest."""

    since: float = 0.0
    until: float = 0.0

    @property
    def start(self) -> float:
        return self.since

    @property
    def end(self) -> float:
        return self.until


def last_day(at: time, timestamp: float) -> tuple[float, float]:
    """The last two moments at which the local clock showed `at`. They lie 23 to 25 hours apart."""
    today = local_time(timestamp).date()
    moments = (datetime.combine(today - timedelta(days), at).timestamp() for days in range(4))
    end, start, *_ = (moment for moment in moments if moment <= timestamp)
    return start, end


def queue_if_due(state: AlertState, at: time, addresses: list[str], cameras: set[str], now: float) -> bool:
    """Adds a held alert for each address once a day. Returns whether it did."""
    (since, due), last = last_day(at, now), state.recall("digest")
    with state.transaction():
        state.note("digest", due)
        # A first start sends none, and nor does a clock that was put back.
        if last is None or due <= last:
            return False
        for address in addresses:
            state.add(
                address, Alert("digest", "", "", due, "\n".join(sorted(cameras)), due, since), is_held=True
            )
    return True


def digest(folder: Path, alert: Alert, page_url: str | None) -> Notification:
    """The alert's text names the cameras, one a line."""
    title = f"The day up to {minute_of(alert.time)}"
    try:
        lines, pictures = _read_day(folder, alert)
    except UserError as error:
        lines, pictures = [f"The record of this day cannot be read. {error}"], []
    body = "\n".join(filter(None, [*(lines or ["There is no camera."]), page_url]))
    tiles = sorted(pictures, key=lambda tile: tile.header.time)
    return Notification(title, body, draw_sheet(tiles, title) if tiles else None)


def _read_day(folder: Path, alert: Alert) -> tuple[list[str], list[Picture]]:
    choice = _DigestDay(local_time(alert.time).date(), since=alert.since, until=alert.time)
    names, lines, pictures = alert.text.splitlines(), [], []
    stored = {camera.name: camera for camera in read_cameras(folder)}
    share = min(MOST_TILES_PER_CAMERA, max(1, MOST_TILES // max(1, len(names))))
    with read_catalog(folder) as catalog:
        for name in names:
            counts: Counter[str] = Counter()
            if name in stored:
                matches = Matches([stored[name]], choice)
                pictures += [each.picture for each in digest_of(matches, share)]
                counts = matches.counts
            lines.append(f"{name}: {_account_of(catalog, Period(name, choice.start, choice.end), counts)}")
    return lines, pictures


def _account_of(catalog: Catalog, period: Period, counts: Counter[str]) -> str:
    count = catalog.count(period)
    parts = [f"{count or 'no'} picture{'s' * (count != 1)}"]
    parts += [f"{number} x {kind}" for kind, number in counts.most_common()]
    parts += _crossings(catalog, period)
    seconds = dict.fromkeys(("down", "frozen", "blind"), 0.0) | {"no record": period.end - period.start}
    for start, end, state in catalog.timeline.states(period):
        length = max(0, min(end, period.end) - max(start, period.start))
        seconds["no record"] -= length
        if state in seconds:
            seconds[state] += length
    # The timeline's last minute is not written yet.
    parts += [f"{state} for {_duration(length)}" for state, length in seconds.items() if length >= 120]
    return ", ".join(parts)


def _crossings(catalog: Catalog, period: Period) -> list[str]:
    """Such as "gate in: 3 x person + 1 x vehicle". A visit counts for the day on which it began."""
    counts: dict[tuple[str, str], Counter[str]] = defaultdict(Counter)
    for series in catalog.origins(period.camera):
        for visit in catalog.visits_in_spans(series, 0, 2**53):
            for crossing in visit.crossed if period.start <= visit.arrived.timestamp() < period.end else ():
                counts[crossing.line, crossing.direction][visit.kind] += 1
    return [
        f"{line} {direction}: " + " + ".join(f"{number} x {kind}" for kind, number in kinds.most_common())
        for (line, direction), kinds in sorted(counts.items())
    ]


def _duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
