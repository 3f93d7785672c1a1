"""What a recorder writes into a file's name and folders: when it starts, and which channel it shows."""

import re
import time
from contextlib import suppress
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from pathlib import Path
from typing import Literal, NamedTuple

Order = Literal["ymd", "dmy", "mdy"]
Readings = dict[Order, datetime]

# Hours ahead of UTC. Abbreviations that are also words, such as WEST, count only as this host's own.
ZONES = {
    **{"UTC": 0, "GMT": 0, "Z": 0, "BST": 1, "CET": 1, "CEST": 2, "EET": 2, "EEST": 3, "MSK": 3, "SAST": 2},
    **{"EST": -5, "EDT": -4, "CST": -6, "CDT": -5, "MST": -7, "MDT": -6, "PST": -8, "PDT": -7, "HST": -10},
    **{"AKST": -9, "AKDT": -8, "HKT": 8, "SGT": 8, "JST": 9, "KST": 9, "NZST": 12, "NZDT": 13},
    **{"AWST": 8, "ACST": 9.5, "ACDT": 10.5, "AEST": 10, "AEDT": 11},
}

_YEAR, _MONTH, _DAY = r"(?:19|20)\d\d", r"(?:0[1-9]|1[0-2])", r"(?:0[1-9]|[12]\d|3[01])"
_CLOCK = (
    r"(?P<hour>[01]\d|2[0-3]|\d(?=[-_.:h]))(?P<colon>[-_.: h]?)(?P<minute>[0-5]\d)"
    r"(?:(?:(?P=colon)|m)(?P<second>\d\d)(?:\.?\d{3}|\.\d{1,6})?s?)?(?!\d)"
    r"(?:[\s_]?(?P<half>[ap])m(?![a-z]))?"
)
# A bare offset needs the seconds before it, or the 1100 of 1000-1100 would be one.
_ZONE = (
    r"(?:[-\s_]?(?P<zone>z|[a-z]{3,4})(?![a-z])(?P<shift>[-+]\d\d?(?:[:._]?(?:00|30|45))?(?!\d))?"
    r"|(?(second)(?P<offset>[-+](?:0\d|1[0-4])[:_]?(?:00|30|45))(?![:._]?\d)))?"
)
# The first time in a file's name. The text before it is the channel, and a second time is the end.
_NAME, _TIME = r"/(?P<channel>[^/]*?)(?<!\d)", rf"(?:[-_.,\sT]{{0,3}}| at ){_CLOCK}{_ZONE}[^/]*$"
_SIX_DIGITS = r"(?P<hour>\d\d)[-_.:]?(?P<minute>\d\d)[-_.:]?(?P<second>\d\d)(?!\d)[^/]*$"

# The first pattern that gives a date counts. The date's parts are a, b and c, in any of the listed orders.
PATTERNS = {
    # 20260521173005, 2026-05-21 17.30.05
    rf"{_NAME}(?P<a>{_YEAR})(?P<dash>[-_.]?)(?P<b>{_MONTH})(?P=dash)(?P<c>{_DAY}){_TIME}": "ymd",
    # 2026-5-21 17.30
    rf"{_NAME}(?P<a>{_YEAR})(?P<dash>[-_.])(?P<b>\d\d?)(?P=dash)(?P<c>\d\d?)(?!\d){_TIME}": "ymd",
    # 5-21-2026, 5.30.05pm
    rf"{_NAME}(?P<a>\d\d?)(?P<dash>[-_.])(?P<b>\d\d?)(?P=dash)(?P<c>{_YEAR}){_TIME}": "dmy mdy",
    # 21052026_173005
    rf"{_NAME}(?P<a>{_DAY})(?P<b>{_DAY})(?P<c>{_YEAR}){_TIME}": "dmy mdy",
    # 21.05.26 17.30
    rf"{_NAME}(?P<a>\d\d)(?P<dash>[-.])(?P<b>\d\d)(?P=dash)(?P<c>\d\d)(?=[\s_,T]){_TIME}": "ymd dmy mdy",
    # Reolink's recorders put the channel's number in front: 0820260521173005
    rf"{_NAME}(?P<number>\d\d)(?P<a>{_YEAR})(?P<b>\d\d)(?P<c>\d\d){_SIX_DIGITS}": "ymd",
    # Unix time. Xiaomi puts the minute and the second before it once more, as in 46M14S.
    r"/(?P<channel>[^/]*?)(?:\d\dM\d\dS_)?(?<![^\W_])(?P<unix>1[3-9]\d{8})(?:\d{3})?(?![^\W_])[^/]*$": "",
    # Frigate's folders, in UTC: 2026-05-21/15/porch/30.05
    rf"/(?P<a>{_YEAR})-(?P<b>\d\d)-(?P<c>\d\d)/(?P<hour>\d\d)/(?P<channel>[^/]+)/"
    r"(?P<minute>\d\d)\.(?P<second>\d\d)(?P<utc>)$": "ymd",
    # A folder for each day, and Dahua's with the channel below it: 2026-05-21/001/dav/17/17.30.05
    rf".*/(?P<a>{_YEAR})[-_/]?(?P<b>\d\d)[-_/]?(?P<c>\d\d)/(?:(?P<number>\d{{1,3}})/dav/)?"
    rf"(?:[^/]+/){{0,4}}{_SIX_DIGITS}": "ymd",
}
_UNIX_TIME = re.compile(r"(?<!\d)(1[3-9]\d{8})(?:\d{3})?(?!\d)")
_AXIS_FOLDER = re.compile(r"/\d{8}_\d{6}_[0-9A-F]{4}_([0-9A-F]{12})/")
_REOLINK_CARD = re.compile(r"^(Rec[MS])\w\w(_DST)?$")
_NUMBERED = re.compile(r"(?<![^\W_])(?:(?:ch|channel|cam|camera)[-_ ]?\d{1,3}|[AD]\d\d)(?![^\W_])", re.I)


