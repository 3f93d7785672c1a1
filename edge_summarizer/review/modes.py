"""A site's mode, for a page that was given the folder of its `notify`."""

import os
import time
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from edge_summarizer.messages.modes import ModeHistory

ALERTS_NAME, MODES_NAME = "notify.sqlite", "modes.json"


class SiteMode(NamedTuple):
    """`mode` is None if it cannot be read. One that is set for a limited time ends at `until`, in `then`."""

    folder: Path
    mode: str | None
    until: float | None = None
    then: str | None = None


def is_of_notify(folder: Path) -> bool:
    # Path.exists would raise in a closed folder.
    return any(os.path.exists(folder / name) for name in (ALERTS_NAME, MODES_NAME))  # noqa: PTH110


def read_modes(folders: Sequence[Path]) -> list[SiteMode]:
    return [_read_mode(folder) for folder in folders if is_of_notify(folder)]


def _read_mode(folder: Path) -> SiteMode:
    try:
        history = ModeHistory.model_validate_json((folder / MODES_NAME).read_bytes())
    except FileNotFoundError:
        history = ModeHistory()
    except (OSError, ValueError):
        return SiteMode(folder, None)
    now = time.time()
    for last in history.changes[-1:]:
        if last.until and last.time <= now < last.until:
            return SiteMode(folder, last.mode, last.until, last.then)
    return SiteMode(folder, history.mode_at(now, now))
