"""Removes a folder's oldest pictures: beyond an age, beyond a size, and when its disk runs short."""

import errno
import json
import logging
import math
import shutil
import sqlite3
from contextlib import suppress

from edge_summarizer.errors import UserError
from edge_summarizer.store.clock import DAY_SECONDS, HOST_CLOCKS, Clocks, ClockState, RunningClock
from edge_summarizer.store.damage import note_damage
from edge_summarizer.store.index import read_index
from edge_summarizer.store.ledger import Ledger
from edge_summarizer.store.records import RECORD_COLUMNS, PictureRecord, remove_picture
from edge_summarizer.store.store import ROW_BYTES, Store, StoreError
from edge_summarizer.store.upgrade import CLOCK_NAME

log = logging.getLogger(__name__)

PRUNE_EVERY_SECONDS = 60
SAVE_CLOCK_EVERY_SECONDS = 600
# A picture that could not be deleted is tried again, and a warning is repeated, this often.
RETRY_EVERY_SECONDS = 3600
# After the limits were lowered, the excess goes in steps that hold up no keyframe.
BATCH = 200
# The smaller of these stays free on the disk, for the index's log, for learning and for other programs.
RESERVE_BYTES, RESERVE_SHARE = 32 * 10**6, 1 / 8


class Retention:
    """Prunes what its store's own command wrote. Rows are in the order of their ids, and aged by `clock`.

    `horizon_seconds` is the reading before which everything has been pruned.
    """

    def __init__(self, store: Store, clock: RunningClock, days: float, size_bytes: float) -> None:
        self.clock, self.pruned, self.horizon_seconds = clock, 0, -math.inf
        self._store, self._days, self._size_bytes = store, days, size_bytes
        # The sizes of the pictures that could not be deleted, by row.
        self._stuck: dict[int, int] = {}
        self._due_seconds = self._retry_due_seconds = -math.inf
        self._warned: set[str] = set()
        self._picture_bytes = 0

    def prune(self, picture_bytes: int = 0) -> None:
        """Removes what is due, and makes room for a picture of that size. It is cheap to call."""
        now_seconds, self._picture_bytes = self.clock.now_seconds(), picture_bytes or self._picture_bytes
        if (
            now_seconds < self._due_seconds
            and not self._is_over()
            and not (picture_bytes and self._is_disk_short())
        ):
            return
        self._due_seconds = now_seconds + PRUNE_EVERY_SECONDS
        self.clock.check_wall_clock()
        # With no limit nothing is deleted, however full the disk is.
        if self._days == self._size_bytes == math.inf:
            return
        if now_seconds >= self._retry_due_seconds:
            self._stuck, self._warned, self._retry_due_seconds = {}, set(), now_seconds + RETRY_EVERY_SECONDS
        with suppress(StoreError):
            self._store.count_bytes()
        # The files go first: that frees room for the index, and a crash leaves no picture without a row.
        removed = self._remove_files(self._oldest_rows(), now_seconds)
        with self._store.transaction() as index:
            index.executemany("DELETE FROM keyframes WHERE id = ?", [(row_id,) for row_id in removed])
            self._prune_timeline(index)
        self.pruned += len(removed)
        self.clock.drop_pauses_before(self.horizon_seconds)

    def _oldest_rows(self) -> list[sqlite3.Row]:
        # A reader needs no free space, so this works even where the writer cannot open the index.
        with suppress(UserError), read_index(self._store.folder) as index:
            # The plus sign makes SQLite walk the rows in order, and not sort them all.
            return index.execute(
                f"SELECT {RECORD_COLUMNS} FROM keyframes WHERE +series IN ({self._store.own_series})"
                f" AND id NOT IN (SELECT value FROM json_each(?)) ORDER BY id LIMIT {BATCH}",
                (json.dumps(list(self._stuck)),),
            ).fetchall()
        self._store.disconnect()
        return []

    def _remove_files(self, rows: list[sqlite3.Row], now_seconds: float) -> list[int]:
        """Returns the ids of the rows whose pictures are gone."""
        removed: list[int] = []
        oldest_seconds = self.clock.ago_seconds(self._days * DAY_SECONDS)
        self.horizon_seconds = max(self.horizon_seconds, oldest_seconds)
        for row in rows:
            if (record := PictureRecord.of_row(row, self._store.folder)) is None:
                self._store.disconnect()
            elif (
                record.clock_s >= oldest_seconds and not self._is_over() and not self._must_make_room(record)
            ):
                return removed
            elif self._remove(row["id"], record):
                removed.append(row["id"])
                # A day whose pictures are gone must not look like a day on which nothing happened.
                self.horizon_seconds = max(self.horizon_seconds, record.clock_s)
        if len(rows) == BATCH:
            self._due_seconds = now_seconds
        return removed

    def _remove(self, row_id: int, record: PictureRecord) -> bool:
        try:
            remove_picture(self._store.folder, record.path)
        except OSError as error:
            if error.errno == errno.EROFS:
                raise StoreError(f"Cannot write to {self._store.folder}: {error.strerror}.") from None
            self._stuck[row_id] = record.size + ROW_BYTES
            note_damage(self._store.folder, f"{record.path} cannot be deleted ({error.strerror})")
            return False
        self._store.stored_bytes -= record.size + ROW_BYTES
        return True

    def _is_over(self) -> bool:
        """What cannot be deleted does not count, or it would cost every new picture its place."""
        return self._store.stored_bytes - sum(self._stuck.values()) > self._size_bytes

    def _must_make_room(self, oldest: PictureRecord) -> bool:
        """The last day's pictures stay, since it may be another program that fills the disk."""
        if not self._is_disk_short():
            return oldest.is_removed(self._store.folder)
        is_old = oldest.clock_s < self.clock.ago_seconds(DAY_SECONDS)
        outcome = "its oldest pictures go early" if is_old else "only the last day's pictures are left"
        if outcome not in self._warned:
            self._warned.add(outcome)
            advice = "Free some space, or keep less there"
            log.warning("The disk of %s is nearly full, so %s. %s.", self._store.folder, outcome, advice)
        return is_old

    def _is_disk_short(self) -> bool:
        with suppress(OSError):
            disk = shutil.disk_usage(self._store.folder)
            return disk.free < min(RESERVE_BYTES, RESERVE_SHARE * disk.total) + self._picture_bytes
        return False

    def _prune_timeline(self, index: sqlite3.Connection) -> None:
        """Visits and the record of erasures go with their spans."""
        with_spans = f"{self._store.own_series} AND EXISTS (SELECT 1 FROM spans WHERE series = id)"
        for (series,) in index.execute(with_spans).fetchall():
            query = "SELECT number FROM spans WHERE series = ? AND clock_s >= ? ORDER BY number"
            (first,) = index.execute(query, (series, self.horizon_seconds)).fetchone() or (math.inf,)
            for table, column in (("spans", "number"), ("visits", "span"), ("erasures", "span")):
                index.execute(f"DELETE FROM {table} WHERE series = ? AND {column} < ?", (series, first))
            query = "SELECT min(start) FROM spans WHERE series = ?"
            kept_from = index.execute(query, (series,)).fetchone()[0] or math.inf
            index.execute("DELETE FROM watched WHERE series = ? AND end < ?", (series, kept_from))
            shorten = "UPDATE OR IGNORE watched SET start = ?2 WHERE series = ?1 AND start < ?2"
            index.execute(shorten, (series, kept_from))


class SubscriberRetention(Retention):
    """A subscriber has no ledger, so its running clock is saved in a file of its own."""

    def __init__(self, store: Store, days: float, size_bytes: float, clocks: Clocks = HOST_CLOCKS) -> None:
        # The store is opened first, because the migration of an older folder sets its clock.
        with suppress(StoreError):
            store.count_bytes()
        self._file = Ledger(store.folder / CLOCK_NAME, ClockState, clocks)
        super().__init__(
            store, RunningClock(self._file.entry, store.latest_clock_seconds(), clocks), days, size_bytes
        )
        self.save_clock()

    def prune(self, picture_bytes: int = 0) -> None:
        super().prune(picture_bytes)
        if self.clock.now_seconds() >= self._save_due_seconds:
            self.save_clock()

    def save_clock(self) -> None:
        self._save_due_seconds = self.clock.now_seconds() + SAVE_CLOCK_EVERY_SECONDS
        # Without the file, pictures are only kept for longer.
        with suppress(OSError):
            self._file.save(self.clock.state())
