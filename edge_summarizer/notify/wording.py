"""The words and the picture of an alert, a summary of many, and the daily digest."""

import io
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass
from itertools import chain, islice, zip_longest
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont

from edge_summarizer.notify.addresses import Notification
from edge_summarizer.notify.state import Alert
from edge_summarizer.review.cameras import local_time, read_cameras
from edge_summarizer.review.choice import Choice
from edge_summarizer.review.digest import digest_of
from edge_summarizer.review.matches import Matches
from edge_summarizer.review.sheet import draw_sheet, thumbnail
from edge_summarizer.store.catalog import Catalog, Period, Picture, read_catalog

# Enough for a phone, and within what every service takes.
LONGEST_SIDE = 1920
SHEET_TILES = 12
MOST_DIGEST_TILES = 36
DAY_S = 86400


@dataclass(frozen=True)
class _Last24Hours(Choice):
    """A calendar day would leave the night out of a morning's digest."""

    until: float = 0.0

    @property
    def start(self) -> float:
        return self.until - DAY_S

    @property
    def end(self) -> float:
        return self.until


def compose(folder: Path, alerts: list[Alert]) -> Notification:
    with read_catalog(folder) as catalog:
        if len(alerts) > 1:
            return _summary(catalog, alerts)
        return _digest(catalog, alerts[0]) if alerts[0].what == "digest" else _single(catalog, alerts[0])


def trial_card() -> Notification:
    """It is drawn, so that a mistyped address shows a stranger nothing."""
    image, jpeg = Image.new("RGB", (640, 360), "#14171c"), io.BytesIO()
    ImageDraw.Draw(image).text((320, 180), "edge-summarizer", "#ffc53d", ImageFont.load_default(48), "mm")
    image.save(jpeg, "JPEG")
    return Notification("edge-summarizer: test", "Alerts will come here, with a picture.", jpeg.getvalue())


def _single(catalog: Catalog, alert: Alert) -> Notification:
    title, jpeg = f"{alert.camera}: {alert.text}", None
    for picture in catalog.pictures([alert.picture] if alert.picture else []):
        is_small = max(picture.header.width, picture.header.height) <= LONGEST_SIDE
        jpeg = (
            picture.path.read_bytes()
            if is_small and picture.path.exists()
            else thumbnail(picture, LONGEST_SIDE)
        )
    return Notification(title, f"{title}, at {local_time(alert.time):%H:%M:%S on %Y-%m-%d}", jpeg)


def _summary(catalog: Catalog, alerts: list[Alert]) -> Notification:
    times = [alert.time for alert in alerts]
    title = f"{len(alerts)} alerts, from {_when(min(times))} to {_when(max(times))}"
    lines, best = [], []
    for camera in sorted({alert.camera for alert in alerts}):
        seen = [each for each in alerts if each.camera == camera and each.what == "subjects"]
        health = [each for each in alerts if each.camera == camera and each.what == "health"]
        parts = [f"{count} x {text}" for text, count in Counter(each.text for each in seen).most_common()]
        parts += [f"{each.text} at {_when(each.time)}" for each in health[-4:]]
        lines.append(f"{camera}: {'; '.join(parts)}")
        best.append([each.picture for each in sorted(seen, key=lambda each: -each.score) if each.picture])
    # Each camera's best comes before any camera's second best.
    ids = islice(filter(None, chain.from_iterable(zip_longest(*best))), SHEET_TILES)
    return Notification(title, "\n".join(lines), _sheet(catalog.pictures(list(ids)), title))


def _digest(catalog: Catalog, alert: Alert) -> Notification:
    """The alert's text names the cameras, one a line."""
    title = f"The day up to {_when(alert.time)}"
    choice = _Last24Hours(local_time(alert.time).date(), until=alert.time)
    names, lines, pictures = alert.text.splitlines(), [], []
    stored = {camera.name: camera for camera in read_cameras(catalog.folder)}
    share = min(SHEET_TILES, max(1, MOST_DIGEST_TILES // max(1, len(names))))
    for name in names:
        counts: Counter[str] = Counter()
        if name in stored:
            matches = Matches([stored[name]], choice)
            pictures += [each.picture for each in digest_of(matches, share)]
            counts = matches.counts
        lines.append(f"{name}: {_account_of(catalog, Period(name, choice.start, choice.end), counts)}")
    return Notification(title, "\n".join(lines) or "There is no camera.", _sheet(pictures, title))


def _account_of(catalog: Catalog, period: Period, counts: Counter[str]) -> str:
    count = catalog.count(period)
    parts = [f"{count or 'no'} picture{'s' * (count != 1)}"]
    parts += [f"{number} x {kind}" for kind, number in counts.most_common()]
    seconds = dict.fromkeys(("down", "frozen", "blind"), 0.0) | {"no record": period.end - period.start}
    for start, end, state in catalog.states(period):
        length = max(0, min(end, period.end) - max(start, period.start))
        seconds["no record"] -= length
        if state in seconds:
            seconds[state] += length
    # The timeline's last minute is not written yet.
    parts += [f"{state} for {_duration(length)}" for state, length in seconds.items() if length >= 120]
    return ", ".join(parts)


def _sheet(pictures: Iterable[Picture], title: str) -> bytes | None:
    tiles = sorted(pictures, key=lambda tile: tile.header.time)
    return draw_sheet(tiles, title) if tiles else None


def _when(timestamp: float) -> str:
    return f"{local_time(timestamp):%Y-%m-%d %H:%M}"


def _duration(seconds: float) -> str:
    hours, minutes = divmod(round(seconds / 60), 60)
    return f"{hours} h {minutes} min" if hours else f"{minutes} min"
