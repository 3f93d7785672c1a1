"""The cameras in a folder, and what was last heard from each."""

import sqlite3
import time
from dataclasses import dataclass
from datetime import date, datetime
from pathlib import Path

from edge_summarizer.messages.message import State
from edge_summarizer.store.index import read_index

# An unchanged state is written once a minute, so a record this fresh still describes the present.
FRESH_S = 90


@dataclass(frozen=True)
class Camera:
    folder: Path
    name: str
    is_from_file: bool
    last_state: State | None
    last_word: float | None
    last_keyframe: float | None

    @property
    def present_state(self) -> State | None:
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
    with read_index(folder) as index:
        names = [row["camera"] for row in index.execute("SELECT DISTINCT camera FROM series")]
        return [_read_camera(index, folder, name) for name in sorted(names, key=str.casefold)]


def _read_camera(index: sqlite3.Connection, folder: Path, name: str) -> Camera:
    """What is last goes by the numbers within a series, because a camera's clock may have jumped."""
    series = index.execute(
        "SELECT id, origin FROM series WHERE camera = ? ORDER BY rowid", (name,)
    ).fetchall()
    spans: list[tuple[float, State]] = []
    keyframes: list[tuple[int, float]] = []
    for series_id, _ in series[-20:]:
        last_span = "SELECT end, state FROM spans WHERE series = ? ORDER BY number DESC LIMIT 1"
        last_keyframe = "SELECT id, time FROM keyframes WHERE series = ? ORDER BY sequence DESC LIMIT 1"
        spans += map(tuple, index.execute(last_span, (series_id,)))
        keyframes += map(tuple, index.execute(last_keyframe, (series_id,)))
    last_word, last_state = min(spans, key=lambda span: abs(time.time() - span[0]), default=(None, None))
    is_from_file = all(origin == "summarize" for _, origin in series)
    return Camera(folder, name, is_from_file, last_state, last_word, max(keyframes)[1] if keyframes else None)
