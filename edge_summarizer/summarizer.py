"""Turns samples into picks and passages, with no clock and no I/O. `Pipeline` runs it."""

from typing import Generic

from edge_summarizer.samples import S
from edge_summarizer.select.chooser import Chooser
from edge_summarizer.select.moments import HINDSIGHT_SECONDS
from edge_summarizer.select.policy import Policy
from edge_summarizer.select.results import Results
from edge_summarizer.select.routine import Routine
from edge_summarizer.watcher import Watcher


class Summarizer(Generic[S]):
    """The pure core: a watcher that finds subjects, and a chooser that picks their pictures."""

    def __init__(self, watcher: Watcher[S], policy: Policy) -> None:
        self.watcher = watcher
        self._chooser = Chooser[S](policy)
        self.adopt(policy)

    @property
    def waiting(self) -> list[S]:
        """The samples that may yet be picked. All others are done with, and none is cropped again."""
        return self._chooser.waiting + self.watcher.waiting

    def adopt(self, policy: Policy) -> None:
        """Rate the next window with `policy`. Waiting samples and the carried states stay."""
        self.policy = self._chooser.policy = policy
        self.watcher.visit_filter.routine = policy.routine or Routine([])

    def set_clock(self, stream_began: float | None) -> None:
        """The Unix time at which the samples' clock read 0. With None, no hour is unusual."""
        self._chooser.stream_began = stream_began

    def push(self, sample: S, lag_seconds: float = 0) -> Results[S]:
        results = Results[S]()
        for seen in self.watcher.push(sample, results, lag_seconds):
            self._chooser.push(seen, results)
        self._chooser.wait_until(sample.time - HINDSIGHT_SECONDS, results)
        return results

    def flush(self, is_end: bool = False) -> Results[S]:
        """Decides every waiting sample now. Subjects that stand still keep their ids, unless `is_end`."""
        results = Results[S]()
        for seen in self.watcher.flush(results, keep_resting=not is_end):
            self._chooser.push(seen, results)
        self._chooser.flush(results)
        return results
