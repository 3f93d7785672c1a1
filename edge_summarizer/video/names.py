"""What a recorder writes into a file's name and folders: when it starts, and which channel it shows."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Literal, NamedTuple

Order = Literal["ymd", "dmy", "mdy"]
Readings = dict[Order, datetime]

_YEAR = r"(?:19|20)\d\d"
_CLOCK = (
    r"(?P<hour>\d\d|\d(?=[-_.:h]))(?P<colon>[-_.: h]?)(?P<minute>\d\d)"
    r"(?:(?:(?P=colon)|m)(?P<second>\d\d)(?:\.?\d{3}|\.\d{1,6})?s?)?(?!\d)"
    r"(?:[\s_]?(?P<half>[ap])m(?![a-z]))?"
)
# A bare offset needs the seconds before it, or the 1100 of 1000-1100 would be one.
_ZONE = (
    r"(?:[\s_]?(?P<utc>z|utc|gmt)(?![a-z])(?P<shift>[-+]\d\d?(?:[:._]?(?:00|30|45))?(?!\d))?"
    r"|(?(second)(?P<offset>[-+](?:0\d|1[0-4])[:_]?(?:00|30|45))(?![:._]?\d)))?"
)
_DATES: dict[str, tuple[Order, ...]] = {
    rf"(?P<a>{_YEAR})(?P<dash>[-_.]?)(?P<b>\d\d)(?P=dash)(?P<c>\d\d)": ("ymd",),
    rf"(?P<a>{_YEAR})(?P<dash>[-_.])(?P<b>\d\d?)(?P=dash)(?P<c>\d\d?)(?!\d)": ("ymd",),
    rf"(?P<a>\d\d?)(?P<dash>[-_.])(?P<b>\d\d?)(?P=dash)(?P<c>{_YEAR})": ("dmy", "mdy"),
    rf"(?P<a>\d\d)(?P<b>\d\d)(?P<c>{_YEAR})": ("dmy", "mdy"),
    r"(?P<a>\d\d)(?P<dash>[-.])(?P<b>\d\d)(?P=dash)(?P<c>\d\d)(?=[\s_,T])": ("ymd", "dmy", "mdy"),
}
# The lookahead lets matches overlap, since a channel's number can look like the start of a date.
_STAMPS = {
    re.compile(rf"(?<!\d)(?={date}(?:[-_.,\sT]{{0,3}}| at ){_CLOCK}{_ZONE})", re.IGNORECASE): orders
    for date, orders in _DATES.items()
}
_UNIX_TIME = re.compile(r"(?<![^\W_])(1[3-9]\d{8})(?:\d{3})?(?![^\W_])")
_FRIGATE = re.compile(rf"/({_YEAR}-\d\d-\d\d)/(\d\d)/([^/]+)/(\d\d)\.(\d\d)$")
_DAY_FOLDER = re.compile(
    rf".*/({_YEAR})[-_/]?(\d\d)[-_/]?(\d\d)/(?:(\d{{1,3}})/dav/)?(?:[^/]+/){{0,4}}"
    r"(\d\d)[-_.:]?(\d\d)[-_.:]?(\d\d)(?!\d)[^/]*$"
)
_AXIS_FOLDER = re.compile(r"/\d{8}_\d{6}_[0-9A-F]{4}_([0-9A-F]{12})/")
_REOLINK_CARD = re.compile(r"^(Rec[MS])\w\w(_DST)?$")
_NUMBERED = re.compile(r"(?<![^\W_])(?:(?:ch|channel|cam|camera)[-_ ]?\d{1,3}|[AD]\d\d)(?![^\W_])", re.I)


class Name(NamedTuple):
    """What a path says of its recording."""

    readings: Readings
    """Its start, by each order of day, month and year that gives a date. Without a zone, it is local."""
    channel: str


def read_name(path: Path) -> Name:
    whole = (path.absolute().parent / path.stem).as_posix()
    readings, label = _in_stem(path.stem) or _in_folders(whole) or ({}, "")
    label = _REOLINK_CARD.sub(r"\1", label.strip(" -_.,([").removeprefix("Copy of "))
    if not is_numbered(label) and (number := _NUMBERED.search(path.stem)):
        label = f"{label} {number[0]}".strip()
    if not label and (serial := _AXIS_FOLDER.search(whole)):
        label = serial[1]
    if not label and _NUMBERED.fullmatch(path.parent.name):
        label = path.parent.name
    return Name(readings, label)


def is_numbered(channel: str) -> bool:
    """Whether it is surely a channel, as ch02 is, and not just a word before the time."""
    return bool(_NUMBERED.search(channel))


def _in_stem(stem: str) -> tuple[Readings, str] | None:
    """The first time, and the text before it. A second time is the recording's end."""
    for pattern, orders in _STAMPS.items():
        for match in pattern.finditer(stem):
            if readings := _readings(match, orders):
                return readings, stem[: match.start()]
    if match_of_seconds := _UNIX_TIME.search(stem):
        start = datetime.fromtimestamp(int(match_of_seconds[1]), UTC)
        # Xiaomi's 46M14S before it is the minute and the second again.
        return {"ymd": start}, re.sub(r"\d\dM\d\dS", "", stem[: match_of_seconds.start()])
    return None


def _in_folders(path: str) -> tuple[Readings, str] | None:
    with suppress(ValueError):
        if match := _FRIGATE.search(path):
            day, hour, camera, minute, second = match.groups()
            return {"ymd": datetime.fromisoformat(f"{day}T{hour}:{minute}:{second}Z")}, camera
        if match := _DAY_FOLDER.match(path):
            start = datetime.fromisoformat("{}-{}-{}T{}:{}:{}".format(*match.group(1, 2, 3, 5, 6, 7)))
            return {"ymd": start}, f"ch{match[4]}" if match[4] else ""
    return None


def _readings(match: re.Match[str], orders: tuple[Order, ...]) -> Readings:
    hour = int(match["hour"])
    if match["half"]:
        hour = hour % 12 + 12 * (match["half"].lower() == "p" or hour > 12)
    clock = hour, int(match["minute"]), int(match["second"] or 0)
    readings: Readings = {}
    for order in orders:
        year, month, day = (int(match["abc"[order.index(part)]]) for part in "ymd")
        with suppress(ValueError):
            readings[order] = datetime(year + 2000 * (year < 100), month, day, *clock, tzinfo=_zone(match))
    return readings


def _zone(match: re.Match[str]) -> tzinfo | None:
    if not (text := match["shift"] or match["offset"]):
        return UTC if match["utc"] else None
    digits = re.sub(r"\D", "", text)
    hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "0")
    return timezone(int(f"{text[0]}1") * timedelta(hours=int(hours), minutes=int(minutes)))
