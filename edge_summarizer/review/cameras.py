"""The cameras in a folder, and what was last heard from each."""

import logging
import os
import time
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from edge_summarizer.errors import UserError
from edge_summarizer.messages.topics import STATUS_EVERY_SECONDS
from edge_summarizer.review.modes import is_of_notify
from edge_summarizer.review.timeline import STATE_NAMES
from edge_summarizer.store.catalog import Catalog, read_catalog

log = logging.getLogger(__name__)

# An unchanged state is written once a minute, so a record this fresh still describes the present.
FRESH_SECONDS = 90


class UnreadableError(UserError):
    """A folder that opened, but failed on a later question."""

    def __init__(self, folder: Path, message: str) -> None:
        super().__init__(message)
        self.folder = folder


@dataclass(frozen=True)
class CameraRecord:
    """One camera in one folder. Its times are Unix seconds."""

    folder: Path
    name: str
    is_from_file: bool
    last_state: str | None
    last_state_seconds: float
    last_word: float | None
    last_keyframe: float | None
    fresh_seconds: float = FRESH_SECONDS
    series: tuple[str, ...] = ()
    is_own_folder: bool = False
    """Whether its daemon writes here, and not a subscriber."""

    @contextmanager
    def catalog(self) -> Iterator[Catalog]:
        try:
            with read_catalog(self.folder) as catalog:
                yield catalog
        except UserError as error:
            raise UnreadableError(self.folder, str(error)) from None

    @property
    def present_state(self) -> str | None:
        """None if we have no recent word."""
        is_fresh = self.last_word is not None and abs(time.time() - self.last_word) < self.fresh_seconds
        return self.last_state if is_fresh and not self.is_from_file else None

    @property
    def known_until(self) -> float:
        """A visit that has not ended is known to have lasted until then."""
        return time.time() if self.present_state else self.last_word or 0.0

    @property
    def is_watching(self) -> bool:
        return self.present_state in ("quiet", "active")

    @property
    def needs_attention(self) -> bool:
        return not (self.is_watching or self.is_from_file)

    @property
    def state_in_words(self) -> str:
        if self.is_from_file:
            return "from video files"
        if self.last_word is None:
            return "no word yet"
        if self.present_state is None:
            heard = local_time(self.last_word)
            is_today = heard.date() == local_time(time.time()).date()
            return f"no word since {heard:%H:%M}" if is_today else f"no word since {heard:%Y-%m-%d %H:%M}"
        if self.present_state == "down" and not self.last_state_seconds:
            # This is also a daemon's last word. Only a second report would show that it still runs.
            return "just stopped, or lost its video"
        state = STATE_NAMES.get(self.present_state, self.present_state)
        return "watching now" if self.is_watching else f"{state.lower()} now"

    @property
    def latest_day(self) -> date:
        times = [each for each in (self.last_word, self.last_keyframe) if each is not None]
        # After the camera's clock was put right, its last keyframe may lie in the future.
        plausible = [each for each in times if each < time.time() + 86400]
        return local_time(max(plausible or times or [time.time()])).date()


def local_time(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp).astimezone()


def latest(days: Sequence[date]) -> date:
    """One camera whose clock is ahead must not draw the others into its empty future."""
    today = local_time(time.time()).date()
    return max((day for day in days if day <= today), default=min(days))


def midnight(day: date) -> float:
    """When the day begins in this host's time zone."""
    return datetime.combine(day, datetime.min.time()).timestamp()


def read_cameras(folder: Path) -> list[CameraRecord]:
    with read_catalog(folder) as catalog:
        return [_read_camera(catalog, name) for name in sorted(catalog.cameras(), key=str.casefold)]


def site_folders(named: Sequence[Path]) -> list[Path]:
    """Each once. One that cannot be read yet, as when its camera never ran, is an error only if all are."""
    # A shell's * may match files beside the state folders. Path.is_file would raise in a closed folder.
    folders = [each for each in named if not os.path.isfile(each)] or named  # noqa: PTH113
    _, problems = read_site(folders)
    if len(problems) == len(folders):
        raise UserError(problems[0])
    for problem in problems:
        log.warning("%s", problem)
    return list(dict.fromkeys(folder.resolve() for folder in folders))


def find_cameras(folders: Sequence[Path], name: str | None) -> list[CameraRecord]:
    """Those of that name, or all."""
    site, _ = read_site(site_folders(folders))
    name = name and unicodedata.normalize("NFC", name)
    if not site:
        raise UserError(f"{folders[0]} has not heard from any camera yet.")
    if cameras := [camera for camera in site if name in (None, camera.name)]:
        return cameras
    raise UserError(
        f"There is no camera {name!r}. Choose from {', '.join(repr(each.name) for each in site)}."
    )


def read_site(folders: Sequence[Path]) -> tuple[list[CameraRecord], list[str]]:
    """The cameras, and what is wrong with each folder that cannot be read. That does not hide the others.

    `notify` keeps copies of recent pictures. They count only for a camera that no other folder has.
    """
    cameras, problems = [], []
    for folder in folders:
        try:
            cameras += read_cameras(folder)
        except UserError as error:
            problems.append(str(error))
    copies = [each for each in cameras if is_of_notify(each.folder)]
    known = {series for each in cameras if each not in copies for series in each.series}
    return [each for each in cameras if each not in copies or known.isdisjoint(each.series)], problems


def _read_camera(catalog: Catalog, name: str) -> CameraRecord:
    """What is last goes by the numbers within a series, because a camera's clock may have jumped."""
    origins = catalog.origins(name)
    latest = list(origins)[-20:]
    states = list(filter(None, map(catalog.timeline.last_state, latest)))
    keyframes = list(filter(None, map(catalog.last_keyframe, latest)))
    last_word, state, state_seconds = min(
        states, key=lambda each: abs(time.time() - each[0]), default=(None, None, 0)
    )
    is_from_file = set(origins.values()) == {"summarize"}
    last_keyframe = max(keyframes)[1] if keyframes else None
    fresh_seconds = FRESH_SECONDS + STATUS_EVERY_SECONDS * catalog.comes_through_broker(name)
    heard = state, state_seconds, last_word, last_keyframe, fresh_seconds
    return CameraRecord(catalog.folder, name, is_from_file, *heard, tuple(origins), "run" in origins.values())