class ParsedName(NamedTuple):
    """What a path says of its recording."""

    readings: Readings
    """Its start, by each order of day, month and year that gives a date. Without a zone, it is local."""
    channel: str


def read_name(path: Path) -> ParsedName:
    whole = (path.absolute().parent / path.stem).as_posix()
    readings: Readings = {}
    channel = ""
    for pattern, orders in PATTERNS.items():
        if (match := re.search(pattern, whole, re.I)) and (readings := _readings(match, orders, path.stem)):
            found = match.groupdict()
            channel = found.get("channel", "") + (f"ch{found['number']}" if found.get("number") else "")
            break
    channel = _REOLINK_CARD.sub(r"\1", channel.strip(" -_.,([").removeprefix("Copy of "))
    if not is_numbered(channel) and (number := _NUMBERED.search(path.stem)):
        channel = f"{channel} {number[0]}".strip()
    if not channel and (serial := _AXIS_FOLDER.search(whole)):
        channel = serial[1]
    if not channel and _NUMBERED.fullmatch(path.parent.name):
        channel = path.parent.name
    return ParsedName(readings, channel)


def is_numbered(channel: str) -> bool:
    """Whether it is surely a channel, as ch02 is, and not just a word before the time."""
    return bool(_NUMBERED.search(channel))


def _readings(match: re.Match[str], orders: str, stem: str) -> Readings:
    found = match.groupdict()
    if "unix" in found:
        return {"ymd": datetime.fromtimestamp(int(found["unix"]), UTC)}
    hour = int(found["hour"])
    if half := found.get("half"):
        hour = hour % 12 + 12 * (half.lower() == "p" or hour > 12)
    clock = hour, int(found["minute"]), int(found["second"] or 0)
    readings: Readings = {}
    order: Order
    for order in ("ymd", "dmy", "mdy"):
        year, month, day = (int(found["abc"[order.index(part)]]) for part in "ymd")
        with suppress(ValueError):
            if order in orders:
                start = datetime(year + 2000 * (year < 100), month, day, *clock, tzinfo=_zone(found))
                readings[order] = start if start.tzinfo else start.replace(tzinfo=_implied_zone(start, stem))
    return readings


def _zone(found: dict[str, str]) -> tzinfo | None:
    name = "UTC" if "utc" in found else (found.get("zone") or "").upper()
    if shift := found.get("offset") or (ZONES.get(name) == 0 and found.get("shift")):
        digits = re.sub(r"\D", "", shift)
        hours, minutes = (digits[:-2], digits[-2:]) if len(digits) > 2 else (digits, "0")
        return timezone(int(f"{shift[0]}1") * timedelta(hours=int(hours), minutes=int(minutes)))
    # This host's own names come first, since CST is also China's, and IST is India's or Ireland's.
    known = ZONES | {time.tzname[1]: -time.altzone / 3600, time.tzname[0]: -time.timezone / 3600}
    return timezone(timedelta(hours=known[name])) if name in known else None


def _implied_zone(local: datetime, stem: str) -> tzinfo | None:
    """Synology writes the start twice, as local time and as Unix time. Their difference is the zone."""
    for unix in _UNIX_TIME.findall(stem):
        ahead = local.replace(tzinfo=UTC).timestamp() - int(unix)
        offset = round(ahead / 900) * 900
        if abs(ahead - offset) <= 2 and abs(offset) <= 14 * 3600:
            return timezone(timedelta(seconds=offset))
    return None
