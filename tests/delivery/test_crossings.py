from edge_summarizer.daemon.metrics import Metrics
from edge_summarizer.daemon.reader import Reader
from edge_summarizer.delivery.outbox import Outbox
from tests.support.alerts import message
from tests.support.keyframes import make_config

IN, OUT = ({"line": 'the "drive"', "direction": each} for each in ("in", "out"))


def test_each_crossing_counts_once_in_prometheus_however_often_it_is_repeated(tmp_path):
    config = make_config(tmp_path)
    with Outbox(config) as outbox:
        for event, crossed in (
            ("arrived", []),
            ("changed", [IN]),
            ("changed", [IN, OUT]),
            ("left", [IN, OUT]),
        ):
            for number in (1, 2):
                outbox.announce(message(event, number, crossed=crossed))
        registry = Metrics("gate", Reader(config.camera), outbox).registry
        for crossing in (IN, OUT):
            labels = {"camera": "gate", "kind": "person"} | crossing
            assert registry.get_sample_value("edge_summarizer_line_crossings_total", labels) == 2
