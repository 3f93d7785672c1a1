"""What `notify` tells Prometheus. docs/metrics.md lists it."""

from collections.abc import Iterator

from prometheus_client import CollectorRegistry, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from edge_summarizer.notify.cameras import Cameras
from edge_summarizer.notify.courier import Courier
from edge_summarizer.notify.state import State
from edge_summarizer.notify.uplink import Uplink

PREFIX = "edge_summarizer_notify"


class Metrics(Collector):
    """Reads the parts when it is scraped."""

    def __init__(
        self, cameras: Cameras, couriers: list[Courier], uplink: Uplink | None, state: State
    ) -> None:
        self._cameras, self._couriers, self._uplink, self._state = cameras, couriers, uplink, state
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)

    def collect(self) -> Iterator[Metric]:
        by_address = ["address"]
        sent = CounterMetricFamily(f"{PREFIX}_sent", "Notifications that were taken", labels=by_address)
        failed = CounterMetricFamily(f"{PREFIX}_failures", "Tries that failed", labels=by_address)
        failing = GaugeMetricFamily(f"{PREFIX}_failing", "Whether the last try failed", labels=by_address)
        waiting = GaugeMetricFamily(f"{PREFIX}_waiting", "Alerts still to be sent", labels=by_address)
        counts = self._state.counts()
        for courier in self._couriers:
            label = [courier.address.label]
            sent.add_metric(label, courier.sent)
            failed.add_metric(label, courier.failures)
            failing.add_metric(label, bool(courier.problem))
            waiting.add_metric(label, counts.get(courier.address.key, 0))
        if self._uplink:
            failing.add_metric(["mqtt"], not self._uplink.is_up)
        heard = GaugeMetricFamily(f"{PREFIX}_camera_heard", "Whether its daemon answers", labels=["camera"])
        for name, camera in {each.name: each for each in self._cameras.all}.items():
            heard.add_metric([name], bool(camera.live_status))
        yield from (sent, failed, failing, waiting, heard)
