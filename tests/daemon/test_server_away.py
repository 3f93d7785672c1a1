"""The detector's rate follows the model server. tests/models/test_server.py has a real one."""

from types import SimpleNamespace

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.daemon.metrics import Metrics
from edge_summarizer.daemon.reader import Reader
from edge_summarizer.daemon.service import Service
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.models.loading import Models, load_encoder
from edge_summarizer.monitoring.health import Health
from edge_summarizer.select.results import Results
from tests.support.blocks import Block, ColourDetector, Still, picture_of
from tests.support.keyframes import make_config


def test_a_busy_scene_gets_fewer_calls_while_the_server_is_away(tmp_path, model_config):
    encoder, detector = load_encoder(model_config), ColourDetector()
    encoder.server, detector.provider = SimpleNamespace(address="triton:8001", fault=None), "any"
    config, reader = make_config(tmp_path), Reader(CameraConfig(url="rtsp://127.0.0.1:1/"))
    with Outbox(config) as outbox:
        service = Service(
            config, Models(encoder, detector), reader, outbox, Metrics("gate", reader, outbox), Health()
        )
        watcher, calls = service._pipeline.summarizer.watcher, []
        for part, encoder.server.fault in enumerate([None, "does not answer", None]):
            service._report()
            results = Results()
            for time in (part * 20 + sample / 5 for sample in range(100)):
                crowd = [Block((90 * time + lead) % 360 - 30) for lead in (0, 30, 120, 150, 240, 270)]
                watcher.push(Still(picture_of(*crowd), time), results)
            calls.append(results.detected)
    before, away, after = calls
    assert 0 < away < 0.85 * min(before, after)
