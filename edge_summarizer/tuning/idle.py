"""Fine-tuning while the camera is idle. Nothing that goes wrong here may stop keyframes."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from math import inf
from pathlib import Path

from edge_summarizer.config.schema import Config
from edge_summarizer.files import FOLDER_MODE
from edge_summarizer.motion.view import View
from edge_summarizer.samples import SAMPLES_PER_SECOND, S
from edge_summarizer.select.results import Results, Trail
from edge_summarizer.store.index import SQLITE_FAILURES
from edge_summarizer.store.state import StateRecorder
from edge_summarizer.summarizer import Summarizer
from edge_summarizer.tuning.folder import LearningFolder, NewerFormat, TuningRun
from edge_summarizer.tuning.history import History
from edge_summarizer.tuning.metrics import TuningMetrics
from edge_summarizer.tuning.process import HOST_LOCK, Trainer, start_trainer
from edge_summarizer.tuning.recall import read_routine
from edge_summarizer.tuning.repair import repair_history

log = logging.getLogger(__name__)

# A run is due when this much of the history is new, or after a day with a little.
LEAST_NEW_VISITS, LEAST_NEW_SHARE = 30, 0.25
LEAST_NEW_VISITS_A_DAY = 5
# A camera that is never idle gets a run that does not yield, so that it has one within each day.
LONGEST_WAIT_SECONDS, LEAST_WAIT_SECONDS = 20 * 3600, 3 * 3600
# A view changes with the light, so what is stored of it must be recent.
VIEW_SAVE_SECONDS = 600.0
RETRY_SECONDS = EXPIRY_SECONDS = 60.0
WARNING_SECONDS = 3600.0
# The routine is read anew each hour, and when this share of the history is new.
REREAD_SHARE = 0.05


class IdleTuning:
    """Keeps the camera's history, starts and stops its trainer, and swaps accepted policies in."""

    def __init__(
        self,
        config: Config,
        backbone: str,
        metrics: TuningMetrics,
        lock_name: str = HOST_LOCK,
        recorder: StateRecorder | None = None,
    ) -> None:
        """The history keeps nothing that `recorder` has pruned, or that was erased from its folder."""
        self._recorder = recorder
        self._config, self._backbone, self._metrics, self._lock_name = config, backbone, metrics, lock_name
        self._folder = LearningFolder(config.state_dir)
        self._history: History | None = None
        self._view: View | None = None
        self._view_id: int | None = None
        self._followed: tuple[int, int | None] | None = None
        self._busy_time = self._due_time = self._run_time = self._view_time = self._retry_time = -inf
        self._warning_time = self._expiry_time = -inf
        self._stream_time = 0.0
        self._is_overdue = False
        self._routine_stamp: object = None
        self._marks_stamp: int | None = None
        self._added_when_read = 0
        self.trainer: Trainer | None = None

    def note(self, results: Results[S], now: float, stream_time: float) -> None:
        self._stream_time = stream_time
        if results.is_busy:
            self._busy_time = now
            if self.trainer and not self._is_overdue:
                self.trainer.interrupt()
        if self._history and self._config.finetune.enabled:
            with self._surviving(now):
                self._history.note_watching(stream_time, datetime.now(UTC))
        for trail in results.trails if self._config.finetune.enabled else ():
            captured = datetime.now(UTC) - timedelta(seconds=stream_time - trail.time)
            if self._is_erased(trail, captured):
                continue
            is_stored = False
            with self._surviving(now):
                if self._history:
                    self._history.add(trail, captured)
                    is_stored = True
            self._metrics.dropped_visits.inc(not is_stored)

    def tick(self, summarizer: Summarizer[S], now: float) -> None:
        """Call before the first sample, and then about once a second. `now` is monotonic."""
        if self._run_time == -inf:
            self._busy_time = self._due_time = self._run_time = now
        if now < self._retry_time:
            return
        with self._surviving(now):
            self._follow_log(summarizer)
            if self._config.finetune.enabled:
                self._follow_view(summarizer, now)
                self._follow_log(summarizer)
                if self.trainer and (entry := self.trainer.result()):
                    self._conclude(entry, now)
                self._follow_log(summarizer)
                self._start_if_due(now)
            self._expire(now)
            self._follow_history(summarizer)

    def close(self) -> None:
        if self.trainer:
            self.trainer.stop()
        if self._history:
            self._history.close()

    def _is_erased(self, trail: Trail, captured: datetime) -> bool:
        until = captured + timedelta(seconds=len(trail.rows) / SAMPLES_PER_SECOND)
        return self._recorder is not None and self._recorder.is_erased(trail.subject, captured, until)

    def _expire(self, now: float) -> None:
        """Also with fine-tuning turned off, if there is a history from before."""
        if self._recorder and now >= self._expiry_time and self._folder.visits_file.exists():
            self._expiry_time = now + EXPIRY_SECONDS
            self._history = self._history or open_history(self._folder)
            self._history.expire(self._recorder.clock.now_seconds(), self._recorder.retention.horizon_seconds)

    def _follow_view(self, summarizer: Summarizer[S], now: float) -> None:
        if self._history and not self._history.is_in_place:
            log.warning("%s was deleted or replaced. Opening it anew.", self._folder.visits_file)
            self._close_history()
        if self._history is None:
            self._history, self._view = open_history(self._folder), None
            self._history.begin_stream(self._stream_time)
        view = summarizer.watcher.motion.view
        if view and (view is not self._view or now - self._view_time >= VIEW_SAVE_SECONDS):
            if (
                self._history.recognise(view, self._stream_time, datetime.now(UTC))
                and self._view_id is not None
            ):
                log.info("The camera shows a new view, so learning starts again")
            tuned = self._folder.run_log().tuned if self._view_id not in (None, self._history.view) else None
            if tuned and tuned.view != self._history.view:
                # There is one tuned policy, and another view has it. This one's history can make it again.
                self._history.mark_used(False)
            self._view, self._view_id, self._view_time = view, self._history.view, now

    def _follow_log(self, summarizer: Summarizer[S]) -> None:
        """The policy changes with a finished run, with `policy --reset`, and with the view."""
        stamp = changed_ns(self._folder.log_file)
        # With the factory policy in use, merely getting to know the view changes nothing.
        is_same = self._followed == (stamp, None) and not summarizer.policy.version
        if (stamp, self._view_id) != self._followed and not is_same:
            policy = self._folder.policy(self._backbone, self._view_id)
            summarizer.adopt(replace(policy, routine=summarizer.policy.routine))
            # A run that began before a reset or a move would bring back what no longer holds.
            if self.trainer:
                self.trainer.abandon()
        self._followed = stamp, self._view_id

    def _follow_history(self, summarizer: Summarizer[S]) -> None:
        """Reading the routine takes a moment, so it is read anew only when it may have changed much."""
        history, marks = self._history, changed_ns(self._folder.marks_file)
        if history and self._marks_stamp not in (None, marks):
            # The reward has changed, so the whole history is worth learning again.
            history.mark_used(False)
        stamp = (self._view_id, marks, history and (id(history), history.hour, history.outside_changes))
        has_grown = history and history.added - self._added_when_read > REREAD_SHARE * history.visits
        if stamp != self._routine_stamp or has_grown:
            routine = read_routine(self._folder, self._backbone, self._view_id)
            summarizer.adopt(replace(summarizer.policy, routine=routine))
            self._routine_stamp, self._marks_stamp = stamp, marks
            self._added_when_read = history.added if history else 0

    def _start_if_due(self, now: float) -> None:
        if not (self._history and self._view_id and is_due(self._history, now - self._run_time)):
            self._due_time = now
        elif not self.trainer:
            self._is_overdue = (
                now - self._run_time >= LONGEST_WAIT_SECONDS and now - self._due_time >= LEAST_WAIT_SECONDS
            )
            if self._is_overdue or now - self._busy_time >= self._config.finetune.idle_seconds:
                self.trainer = start_trainer(
                    self._config.state_dir, self._backbone, self._view_id, self._lock_name
                )
        self._metrics.waiting_seconds.set(now - self._due_time)

    def _conclude(self, entry: TuningRun, now: float) -> None:
        self.trainer = None
        self._metrics.count(entry)
        if entry.outcome == "interrupted":
            return
        self._run_time = now
        if self._history:
            self._history.mark_used()
        self._folder.record(entry, self._backbone, self._view_id or 0)
        level = logging.WARNING if entry.outcome == "failed" else logging.INFO
        log.log(level, "Fine-tuning: %s", entry.describe())

    @contextmanager
    def _surviving(self, now: float) -> Iterator[None]:
        try:
            yield
        except NewerFormat as error:
            log.warning("Fine-tuning is off: %s", error)
            self._retry_time = inf
        # A row that rots in use may hold any type. The history is repaired when it is opened again.
        except (OSError, ValueError, TypeError, sqlite3.Error, *SQLITE_FAILURES) as error:
            if now >= self._warning_time:
                log.warning("Fine-tuning pauses for a minute: %s", error)
                self._warning_time = now + WARNING_SECONDS
            self._retry_time = now + RETRY_SECONDS
            self._close_history()

    def _close_history(self) -> None:
        history, self._history = self._history, None
        if history:
            with suppress(OSError, sqlite3.Error):
                history.close()


def open_history(folder: LearningFolder, seed: int | None = None) -> History:
    folder.path.mkdir(FOLDER_MODE, parents=True, exist_ok=True)
    repair_history(folder)
    return History(folder.visits_file, seed)


def changed_ns(file: Path) -> int:
    with suppress(OSError):
        return file.stat().st_mtime_ns
    return 0


def is_due(history: History, seconds_since_run: float) -> bool:
    if history.visits < LEAST_NEW_VISITS:
        return False
    if seconds_since_run >= LONGEST_WAIT_SECONDS:
        return history.new_visits >= LEAST_NEW_VISITS_A_DAY
    return history.new_visits >= max(LEAST_NEW_VISITS, LEAST_NEW_SHARE * history.visits)
