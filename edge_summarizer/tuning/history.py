"""The lasting, bounded record of what a camera has shown: the paths and looks of visits, and no pictures."""

import random
import sqlite3
from collections import deque
from collections.abc import Sequence
from contextlib import closing
from datetime import datetime
from math import log
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge_summarizer.files import identity
from edge_summarizer.motion.view import View
from edge_summarizer.samples import SAMPLES_PER_SECOND
from edge_summarizer.select.nuisances import SAME_NUISANCE, is_protected, spot_distance, spot_of
from edge_summarizer.select.results import Trail
from edge_summarizer.select.timetable import HOUR_SECONDS
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.history_file import connect, pack, row_checksum, unpack
from edge_summarizer.tuning.mark_file import forget_marks

# Each pool is a sample of its own, so that nuisances cannot push subjects out.
POOL_SIZES = {"protected": 2000, "unnamed": 600}
DAY_SECONDS = 86_400
# A visit's chance of being in the sample falls to a third in this much watching.
FADING_SECONDS = 14 * DAY_SECONDS
OLDEST_SECONDS = 90 * DAY_SECONDS
MOST_VIEWS = 3
# Activity that never ends is cut into events too, or nothing could be held out.
LONGEST_EVENT_SECONDS = 10
RECENT_SECONDS, MOST_RECENT = 3600, 1000
STAY_MINUTES = 10
# A view's outlines are a running mean, from which someone who stood still has faded after this long.
FADED_SECONDS = 600


class Recent(NamedTuple):
    minute: int
    spot: np.ndarray
    subject: int


