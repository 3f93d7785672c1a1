"""The cameras in a folder, and what was last heard from each."""

import time
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from edge_summarizer.store.catalog import Catalog, read_catalog

# An unchanged state is written once a minute, so a record this fresh still describes the present.
FRESH_S = 90


@dataclass(frozen=True)
class Camera:
    """One camera in one folder. Its times are Unix seconds."""

    folder: Path
    name: str
    is_from_file: bool
    last_state: str | None
    last_word: float | None
    last_keyframe: float | None

    @property
    def present_state(self) -> str | None:
        """None if we have no recent word."""
        is_fresh = self.last_word is not None and abs(time.time() - self.last_word) < FRESH_S
        return self.last_state if is_fresh and not self.is_from_file else None

    @property
    def latest_day(self) -> date:
        times = [each for each in (self.last_word, self.last_keyframe) if each is not None]
        # After the camera's clock was put right, its last keyframe may lie in the future.
        plausible = [each for each in times if each < time.time() + 86400]
        return local_time(max(plausible or times or [time.time()])).date()


def local_time(timestamp: float) -> datetime:
    return datetime.fromtimestamp(timestamp).astimezone()


def midnight(day: date) -> float:
    """When the day begins in this host's time zone."""
    return datetime.combine(day, datetime.min.time()).timestamp()


def read_cameras(folder: Path) -> list[Camera]:
    with read_catalog(folder) as catalog:
        return [_read_camera(catalog, name) for name in sorted(catalog.cameras(), key=str.casefold)]


def _read_camera(catalog: Catalog, name: str) -> Camera:
    """What is last goes by the numbers within a series, because a camera's clock may have jumped."""
    origins = catalog.origins(name)
    latest = list(origins)[-20:]
    states = list(filter(None, map(catalog.last_state, latest)))
    keyframes = list(filter(None, map(catalog.last_keyframe, latest)))
    last_word, last_state = min(states, key=lambda each: abs(time.time() - each[0]), default=(None, None))
    is_from_file = set(origins.values()) == {"summarize"}
    last_keyframe = max(keyframes)[1] if keyframes else None
    return Camera(catalog.folder, name, is_from_file, last_state, last_word, last_keyframe)
