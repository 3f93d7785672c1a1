"""Gives each of a camera's video files its start, and puts them in the order of time."""

import logging
from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from edge_summarizer.errors import UserError
from edge_summarizer.video.listing import VideoFile
from edge_summarizer.video.names import Order

log = logging.getLogger(__name__)

Basis = Literal["start", "name", "tags", "change"]

BASES: dict[Basis, str] = {
    "start": "--start",
    "name": "the file name",
    "tags": "the creation_time tag",
    "change": "the last change, which may be when it was copied. Give --start for the time of day",
}
# A clock that was never set starts in 1970, or on the first day of 2000.
EARLIEST = datetime(2001, 1, 1, tzinfo=UTC)
MOST_AHEAD = timedelta(days=366)
# A tag may be in local time or in UTC.
TAG_AGREES = timedelta(hours=15)
# A recorder tags a file at its start and changes it last at its end, give or take this much.
SAME_MOMENT = timedelta(minutes=10)


class AmbiguousDateError(UserError):
    """Nothing tells the day in a name from the month."""


class Recording(NamedTuple):
    """A video file, placed in time."""

    file: VideoFile
    start: datetime
    basis: Basis

    @property
    def end(self) -> datetime:
        return self.start + timedelta(seconds=self.file.seconds)


def date_videos(
    videos: Sequence[VideoFile], start: datetime | None = None, refuses_doubt: bool = False
) -> list[Recording]:
    """`start` is that of the earliest. An ambiguous date is an error, or else a warning."""
    named: list[datetime | None]
    try:
        named = [None] if start and len(videos) == 1 else _times_in_names(videos, start)
    except AmbiguousDateError as error:
        if refuses_doubt:
            raise
        log.warning("%s", error)
        named = [None] * len(videos)
    recordings = _from_start(videos, named, start) if start else _by_themselves(videos, named)
    recordings.sort(key=lambda each: each.start)
    for basis, count in Counter(each.basis for each in recordings).items():
        first = next(each for each in recordings if each.basis == basis)
        others = f" and {count - 1} more" if count > 1 else ""
        level = logging.WARNING if basis == "change" and len(recordings) > 1 else logging.INFO
        when = f"{first.start.astimezone():%Y-%m-%d %H:%M:%S %Z}"
        log.log(level, "%s%s: from %s, going by %s", first.file.path, others, when, BASES[basis])
    return recordings


def _times_in_names(videos: Sequence[VideoFile], start: datetime | None) -> list[datetime | None]:
    """One recorder writes one order, so a single 13th, a tag or `start` settles it for all its files."""
    readings = [
        {order: _in_utc(time, video) for order, time in video.name.readings.items()} for video in videos
    ]
    open_to_doubt = [pair for pair in zip(videos, readings, strict=True) if pair[1].keys() - {"ymd"}]
    orders: list[Order] = ["ymd", "dmy", "mdy"]
    for video, times in open_to_doubt:
        orders = [order for order in orders if order in times]
        if video.tagged:
            orders = [order for order in orders if abs(times[order] - video.tagged) < TAG_AGREES] or orders
    if start and open_to_doubt and orders:
        orders = [min(orders, key=lambda by: abs(min(times[by] for _, times in open_to_doubt) - start))]
    found: list[datetime | None] = []
    for video, times in zip(videos, readings, strict=True):
        possible = {times[order] for order in orders if order in times} or set(times.values())
        if len(possible) > 1:
            days = " or ".join(f"{time.astimezone():%d %B %Y}" for time in sorted(possible))
            raise AmbiguousDateError(
                f"The date in {video.path} is ambiguous: {days}. "
                "Give the first file's time with --start, or put the year first in the names"
            )
        found.append(min(possible, default=None))
    return found


def is_in_repeated_hour(time: datetime) -> bool:
    """When summer time ends, this host's clock goes through one hour twice."""
    local = time.astimezone().replace(tzinfo=None)
    return local.replace(fold=0).timestamp() != local.replace(fold=1).timestamp()


def _in_utc(named: datetime, video: VideoFile) -> datetime:
    """A name in the repeated hour can mean two moments. The file's tag or last change tells which."""
    if named.tzinfo or not is_in_repeated_hour(named):
        return named.astimezone(UTC)
    early, late = (named.replace(fold=fold).astimezone(UTC) for fold in (0, 1))
    hints = [_last_change(video) - timedelta(seconds=video.seconds)]
    # A tag that repeats the name is in local time too.
    if video.tagged and abs(video.tagged - named.replace(tzinfo=UTC)) > SAME_MOMENT:
        hints.insert(0, video.tagged)
    if agreed := [time for hint in hints for time in (early, late) if abs(time - hint) < SAME_MOMENT]:
        return agreed[0]
    log.warning(
        "%s is named in the hour that repeats when summer time ends. Taking the first, %s. "
        "For the second, give it by itself with --start %s",
        *(video.path, f"{early.astimezone():%H:%M %Z}", late.astimezone().isoformat()),
    )
    return early


def _last_change(video: VideoFile) -> datetime:
    return datetime.fromtimestamp(video.path.stat().st_mtime, UTC)


def _from_start(
    videos: Sequence[VideoFile], named: list[datetime | None], start: datetime
) -> list[Recording]:
    """Even a clock that is wrong tells how far apart its files are. The others follow, end to end."""
    tags = [video.tagged for video in videos]
    # Files that were exported together may all be tagged with that moment.
    times = named if any(named) else tags if len(set(tags)) == len(tags) else named
    first = min(filter(None, times), default=start)
    pairs = list(zip(videos, times, strict=True))
    recordings = [Recording(video, start + (time - first), "start") for video, time in pairs if time]
    end = max((each.end for each in recordings), default=start)
    for video in (video for video, time in pairs if not time):
        recordings.append(Recording(video, end, "start"))
        end = recordings[-1].end
    return recordings


def _by_themselves(videos: Sequence[VideoFile], named: list[datetime | None]) -> list[Recording]:
    recordings, undated_end = [], datetime.min.replace(tzinfo=UTC)
    for video, time in zip(videos, named, strict=True):
        if time and _is_believed(time, video, "name"):
            recordings.append(Recording(video, time, "name"))
        elif video.tagged and _is_believed(video.tagged, video, "tags"):
            recordings.append(Recording(video, video.tagged, "tags"))
        else:
            # Copies were all changed at about one time, so they go end to end.
            start = max(_last_change(video) - timedelta(seconds=video.seconds), undated_end)
            recordings.append(Recording(video, start, "change"))
            undated_end = recordings[-1].end
    return recordings


def _is_believed(time: datetime, video: VideoFile, basis: Basis) -> bool:
    if EARLIEST <= time <= datetime.now(UTC) + MOST_AHEAD:
        return True
    log.warning("%s: %s says %d, which is not believed", video.path, BASES[basis], time.astimezone().year)
    return False
