"""The lasting, bounded store of active windows that a camera learns from."""

import io
import sqlite3
from dataclasses import asdict
from pathlib import Path

import numpy as np

from edge_summarizer.samples import SAMPLES_PER_SECOND
from edge_summarizer.summary.chooser import Experience
from edge_summarizer.summary.window import STRIDE_STEPS, WINDOW_STEPS, Window

FORMAT = 1
MOST_WINDOWS = 750
# Activity that never ends is cut into events too, or nothing could be held out.
EVENT_WINDOWS = 20
OVERLAPPING_WINDOWS = WINDOW_STEPS // STRIDE_STEPS - 1
EVENT_GAP_SECONDS = WINDOW_STEPS / SAMPLES_PER_SECOND - 0.5
HELD_OUT_EVERY = 3


class ExperienceStore:
    def __init__(self, path: Path, backbone: str) -> None:
        """Windows from another backbone are removed: their features mean nothing to this one."""
        self._db = sqlite3.connect(path, isolation_level=None, timeout=1)
        # The daemon must not wait for the disk or the trainer. At worst a power cut costs the material.
        self._db.executescript(
            f"""PRAGMA journal_mode = WAL; PRAGMA synchronous = OFF; PRAGMA user_version = {FORMAT};
            CREATE TABLE IF NOT EXISTS windows (
                id INTEGER PRIMARY KEY AUTOINCREMENT, event INTEGER, backbone TEXT, is_new INTEGER, data BLOB
            )"""
        )
        self._db.execute("DELETE FROM windows WHERE backbone != ?", [backbone])
        self._backbone = backbone
        self._event, self.new_windows = self._db.execute(
            "SELECT coalesce(max(event), 0), coalesce(sum(is_new), 0) FROM windows"
        ).fetchone()
        self._last_time = -float("inf")
        self._place_in_event = 0

    def add(self, experience: Experience) -> bool:
        """Returns False if the store is full of windows that no run has seen, as it then stays."""
        self._place_in_event += 1
        is_apart = experience.time - self._last_time > EVENT_GAP_SECONDS
        if is_apart or self._place_in_event >= EVENT_WINDOWS + OVERLAPPING_WINDOWS:
            self._event, self._place_in_event = self._event + 1, 0
        self._last_time = experience.time
        if self.new_windows >= MOST_WINDOWS:
            return False
        if self._place_in_event < EVENT_WINDOWS:
            row = self._event, self._backbone, pack(experience)
            added = self._db.execute("INSERT INTO windows VALUES (NULL, ?, ?, 1, ?)", row)
            self._db.execute("DELETE FROM windows WHERE id <= ? - ?", [added.lastrowid, MOST_WINDOWS])
            self.new_windows += 1
        return True

    def mark_used(self) -> None:
        self.new_windows = 0
        self._db.execute("UPDATE windows SET is_new = 0 WHERE is_new")

    def close(self) -> None:
        self._db.close()


def read_split(path: Path) -> tuple[list[Experience], list[Experience]]:
    """The windows to train on, and those of the events that are never trained on."""
    training: list[Experience] = []
    held_out: list[Experience] = []
    db = sqlite3.connect(path)
    for event, data in db.execute("SELECT event, data FROM windows ORDER BY id"):
        (training if event % HELD_OUT_EVERY else held_out).append(unpack(data))
    db.close()
    return training, held_out


def pack(experience: Experience) -> bytes:
    arrays = asdict(experience.window) | {"state": experience.state}
    arrays["features"] = arrays["features"].astype(np.float16)
    data = io.BytesIO()
    np.savez_compressed(data, allow_pickle=False, **arrays)
    return data.getvalue()


def unpack(data: bytes) -> Experience:
    arrays = {name: values.astype(np.float32) for name, values in np.load(io.BytesIO(data)).items()}
    state = arrays.pop("state")
    return Experience(Window(**arrays), state, time=0)
