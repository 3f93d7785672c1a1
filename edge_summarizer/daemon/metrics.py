"""The Prometheus metrics. docs/metrics.md describes them."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import get_args

from prometheus_client import CollectorRegistry, Histogram, Metric, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily
from prometheus_client.registry import Collector

from edge_summarizer.clips.recorder import ClipRecorder
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.daemon.picture_reader import PictureReader
from edge_summarizer.daemon.reader import Reader
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.models.cuda import has_driver
from edge_summarizer.models.loading import Models
from edge_summarizer.models.sessions import CPU
from edge_summarizer.pipeline import STAGES, Pipeline
from edge_summarizer.samples import Kind
from edge_summarizer.tuning.metrics import TuningMetrics
from edge_summarizer.video.picture_stream.search import Fallback

PREFIX = "edge_summarizer_"

# Read from their owners at each scrape, so that they stay true when the main loop is stuck.
# A name that ends in _total is a counter, and any other is a gauge.
SCRAPED = {
    "camera_up": "1 while usable pictures arrive",
    "camera_frozen": "1 while the camera repeats one picture",
    "camera_blind": "1 while the view is covered or dark",
    "last_frame_age_seconds": "Time since the last usable picture, or since the start",
    "reconnects_total": "Attempts to connect after the first",
    "received_bytes_total": "Video received",
    "frames_decoded_total": "Frames decoded",
    "frames_damaged_total": "Frames withheld or lost because of damage",
    "frames_sampled_total": "Frames taken as samples",
    "frames_embedded_total": "Samples that went through the backbone",
    "detector_calls_total": "Samples that went through the detector",
    "detector_calls_postponed_total": "Samples that needed the detector while this host was behind",
    "detector_missing": "1 if the detector could not be prepared, so that subjects get no names",
    "frames_dropped_total": "Samples dropped because this host fell behind",
    "stage_seconds_total": "Time spent in each stage",
    "keyframes_total": "Keyframes published",
    "keyframe_bytes_total": "JPEG bytes published",
    "keyframes_withheld_total": "Pictures that the budget kept from being published",
    "keyframes_unstored_total": "Pictures that could not be stored",
    "keyframes_shrunk_total": "Keyframes that went out blurred, since their packets failed",
    "keyframes_pruned_total": "Pictures removed by retention",
    "picture_stream_up": "1 while camera.picture_url is arriving, and shows the watched view",
    "picture_offset_seconds": "How much later the picture stream arrives than the watched one",
    "picture_fallbacks_total": "Keyframes that came from the watched stream instead",
    "picture_crops_total": "Crops of small subjects that came from the picture stream",
    "picture_received_bytes_total": "Video received from the picture stream",
    "store_damaged_total": "Damaged records and files found in the state folder",
    "store_bytes": "Size of the stored pictures and their index rows",
    "store_failing": "1 while the state folder cannot be written, as on a full disk",
    "clips_bytes": "Size of the stored video",
    "clips_unstored_total": "Pieces of video that could not be stored",
    "policy_version": "Version of the policy in use; 0 is the factory's",
    "provider_info": "The ONNX Runtime provider in use, or Triton",
    "model_server_up": "1 while the networks run on model.server, and 0 while this host's CPU stands in",
    "model_server_missed_calls_total": "Calls of a network that ran on this host's CPU instead",
    "cpu_fallback": "1 if the host has an NVIDIA GPU, model.device is auto, and a network runs on the CPU",
}
DELAY_BUCKETS_SECONDS = (1, 2, 3, 4, 5, 6, 8, 10, 15, 30, 60)


class Metrics(Collector):
    """One camera's registry."""

    def __init__(
        self, camera: str, reader: Reader, outbox: Outbox, picture_reader: PictureReader | None = None
    ) -> None:
        self._picture_reader = picture_reader
        self.clips: ClipRecorder | None = None
        self._camera, self._reader, self._outbox = camera, reader, outbox
        self._pipeline: Pipeline | None = None
        self._models: Models | None = None
        self._backbone = ""
        self._cpu_fallback = False
        self._keyframes = self._keyframe_bytes = 0
        self.registry = CollectorRegistry()
        self.registry.register(self)
        ProcessCollector(registry=self.registry)
        self._delay = Histogram(
            PREFIX + "keyframe_delay_seconds",
            "Time from a keyframe's capture to its publication",
            ["camera"],
            buckets=DELAY_BUCKETS_SECONDS,
            registry=self.registry,
        ).labels(camera)
        self.tuning = TuningMetrics(self.registry, camera)

    def watch_models(self, pipeline: Pipeline, models: Models, config: ModelConfig) -> None:
        is_on_cpu = any(each and each.provider == CPU for each in (models.encoder, models.detector))
        self._cpu_fallback = is_on_cpu and not models.server and config.device == "auto" and has_driver()
        self._backbone, self._models, self._pipeline = config.backbone, models, pipeline

    def count_keyframe(self, size_bytes: int, delay_seconds: float) -> None:
        self._keyframes += 1
        self._keyframe_bytes += size_bytes
        self._delay.observe(delay_seconds)

    def collect(self) -> Iterator[Metric]:
        for name, value in self._readings().items():
            yield self._family(name, [({}, value)])
        stages = self._pipeline.stage_seconds if self._pipeline else dict.fromkeys(STAGES, 0.0)
        stages = {"decode": self._reader.counts.decode_seconds} | stages
        yield self._family("stage_seconds_total", [({"stage": name}, stages[name]) for name in stages])
        yield self._crossings()
        if self._pipeline and self._models:
            yield from self._networks(self._models)
            yield self._family("policy_version", [({}, self._pipeline.summarizer.policy.version)])
        if self._picture_reader:
            yield from self._picture_stream(self._picture_reader)

    def _networks(self, models: Models) -> Iterator[Metric]:
        labels = {"provider": models.encoder.provider, "precision": models.encoder.precision}
        if server := models.server:
            is_up = server.fault is None
            labels = {"provider": "Triton", "precision": "the server's"} if is_up else labels
            yield self._family("model_server_up", [({}, is_up)])
            yield self._family("model_server_missed_calls_total", [({}, server.missed_calls)])
        yield self._family("provider_info", [(labels | {"backbone": self._backbone}, 1)])

    def _crossings(self) -> Metric:
        """Each series starts at zero, or Prometheus would miss its first crossing."""
        status = self._outbox.status
        counts = dict.fromkeys(product(status.lines, ("in", "out"), get_args(Kind)), 0)
        counts |= {(each.line, each.direction, each.kind): each.count for each in status.crossings}
        labels = ["camera", "line", "direction", "kind"]
        family = CounterMetricFamily(PREFIX + "line_crossings", "Crossings of a line", labels=labels)
        for key, count in counts.items():
            family.add_metric([self._camera, *key], count)
        return family

    def _picture_stream(self, reader: PictureReader) -> Iterator[Metric]:
        pictures, offset = reader.pictures, reader.pictures.search.offset_seconds
        yield self._family("picture_stream_up", [({}, pictures.is_usable)])
        yield self._family("picture_offset_seconds", [] if offset is None else [({}, offset)])
        yield self._family("picture_crops_total", [({}, pictures.crops)])
        yield self._family("picture_received_bytes_total", [({}, pictures.counts.packet_bytes)])
        fallbacks = [({"cause": cause.name.lower()}, pictures.fallbacks[cause]) for cause in Fallback]
        yield self._family("picture_fallbacks_total", fallbacks)

    def _readings(self) -> dict[str, float]:
        reader, store = self._reader, self._outbox.counts
        return {
            "camera_up": reader.camera_up,
            "camera_frozen": reader.frozen,
            "camera_blind": self._outbox.status.blind,
            "last_frame_age_seconds": reader.frame_age_seconds,
            "reconnects_total": reader.reconnects,
            "received_bytes_total": reader.counts.packet_bytes,
            "frames_decoded_total": reader.counts.decoded,
            "frames_damaged_total": reader.counts.damaged,
            "frames_sampled_total": reader.counts.sampled,
            "frames_embedded_total": self._pipeline.embedded if self._pipeline else 0,
            "detector_calls_total": self._pipeline.detected if self._pipeline else 0,
            "detector_calls_postponed_total": self._pipeline.postponed if self._pipeline else 0,
            "detector_missing": self._pipeline is not None and self._pipeline.detector is None,
            "frames_dropped_total": reader.backlog.dropped,
            "keyframes_total": self._keyframes,
            "keyframe_bytes_total": self._keyframe_bytes,
            "keyframes_withheld_total": store.withheld,
            "keyframes_unstored_total": store.unstored,
            "keyframes_shrunk_total": self._pipeline.compactor.shrunk if self._pipeline else 0,
            "keyframes_pruned_total": store.pruned,
            "store_damaged_total": store.damaged,
            "store_bytes": store.store_bytes,
            "store_failing": store.store_failing,
            "clips_bytes": self.clips.retention.stored_bytes if self.clips else 0,
            "clips_unstored_total": self.clips.unstored if self.clips else 0,
            "cpu_fallback": self._cpu_fallback,
        }

    def _family(self, name: str, samples: Sequence[tuple[dict[str, str], float]]) -> Metric:
        kind = CounterMetricFamily if name.endswith("_total") else GaugeMetricFamily
        family = kind(PREFIX + name, SCRAPED[name])
        for labels, value in samples:
            family.add_sample(PREFIX + name, {"camera": self._camera} | labels, float(value))
        return family
