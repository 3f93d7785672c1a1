"""A daemon's state folder."""

import logging
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from datetime import datetime

from edge_summarizer.config.schema import Config
from edge_summarizer.errors import UserError
from edge_summarizer.files import FolderInUse
from edge_summarizer.messages.message import Header, Keyframe, Span, SubjectMessage, new_series_id
from edge_summarizer.store.budget import REMEMBERED_OFFERS
from edge_summarizer.store.clock import HOST_CLOCKS, Clocks, RunningClock
from edge_summarizer.store.index import read_index
from edge_summarizer.store.ledger import Ledger, LedgerEntry
from edge_summarizer.store.marks import RunMarks
from edge_summarizer.store.orphans import report_orphans
from edge_summarizer.store.recorder import Recorder, offer_of
from edge_summarizer.store.records import RECORD_COLUMNS, PictureRecord
from edge_summarizer.store.retention import SAVE_CLOCK_EVERY_SECONDS, Retention
from edge_summarizer.store.store import StoreError
from edge_summarizer.store.visits import end_open_visits, is_erased

log = logging.getLogger(__name__)

TRIAL_EVERY_SECONDS = 10
EXAMINE_EVERY_SECONDS = 60
# The ledger reserves subject ids ahead of their use, so a crash skips up to this many and repeats none.
SPARE_SUBJECT_IDS = 1000


