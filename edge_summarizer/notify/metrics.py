"""What `notify` tells Prometheus. docs/metrics.md lists it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import get_args

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from edge_summarizer.messages.modes import Mode
from edge_summarizer.notify.copies import Copies
from edge_summarizer.notify.heartbeat import Heartbeat
from edge_summarizer.notify.modes import Modes
from edge_summarizer.notify.mqtt.uplink import Uplink
from edge_summarizer.notify.sender import Sender
from edge_summarizer.notify.sources import Sources
from edge_summarizer.notify.state import AlertState

PREFIX = "edge_summarizer_notify"


@dataclass(eq=False)
class NotifyMetrics(Collector):
    """Reads the parts when it is scraped."""

    sources: Sources
    senders: list[Sender]
    uplink: Uplink | None
    heartbeat: Heartbeat | None
    state: AlertState
    copies: Copies
    modes: Modes

    def __post_init__(self) -> None:
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[Metric]:
        yield from self._of_addresses()
        heard = GaugeMetricFamily(f"{PREFIX}_camera_heard", "Whether its daemon answers", labels=["camera"])
        for label, camera in {each.origin.label: each for each in self.sources.cameras}.items():
            heard.add_metric([label], bool(camera.live_status))
        mode = GaugeMetricFamily(f"{PREFIX}_mode", "Whether the site is in this mode", labels=["mode"])
        for name in get_args(Mode):
            mode.add_metric([name], name == self.modes.current)
        yield from (heard, mode)

    def _of_addresses(self) -> Iterator[Metric]:
        by_address = ["address"]
        sent = CounterMetricFamily(f"{PREFIX}_sent", "Notifications that were taken", labels=by_address)
        failed = CounterMetricFamily(f"{PREFIX}_failures", "Tries that failed", labels=by_address)
        dropped = CounterMetricFamily(f"{PREFIX}_dropped", "Alerts that were given up", labels=by_address)
        failing = GaugeMetricFamily(f"{PREFIX}_failing", "Whether the last try failed", labels=by_address)
        waiting = GaugeMetricFamily(f"{PREFIX}_waiting", "Alerts still to be sent", labels=by_address)
        counts = self.state.counts()
        for sender in self.senders:
            label, key = [sender.address.label], sender.address.key
            sent.add_metric(label, sender.sent)
            failed.add_metric(label, sender.failures)
            dropped.add_metric(label, sender.refused + self.state.dropped[key])
            failing.add_metric(label, bool(sender.problem))
            waiting.add_metric(label, counts.get(key, 0))
        if self.uplink:
            failing.add_metric(["mqtt"], not self.uplink.is_up)
        if self.heartbeat:
            failing.add_metric(["heartbeat"], bool(self.heartbeat.problem))
        for link in self.sources.brokers:
            failing.add_metric([link.name], not link.is_up)
        failing.add_metric(["state_dir"], self.state.is_failing or self.copies.is_failing)
        yield from (sent, failed, dropped, failing, waiting)
