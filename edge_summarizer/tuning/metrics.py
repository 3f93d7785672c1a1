"""The metrics of fine-tuning."""

from typing import get_args

from prometheus_client import CollectorRegistry, Counter, Gauge

from edge_summarizer.tuning.folder import Outcome, TuningRun

PREFIX = "edge_summarizer_finetune_"


class TuningMetrics:
    def __init__(self, registry: CollectorRegistry, camera: str) -> None:
        self._camera = camera
        self._runs = Counter(
            PREFIX + "runs_total", "Fine-tuning runs", ["camera", "outcome"], registry=registry
        )
        for outcome in get_args(Outcome):
            self._runs.labels(camera, outcome)
        self._reward = Gauge(
            PREFIX + "reward",
            "Reward on held-out events in the last run",
            ["camera", "policy"],
            registry=registry,
        )
        self.waiting_seconds = Gauge(
            PREFIX + "waiting_seconds",
            "How long a due run has waited for an idle spell",
            ["camera"],
            registry=registry,
        ).labels(camera)
        self.dropped_visits = Counter(
            PREFIX + "windows_dropped_total",
            "Visits that the history could not store",
            ["camera"],
            registry=registry,
        ).labels(camera)

    def count(self, entry: TuningRun) -> None:
        self._runs.labels(self._camera, entry.outcome).inc()
        for policy, reward in (("before", entry.reward_before), ("after", entry.reward_after)):
            if reward is not None:
                self._reward.labels(self._camera, policy).set(reward)