class StateRecorder(Recorder):
    """A daemon's recorder. It carries its series across restarts, prunes, and outlives a bad disk."""

    origin = "run"

    def __init__(self, config: Config, clocks: Clocks = HOST_CLOCKS) -> None:
        super().__init__(config.state_dir, config.camera.name, config.budget)
        self.unstored = 0
        self.is_failing = False
        self._trial_due_seconds = self._repair_due_seconds = 0.0
        self._picture_bytes = 0
        self._has_budget = any(dict(config.budget).values())
        try:
            self._resume(clocks)
        except BaseException:
            self.store.close()
            raise
        self.retention = Retention(self.store, self.clock, config.retention.days, config.retention.size)
        self._save_ledger()
        report_orphans(self.store.folder, clocks.wall_ns() / 1e9, self.clock.now_seconds())

    @property
    def pruned(self) -> int:
        return self.retention.pruned

    def record(self, keyframe: Keyframe, now_seconds: float) -> Header | None:
        unstored_before = self.unstored
        header = super().record(keyframe, now_seconds)
        if header is None or self._save_ledger() or self.unstored == unstored_before:
            return header
        if self._saved is None:
            return header
        # The number is recorded nowhere, so a restart would use it again. A new series is always safe.
        self._begin_series()
        self.newest = 1
        return self._numbered(header, 1)

    def subject_id(self, core_id: int) -> int:
        """It may begin a new series, so read `series` afterwards."""
        number = super().subject_id(core_id)
        if self._saved and number > self._saved.reserved_subjects and not self._save_ledger():
            self._begin_series()
        return number

    def keep_visit(self, message: SubjectMessage) -> None:
        with self._surviving_the_disk():
            super().keep_visit(message)

    def admit_early(self, size: int, now_seconds: float) -> bool:
        """Whether the budget has room for an early picture. If so, it is charged, also across a restart."""
        is_sent = self._budget.admit_extra(size, now_seconds)
        if is_sent and self._has_budget:
            self._save_ledger()
        return is_sent

    def is_erased(self, core_id: int | None, since: datetime, until: datetime) -> bool:
        """Whether `forget` has erased that time, or the subject that the summarizer knows by that number."""
        subject = None if core_id is None else self._subject_offset + core_id
        with suppress(UserError), read_index(self.store.folder) as index:
            return is_erased(index, self.series, subject, since.timestamp(), until.timestamp())
        return False

    def renumber_if_restored(self, marks: Iterable[tuple[int, str]]) -> None:
        """If a subscriber proves that it had these numbers before, their keyframes move to a new series.

        A disk image that was put back leaves no other trace.
        """
        series, newest = self.series, self.newest
        fork = self._marks.fork(series, newest, marks)
        if fork is None:
            return
        log.warning("A subscriber shows that %s was restored. A new series begins.", self.store.folder)
        self._leave_series()
        self.newest = newest - fork
        with self._surviving_the_disk():
            self.store.move_to_series(series, fork, lambda old: self._numbered(old, old.sequence - fork))
        self._save_ledger()

    def repair(self) -> bool:
        """Examines the index, which a reader found fault with. Returns whether it was rebuilt."""
        before, now_seconds = self.store.rebuilds, self.clock.now_seconds()
        if now_seconds >= self._repair_due_seconds:
            self.store.disconnect()
            with self._surviving_the_disk(), self.store.transaction():
                pass
            if self.store.rebuilds == before:
                self._repair_due_seconds = now_seconds + EXAMINE_EVERY_SECONDS
        return self.store.rebuilds > before

    def tend(self, now_seconds: float) -> None:
        """Prunes, and notices a folder that was emptied or a disk that is back. It is cheap to call."""
        if self.is_failing and now_seconds >= self._trial_due_seconds:
            self._trial_due_seconds = now_seconds + TRIAL_EVERY_SECONDS
            with suppress(StoreError):
                self.store.try_writing(self._picture_bytes)
                if self._save_ledger():
                    self._note_recovery()
        elif not self.is_failing and self._ledger.is_gone:
            self._save_ledger()
            with self._surviving_the_disk():
                self.store.count_bytes()
        self.prune()

    def prune(self) -> None:
        with self._surviving_the_disk():
            self.retention.prune()

    def close(self) -> None:
        self._save_ledger(spare_ids=0)
        super().close()

    @property
    def _saved(self) -> LedgerEntry | None:
        """The ledger's entry, if a restart would carry on with this series."""
        entry = self._ledger.entry
        return entry if entry and entry.series == self.series else None

    def _begin_series(self) -> None:
        log.error("Cannot record sequence numbers in %s. A new series begins.", self.store.folder)
        self._leave_series()

    def _leave_series(self) -> None:
        self.series, self.newest, self._marks = new_series_id(), 0, RunMarks("", [], 0)

    def _numbered(self, header: Header, sequence: int) -> Header:
        return self._marks.stamp(super()._numbered(header, sequence))

    def _resume(self, clocks: Clocks) -> None:
        self._ledger = Ledger(self.store.folder / "ledger", LedgerEntry, clocks)
        saved = self._ledger.entry
        if saved:
            self._budget.cap.spent = list(saved.spent)
        if self._ledger.is_copy:
            log.warning("%s was copied or restored. A new series begins.", self.store.folder)
        elif saved and saved.camera == self.camera:
            self.series, self.newest, self.journal.last_number = saved.series, saved.newest, saved.last_span
            self.last_subject = saved.reserved_subjects
            self.begin_subjects()
        with self._surviving_the_disk(), self.store.transaction() as index:
            end_open_visits(index)
        self.clock = RunningClock(saved, self.store.latest_clock_seconds(), clocks)
        with suppress(UserError):
            self._resume_from_index()
        resumed = self._saved
        self._marks = RunMarks(
            resumed.secret if resumed else "", resumed.runs if resumed else [], self.newest
        )

    def _resume_from_index(self) -> None:
        """Takes in recent scores, and what the ledger lacks."""
        with read_index(self.store.folder) as index:
            rows = index.execute(
                f"SELECT {RECORD_COLUMNS} FROM keyframes WHERE +series IN ({self.store.own_series})"
                f" ORDER BY id DESC LIMIT {REMEMBERED_OFFERS}"
            ).fetchall()
            for row in reversed(rows):
                record = PictureRecord.of_row(row, self.store.folder)
                if not record:
                    continue
                header = record.parsed_header()
                offer = offer_of(header, record.size, min(record.clock_s, self.clock.now_seconds()))
                self._budget.recall(offer, is_sent=header.sequence > 0)
                if header.series == self.series and header.sequence > self.newest:
                    self._budget.cap.charge(offer.time_seconds, offer.size)
                    self.newest = header.sequence
            newest, last_span = index.execute(
                "SELECT (SELECT newest FROM series WHERE id = :id AND newest BETWEEN 0 AND 1 << 40),"
                " (SELECT max(number) FROM spans WHERE series = :id AND number < 1 << 40)",
                {"id": self.series},
            ).fetchone()
        self.newest = max(self.newest, int(newest or 0))
        self.journal.last_number = max(self.journal.last_number, int(last_span or 0))

    def _keep(self, header: Header, jpeg: bytes, now_seconds: float) -> None:
        self._picture_bytes = len(jpeg)
        with suppress(StoreError):
            self.retention.prune(len(jpeg))
        try:
            super()._keep(header, jpeg, now_seconds)
        except StoreError as error:
            self.unstored += 1
            self._note_failure(error)
            return
        self._note_recovery()

    def _keep_spans(self, spans: list[Span]) -> None:
        with self._surviving_the_disk():
            super()._keep_spans(spans)
        saved = self._ledger.entry
        if (
            not saved
            or saved.last_span < spans[-1].number
            or self._now_seconds > saved.clock_s + SAVE_CLOCK_EVERY_SECONDS
        ):
            self._save_ledger()

    def _save_ledger(self, spare_ids: int = SPARE_SUBJECT_IDS) -> bool:
        entry = LedgerEntry(
            **dict(self.clock.state()),
            camera=self.camera,
            series=self.series,
            newest=self.newest,
            last_span=self.journal.last_number,
            reserved_subjects=self.last_subject + spare_ids,
            secret=self._marks.secret,
            runs=tuple(self._marks.runs),
            spent=self._budget.cap.spent,
        )
        with self._surviving_the_disk():
            self.store.hold()
            self._ledger.save(entry)
            return True
        return False

    @contextmanager
    def _surviving_the_disk(self) -> Iterator[None]:
        try:
            yield
        except (StoreError, FolderInUse, OSError) as error:
            self._note_failure(error)

    def _note_failure(self, error: Exception) -> None:
        if not self.is_failing:
            log.error("Keyframes go out live but may not be stored. %s", error)
        self.is_failing = True

    def _note_recovery(self) -> None:
        if self.is_failing:
            log.info("Keyframes are being stored again.")
        self.is_failing = False
