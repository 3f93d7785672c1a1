"""Samples in, keyframes out. The daemon and `summarize` both run this."""

from collections.abc import Sequence
from typing import Generic

from edge_summarizer.gate.gate import Polygon
from edge_summarizer.samples import Encode, S
from edge_summarizer.summary.chooser import Chooser, Step
from edge_summarizer.summary.moments import Moment, NewView
from edge_summarizer.summary.policy import Scores
from edge_summarizer.summary.watcher import Watcher

__all__ = ["Step", "Summarizer"]


class Summarizer(Generic[S]):
    def __init__(
        self, encode: Encode, policy: Scores, sensitivity: float = 0.5, ignore: Sequence[Polygon] = ()
    ) -> None:
        self._watcher = Watcher[S](encode, sensitivity, ignore)
        self._chooser = Chooser[S](policy)

    @property
    def policy(self) -> Scores:
        return self._chooser.policy

    def adopt(self, policy: Scores) -> None:
        """Score the next window with `policy`. Waiting samples and the carried state stay."""
        self._chooser.policy = policy

    def push(self, sample: S) -> Step[S]:
        embedded_before = self._watcher.embedded
        step = self._choose(self._watcher.push(sample))
        step.activity, step.embedded = self._watcher.activity, self._watcher.embedded - embedded_before
        return step

    def flush(self) -> Step[S]:
        """Decide every waiting sample without more look-ahead. Pushing may go on afterwards."""
        step = self._choose(self._watcher.flush())
        self._chooser.flush(step)
        return step

    def _choose(self, seen: Sequence[Moment[S] | NewView[S]]) -> Step[S]:
        step = Step[S]()
        for item in seen:
            self._chooser.push(item, step)
        return step
