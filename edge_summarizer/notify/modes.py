"""The file that holds a site's mode. Both `arm` and a running `notify` change it."""

import fcntl
import logging
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import cast, get_args

from edge_summarizer.errors import UserError
from edge_summarizer.files import FOLDER_MODE, PUBLIC_MODE, write_whole
from edge_summarizer.messages.modes import Mode, ModeChange, ModeHistory
from edge_summarizer.review.cameras import local_time

log = logging.getLogger(__name__)

FILE_NAME = "modes.json"
KEPT_CHANGES = 1000
UNIT_SECONDS = {"s": 1, "m": 60, "h": 3600, "d": 86400}
LONGEST_SECONDS = 366 * 86400
_DURATION_PART = r"(\d+(?:\.\d+)?) *(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:ours?)?|d(?:ays?)?) *"


def parse_mode(text: str) -> Mode:
    if text.lower() not in get_args(Mode):
        raise UserError("The mode should be away, home or off.")
    return cast(Mode, text.lower())


def parse_duration(text: str) -> float:
    text = text.strip().lower()
    parts = re.findall(_DURATION_PART, text) if re.fullmatch(f"(?:{_DURATION_PART})+", text) else []
    seconds = sum(float(number) * UNIT_SECONDS[unit[0]] for number, unit in parts)
    if not 0 < seconds <= LONGEST_SECONDS:
        raise UserError("The length of time should be like 90s, 45m, 1h30m or 3d, and at most a year.")
    return seconds


def describe(change: ModeChange) -> str:
    if change.until is None:
        return change.mode
    return f"{change.mode} until {local_time(change.until):%Y-%m-%d %H:%M:%S}, then {change.then}"


class Modes:
    """The history of a site's mode. It is kept in memory too, so that it outlasts a full disk."""

    def __init__(self, folder: Path) -> None:
        self.history = ModeHistory()
        self._path = folder / FILE_NAME
        self._content: bytes | None = None
        self._unsaved: tuple[ModeChange, ...] = ()

    @property
    def current(self) -> Mode:
        return self.mode_at(time.time())

    def mode_at(self, timestamp: float) -> Mode:
        return self.history.mode_at(timestamp, time.time())

    def read(self) -> None:
        """Takes in what another process has written. A damaged file counts as no file."""
        try:
            content = self._path.read_bytes()
        except FileNotFoundError:
            self._content, self._unsaved = None, self.history.changes
            return
        if content != self._content:
            self._content = content
            try:
                stored = ModeHistory.model_validate_json(content)
            except ValueError:
                log.error("%s is damaged. The mode is %s. Set it again with `arm`", self._path, self.current)
                return
            changes = tuple(dict.fromkeys((*stored.changes, *self._unsaved)))
            self.history = stored.model_copy(update={"changes": changes})

    def set(self, mode: Mode, seconds: float | None, by: str) -> None:
        """The change holds in memory at once. `save` makes it last."""
        self.history = self.history.with_change(mode, time.time(), seconds, by)
        self._unsaved += self.history.changes[-1:]

    def save(self) -> None:
        """Raises OSError if there is a change that cannot be written."""
        if self._unsaved:
            with _locked(self._path.parent):
                self.read()
                self.history = self.history.latest(KEPT_CHANGES)
                # Root may write it for the service's user.
                write_whole(self._path, self.history.to_json(), PUBLIC_MODE)
            self._unsaved = ()


class ModeLog:
    """Follows the file for a running `notify`, and logs each change once."""

    def __init__(self, modes: Modes, last_logged: float | None) -> None:
        self.last_logged = last_logged
        self._modes = modes
        self._mode: Mode | None = None

    def update(self) -> None:
        with suppress(OSError):
            self._modes.read()
            self._modes.save()
        changes = self._modes.history.changes
        if changes and changes[-1].time != self.last_logged:
            times = [change.time for change in changes]
            for change in changes[times.index(self.last_logged) + 1 if self.last_logged in times else 0 :]:
                when = f"{local_time(change.time):%Y-%m-%d %H:%M:%S}"
                log.info("The mode was set to %s, by %s at %s", describe(change), change.by, when)
            self.last_logged, self._mode = changes[-1].time, changes[-1].mode
        if (mode := self._modes.current) != self._mode:
            self._mode = mode
            log.info("The mode is %s", mode)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    """Locks the folder itself, since a lock file that root made would shut the service out."""
    folder.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)