class History:
    """A sample of each view's visits, in which recent ones are likelier.

    Its clock counts the seconds that were watched, so a wrong wall clock can neither age nor preserve it.
    """

    def __init__(self, path: Path, seed: int | None = None) -> None:
        self._db, self._path = connect(path), path
        self._random = random.Random(seed)
        self.view: int | None = None
        self.visits = self.new_visits = self.added = 0
        self.hour: tuple[int, int] | None = None
        """The last view and hour that were noted as watched."""
        self._recent: deque[Recent] = deque(maxlen=MOST_RECENT)
        self._event: int = self._one("SELECT coalesce(max(event), 0) FROM memories")
        self.begin_stream()
        self._files = self._files_in_place()

    @property
    def is_in_place(self) -> bool:
        """SQLite goes on writing to files that were deleted."""
        return self._files == self._files_in_place()

    @property
    def outside_changes(self) -> int:
        """It changes when another process, such as `forget`, has written to the history."""
        return int(self._one("PRAGMA data_version"))

    def begin_stream(self, time: float = 0.0) -> None:
        """The history's clock goes on from this stream time, as with the next recording."""
        latest = "SELECT clock FROM memories UNION ALL SELECT clock FROM views"
        self._offset: float = self._one(f"SELECT coalesce(max(clock), 0) FROM ({latest})") - time
        self._event_span = (-np.inf, -np.inf)

    def recognise(self, view: View, time: float, captured: datetime | None = None) -> bool:
        """Files what follows under this view. Returns whether it is a new one, which starts with no history.

        A few views are kept, so a lorry in front of the lens, or the infrared, costs nothing.
        `captured` is the time at which it looked like this, for `forget`.
        """
        known = self._db.execute("SELECT id, outlines FROM views ORDER BY clock DESC").fetchall()
        shape = view.known.shape
        stored = ((at, np.nan_to_num(unpack(data, shape), posinf=0, neginf=0)) for at, data in known if data)
        found = next((at for at, outlines in stored if not view.differs(outlines, view.known)), None)
        # If the outlines of the last view were erased, the camera is taken not to have moved since.
        if found is None and known and not known[0]["outlines"]:
            found = known[0]["id"]
        clock, data = self._offset + time, pack(view.known)
        row = found, clock, data, row_checksum([clock, len(data)]), captured and captured.timestamp()
        self.view = self._db.execute("REPLACE INTO views VALUES (?, ?, ?, ?, ?, NULL)", row).lastrowid
        # By what they hold, or someone who wipes the lens would push out the view of many weeks.
        size = "SELECT count(*) FROM memories WHERE view = views.id"
        kept = f"SELECT id FROM views ORDER BY id = ? DESC, ({size}) DESC, clock DESC LIMIT {MOST_VIEWS}"
        self._db.execute(f"DELETE FROM views WHERE id NOT IN ({kept})", [self.view])
        for table in ("memories", "hours"):
            stale = f"DELETE FROM {table} WHERE clock < ? OR view NOT IN (SELECT id FROM views)"
            self._db.execute(stale, [clock - OLDEST_SECONDS])
        self._count()
        return found is None

    def recall_last_view(self) -> bool:
        """Takes up the view that was seen last, if there is one."""
        self.view = self._one("SELECT (SELECT id FROM views ORDER BY clock DESC, id DESC)")
        self._count()
        return self.view is not None

    def note_watching(self, time: float, captured: datetime) -> None:
        """Only the visits of an hour that was noted here say when subjects come."""
        hour = int(captured.timestamp() // HOUR_SECONDS)
        if self.view is not None and self.hour != (self.view, hour):
            self.hour = self.view, hour
            self._db.execute("REPLACE INTO hours VALUES (?, ?, ?)", [*self.hour, self._offset + time])

    def add(self, trail: Trail, captured: datetime | None) -> None:
        """`captured` is the time of its first row, for `forget`."""
        if self.view is None:
            return
        clock, seconds = self._offset + trail.time, len(trail.rows) / SAMPLES_PER_SECOND
        pool = "protected" if is_protected(trail.rows) else "unnamed"
        minutes = 0 if pool == "protected" else self._minutes_like(trail, clock)
        event = self._event_at(clock, seconds)
        # With Gumbel noise, the highest priorities are a sample weighted by exp(clock / FADING_SECONDS).
        priority = clock / FADING_SECONDS - log(self._random.expovariate(1))
        in_pool = "FROM memories WHERE view = ? AND pool = ?"
        count, lowest = self._db.execute(
            f"SELECT count(*), min(priority) {in_pool}", [self.view, pool]
        ).fetchone()
        if count >= POOL_SIZES[pool]:
            if priority <= lowest:
                return
            self._db.execute(f"DELETE {in_pool} AND priority = ?", [self.view, pool, lowest])
        first = captured.timestamp() if captured else None
        facts = self.view, pool, priority, clock, first, first and first + seconds, event, minutes
        data = pack(trail.rows)
        self._db.execute(
            "INSERT INTO memories VALUES (NULL, ?, ?, ?, ?, ?, ?, ?, ?, 1, ?, ?, NULL)",
            [*facts, data, row_checksum(facts, data)],
        )
        self.added += 1
        self._count()

    def expire(self, now_seconds: float, horizon_seconds: float) -> None:
        """Dates what is new by the folder's running clock, and erases what is older than its pictures."""
        for table in ("views", "memories"):
            undated = "stored_s IS NULL OR stored_s > ?1"
            self._db.execute(f"UPDATE {table} SET stored_s = ?1 WHERE {undated}", [now_seconds])
        expired = "FROM memories WHERE stored_s < ?"
        # An hour that outlived its visits would count as one in which nobody came.
        self._db.execute(f"DELETE FROM hours WHERE clock <= (SELECT max(clock) {expired})", [horizon_seconds])
        erased = self._db.execute(f"DELETE {expired}", [horizon_seconds]).rowcount
        if erased + _erase_outlines(self._db, "stored_s < ?", [horizon_seconds]):
            self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
            self._count()

    def mark_used(self, is_used: bool = True) -> None:
        update = "UPDATE memories SET is_new = :new WHERE is_new != :new AND view = :view"
        self._db.execute(update, {"new": not is_used, "view": self.view})
        self._count()

    def close(self) -> None:
        self._db.close()

    def _files_in_place(self) -> list[tuple[int, int] | None]:
        return [identity(Path(f"{self._path}{ending}")) for ending in ("", "-wal", "-shm")]

    def _minutes_like(self, trail: Trail, clock: float) -> int:
        """In how many minutes of the last hour the like of it was seen."""
        spot, now = spot_of(trail.rows), int(clock // 60)
        recent = [each for each in self._recent if (now - each.minute) * 60 < RECENT_SECONDS]
        minutes = set()
        if recent:
            is_alike = spot_distance(spot, np.stack([each.spot for each in recent])) < SAME_NUISANCE
            minutes = {each.minute for each, alike in zip(recent, is_alike, strict=True) if alike}
        # One who stays comes in pieces, but has not come back.
        has_stayed = any(
            each.subject == trail.subject and now - each.minute < STAY_MINUTES for each in recent
        )
        if now not in minutes and not has_stayed:
            self._recent.append(Recent(now, spot, trail.subject))
            minutes.add(now)
        return len(minutes)

    def _event_at(self, clock: float, seconds: float) -> int:
        """Visits end in another order than they begin, so this joins those that overlap the last event."""
        start, end = self._event_span
        if clock >= end or abs(clock - start) > LONGEST_EVENT_SECONDS:
            self._event += 1
            start = end = clock
        self._event_span = start, max(end, clock + seconds)
        return self._event

    def _count(self) -> None:
        self.visits, self.new_visits = self._db.execute(
            "SELECT count(*), coalesce(sum(is_new), 0) FROM memories WHERE view = ?",
            [self.view],
        ).fetchone()

    def _one(self, query: str) -> Any:
        return self._db.execute(query).fetchone()[0]


def forget(state_dir: Path, since: datetime, until: datetime) -> int:
    """Erases the visits that overlap that time, with their marks and hours. Returns how many visits."""
    folder = LearningFolder(state_dir)
    forget_marks(folder, since, until)
    if not (path := folder.visits_file).exists() and not folder.windows_files():
        return 0
    with closing(connect(path)) as db:
        db.execute("PRAGMA busy_timeout = 10000")
        erased = db.execute(
            "DELETE FROM memories WHERE last >= ? AND first <= ?", [since.timestamp(), until.timestamp()]
        )
        hours = [each.timestamp() // HOUR_SECONDS for each in (since, until)]
        db.execute("DELETE FROM hours WHERE hour BETWEEN ? AND ?", hours)
        stretch = [since.timestamp(), until.timestamp() + FADED_SECONDS]
        _erase_outlines(db, "saved IS NULL OR saved BETWEEN ? AND ?", stretch)
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        return erased.rowcount


def _erase_outlines(db: sqlite3.Connection, condition: str, values: Sequence[float]) -> int:
    """They show the silhouette of whoever stood still. The view's row stays, and with it its history."""
    views = db.execute(
        f"SELECT id, clock FROM views WHERE length(outlines) AND ({condition})", values
    ).fetchall()
    for view, clock in views:
        db.execute(
            "UPDATE views SET outlines = x'', checksum = ? WHERE id = ?", [row_checksum([clock, 0]), view]
        )
    return len(views)
