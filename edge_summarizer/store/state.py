"""A daemon's state folder."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from edge_summarizer.config.schema import Config
from edge_summarizer.messages.message import Header, Keyframe, Span, SubjectMessage, new_series_id
from edge_summarizer.store.budget import REMEMBERED_OFFERS
from edge_summarizer.store.index import INDEX_NAME, read_index
from edge_summarizer.store.ledger import HOST_CLOCKS, Clocks, Entry, Ledger, RunningClock
from edge_summarizer.store.recorder import Recorder, offer_of
from edge_summarizer.store.store import BATCH, OWN_SERIES, ROW_SIZE, StoreError
from edge_summarizer.store.visits import end_open_visits

log = logging.getLogger(__name__)

SAVE_CLOCK_EVERY_S = 600
PRUNE_EVERY_S = 60
# The ledger reserves subject ids ahead of their use, so a crash skips up to this many and repeats none.
SPARE_SUBJECT_IDS = 1000


class StateRecorder(Recorder):
    """A daemon's recorder. It carries its series across restarts, prunes, and outlives a full disk."""

    origin = "run"

    def __init__(self, config: Config, clocks: Clocks = HOST_CLOCKS) -> None:
        super().__init__(config.state_dir, config.camera.name, config.budget)
        self.unstored = 0
        self.pruned = 0
        self.stored_bytes = 0
        self.is_failing = False
        self._retention = config.retention
        self._prune_due_s = 0.0
        self._may_renumber = True
        try:
            self._resume(clocks)
        except BaseException:
            self.store.close()
            raise
        self._save_ledger()

    def record(self, keyframe: Keyframe, now_s: float) -> Header | None:
        unstored_before = self.unstored
        header = super().record(keyframe, now_s)
        if header is None or self._save_ledger() or self.unstored == unstored_before:
            return header
        if self._saved is None:
            return header
        # The number is recorded nowhere, so a restart would use it again. A new series is always safe.
        self._begin_series()
        self.newest = 1
        return header.model_copy(update={"series": self.series, "sequence": 1})

    def subject_id(self, core_id: int) -> int:
        """It may begin a new series, so read `series` afterwards."""
        number = super().subject_id(core_id)
        if self._saved and number > self._saved.reserved_subjects and not self._save_ledger():
            self._begin_series()
        return number

    def keep_visit(self, message: SubjectMessage) -> None:
        with self._surviving_the_disk():
            super().keep_visit(message)

    def renumber(self) -> None:
        """Moves this run's keyframes to a new series, since a subscriber has had their numbers before.

        A disk image that was put back leaves no other trace. Once is enough, whatever peers claim.
        """
        if not self._may_renumber:
            return
        self._may_renumber = False
        log.warning(
            "A subscriber is ahead of %s, so it was restored. A new series begins.", self.store.folder
        )
        series = new_series_id()
        with self._surviving_the_disk():
            self.store.move_to_series(self.series, self._resumed_at, series)
        self.series, self.newest = series, self.newest - self._resumed_at
        self._save_ledger()

    def prune(self, now_s: float) -> None:
        """Costs nothing unless something is due."""
        is_over = self.stored_bytes > self._retention.size
        if is_over or now_s >= self._prune_due_s:
            self._prune_due_s = now_s + PRUNE_EVERY_S
            with self._surviving_the_disk():
                count, freed = self.store.prune(self._retention, self.stored_bytes, now_s)
                self.pruned += count
                self.stored_bytes -= freed
                if count == BATCH:
                    self._prune_due_s = now_s

    def close(self) -> None:
        self._save_ledger(spare_ids=0)
        super().close()

    @property
    def _saved(self) -> Entry | None:
        """The ledger's entry, if a restart would carry on with this series."""
        entry = self._ledger.entry
        return entry if entry and entry.series == self.series else None

    def _begin_series(self) -> None:
        log.error("Cannot record sequence numbers in %s. A new series begins.", self.store.folder)
        self.series, self.newest, self._may_renumber = new_series_id(), 0, False

    def _resume(self, clocks: Clocks) -> None:
        self._ledger = Ledger(self.store.folder, clocks)
        saved = self._ledger.entry
        if saved:
            self._budget.spent = list(saved.spent)
        if self._ledger.is_copy:
            log.warning("%s was copied or restored. A new series begins.", self.store.folder)
        elif saved and saved.camera == self.camera:
            self.series, self.newest, self.journal.last_number = saved.series, saved.newest, saved.last_span
            self.last_subject = saved.reserved_subjects
            self.begin_subjects()
        with self._surviving_the_disk(), self.store.transaction() as index:
            end_open_visits(index)
        latest_s = self._resume_from_index() if (self.store.folder / INDEX_NAME).exists() else 0.0
        self.clock = RunningClock(saved, latest_s, clocks)
        self._resumed_at = self.newest

    def _resume_from_index(self) -> float:
        """Takes in recent scores, and what the ledger lacks. Returns the latest clock reading."""
        with read_index(self.store.folder) as index:
            latest = index.execute(
                f"SELECT header, size, clock_s FROM keyframes WHERE +series IN {OWN_SERIES}"
                f" ORDER BY id DESC LIMIT {REMEMBERED_OFFERS}"
            )
            for text, size, clock_s in reversed(latest.fetchall()):
                header = Header.model_validate_json(text)
                self._budget.recall(offer_of(header, size, clock_s), is_sent=header.sequence > 0)
            for text, size, clock_s in index.execute(
                "SELECT header, size, clock_s FROM keyframes WHERE series = ? AND sequence > ?"
                " ORDER BY sequence",
                (self.series, self.newest),
            ):
                self._budget.charge(clock_s, offer_of(Header.model_validate_json(text), size, clock_s).size)
            newest, last_span = index.execute(
                "SELECT (SELECT newest FROM series WHERE id = :id),"
                " (SELECT max(number) FROM spans WHERE series = :id)",
                {"id": self.series},
            ).fetchone()
            self.newest = max(self.newest, newest or 0)
            self.journal.last_number = max(self.journal.last_number, last_span or 0)
            self.stored_bytes, latest_s = index.execute(
                f"SELECT coalesce(sum(size + {ROW_SIZE}), 0), max(clock_s) FROM keyframes"
                f" WHERE +series IN {OWN_SERIES}"
            ).fetchone()
        return float(latest_s or 0)

    def _keep(self, header: Header, jpeg: bytes, now_s: float) -> None:
        try:
            super()._keep(header, jpeg, now_s)
        except StoreError as error:
            self.unstored += 1
            self._note_failure(error)
            return
        self.stored_bytes += len(jpeg) + ROW_SIZE
        if self.is_failing:
            log.info("Keyframes are being stored again.")
        self.is_failing = False

    def _keep_spans(self, spans: list[Span]) -> None:
        with self._surviving_the_disk():
            super()._keep_spans(spans)
        saved = self._ledger.entry
        if (
            not saved
            or saved.last_span < spans[-1].number
            or self._now_s > saved.clock_s + SAVE_CLOCK_EVERY_S
        ):
            self._save_ledger()

    def _save_ledger(self, spare_ids: int = SPARE_SUBJECT_IDS) -> bool:
        entry = Entry(
            camera=self.camera,
            series=self.series,
            newest=self.newest,
            last_span=self.journal.last_number,
            reserved_subjects=self.last_subject + spare_ids,
            spent=self._budget.spent,
            clock_s=self.clock.now_s(),
            boot=self.clock.boot,
            monotonic_s=self.clock.monotonic_s(),
        )
        with self._surviving_the_disk():
            self._ledger.save(entry)
            return True
        return False

    @contextmanager
    def _surviving_the_disk(self) -> Iterator[None]:
        try:
            yield
        except (StoreError, OSError) as error:
            self._note_failure(error)

    def _note_failure(self, error: Exception) -> None:
        if not self.is_failing:
            log.error("Keyframes go out live but may not be stored. %s", error)
        self.is_failing = True
