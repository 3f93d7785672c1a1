"""The two networks on a model server. Each falls back on the same network on this host's CPU."""

from pathlib import Path

import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.models.detector import OUTPUTS, OnnxDetector
from edge_summarizer.models.encoder import OUTPUT, Encoder
from edge_summarizer.models.recipe import own_detector_name
from edge_summarizer.models.triton import ModelServer, ServedModel


def connect(
    address: str, own_detector: Path | None, encoder: Encoder, detector: OnnxDetector | None
) -> tuple[Encoder, OnnxDetector | None]:
    side = encoder.shape.side
    served = [ServedModel(encoder.identity, [OUTPUT], _blank(side, side))]
    if detector:
        name = own_detector_name(own_detector) if own_detector else detector.identity
        served.append(ServedModel(name, OUTPUTS, _blank(*detector.input_size(0, 0))))
    server = ModelServer(address, served)
    return (
        ServedEncoder(encoder, server, served[0]),
        ServedDetector(detector, server, served[1]) if detector else None,
    )


def _blank(width: int, height: int) -> Pixels:
    return np.zeros((1, height, width, 3), np.uint8)


class ServedEncoder(Encoder):
    server: ModelServer

    def __init__(self, local: Encoder, server: ModelServer, model: ServedModel) -> None:
        super().__init__(local.session, local.metadata)
        self.server, self._model = server, model

    def _run(self, batch: Pixels) -> Floats:
        outputs = self.server.run(self._model, batch)
        return outputs[0] if outputs else super()._run(batch)


class ServedDetector(OnnxDetector):
    def __init__(self, local: OnnxDetector, server: ModelServer, model: ServedModel) -> None:
        super().__init__(local.session, local.metadata)
        self._server, self._model = server, model

    def __call__(self, picture: Pixels) -> tuple[Floats, Floats]:
        outputs = self._server.run(self._model, picture[None])
        return (outputs[0][0], outputs[1][0]) if outputs else super().__call__(picture)
