"""Fine-tuning while the camera is idle. Nothing that goes wrong here may stop keyframes."""

import logging
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, suppress

from edge_summarizer.config.schema import Config
from edge_summarizer.samples import S
from edge_summarizer.summary.summarizer import Step, Summarizer
from edge_summarizer.tuning.experience import ExperienceStore
from edge_summarizer.tuning.folder import Entry, LearningFolder
from edge_summarizer.tuning.metrics import TuningMetrics
from edge_summarizer.tuning.process import HOST_LOCK, Trainer, start_trainer

log = logging.getLogger(__name__)

# About a minute and a half of activity, and more than enough events to hold one out.
LEAST_NEW_WINDOWS = 80
RETRY_SECONDS = 60.0


class IdleTuning:
    def __init__(
        self, config: Config, backbone: str, metrics: TuningMetrics, lock_name: str = HOST_LOCK
    ) -> None:
        self._config, self._backbone, self._metrics, self._lock_name = config, backbone, metrics, lock_name
        self._folder = LearningFolder(config.state_dir)
        self._store: ExperienceStore | None = None
        self._history_stamp: int | None = None
        self._active_time = self._due_time = self._retry_time = -float("inf")
        self.trainer: Trainer | None = None

    def note(self, step: Step[S], now: float) -> None:
        if step.activity:
            self._active_time = now
            if self.trainer:
                self.trainer.interrupt()
        for experience in step.experiences if self._config.finetune.enabled else ():
            is_stored = False
            with self._surviving(now):
                is_stored = self._store is not None and self._store.add(experience)
            self._metrics.dropped_windows.inc(not is_stored)

    def tick(self, summarizer: Summarizer[S], now: float) -> None:
        """Call before the first sample, and then about once a second. `now` is monotonic."""
        if self._history_stamp is None:
            self._active_time = self._due_time = now
        if now < self._retry_time:
            return
        with self._surviving(now):
            self._follow_history(summarizer)
            if self.trainer and (entry := self.trainer.result()):
                self.trainer = None
                self._conclude(entry)
                self._follow_history(summarizer)
            if self._config.finetune.enabled:
                self._start_if_due(now)

    def close(self) -> None:
        if self.trainer:
            self.trainer.stop()
        if self._store:
            self._store.close()

    def _start_if_due(self, now: float) -> None:
        if self._store is None:
            self._folder.path.mkdir(mode=0o750, parents=True, exist_ok=True)
            self._store = ExperienceStore(self._folder.experience_file, self._backbone)
        if self._store.new_windows < LEAST_NEW_WINDOWS:
            self._due_time = now
        elif not self.trainer and now - self._active_time >= self._config.finetune.idle_seconds:
            self.trainer = start_trainer(self._config.state_dir, self._backbone, self._lock_name)
        self._metrics.waiting_seconds.set(now - self._due_time)

    def _conclude(self, entry: Entry) -> None:
        self._metrics.count(entry)
        if entry.outcome == "interrupted":
            return
        if self._store:
            self._store.mark_used()
        self._folder.record(entry, self._backbone)
        log.log(
            logging.WARNING if entry.outcome == "failed" else logging.INFO,
            "Fine-tuning: %s",
            entry.describe(),
        )

    def _follow_history(self, summarizer: Summarizer[S]) -> None:
        """The history changes with a finished run, and with `policy --reset`."""
        file = self._folder.history_file
        stamp = file.stat().st_mtime_ns if file.exists() else 0
        if stamp != self._history_stamp:
            self._history_stamp = stamp
            summarizer.adopt(self._folder.policy(self._backbone))
            # A run that began at the policy before a reset would bring that policy back.
            if self.trainer:
                self.trainer.abandon()

    @contextmanager
    def _surviving(self, now: float) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            log.warning("Fine-tuning pauses for a minute: %s", error)
            self._retry_time = now + RETRY_SECONDS
            with suppress(OSError, sqlite3.Error):
                store, self._store = self._store, None
                if store:
                    store.close()
                if getattr(error, "sqlite_errorname", "") in ("SQLITE_CORRUPT", "SQLITE_NOTADB"):
                    for file in self._folder.path.glob(self._folder.experience_file.name + "*"):
                        file.unlink()
