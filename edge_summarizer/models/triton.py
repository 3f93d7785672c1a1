"""The link to a Triton server. This imports tritonclient, which is an extra."""

import logging
import threading
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from tritonclient.grpc import InferenceServerClient, InferenceServerException, InferInput

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.models.recipe import BUILD_VERSION
from edge_summarizer.models.sessions import INPUT

log = logging.getLogger(__name__)

# A daemon drops the samples that have waited for longer than this.
DEADLINE_SECONDS = 2.0
PROBE_EVERY_SECONDS = 2.0
CHANNEL_OPTIONS = [
    # gRPC would wait for up to two minutes before it tries a lost server again.
    ("grpc.max_reconnect_backoff_ms", 2000),
    # Pictures must not go to a proxy that is set for downloads.
    ("grpc.enable_http_proxy", 0),
]


class ServedModel(NamedTuple):
    """Its name holds the checksum of its weights, so a server with other weights cannot answer for it."""

    name: str
    outputs: Sequence[str]
    example: Pixels


class ModelServer:
    """Runs the models while it can. A thread notices when the server goes away, and when it is back."""

    def __init__(self, address: str, models: Sequence[ServedModel]) -> None:
        self.address = address
        self.fault: str | None = None
        """Why the server is not in use."""
        self.missed_calls = 0
        self._models = models
        # Without the scheme, gRPC would take a host that is called `unix` or `dns` for one.
        self._client = InferenceServerClient(f"dns:///{self.address}", channel_args=CHANNEL_OPTIONS)
        self._closed = threading.Event()
        self._note(self._probe(with_examples=True))
        if not self.fault:
            log.info("The networks run on the model server at %s", self.address)
        self._thread = threading.Thread(target=self._keep_probing, name="model server", daemon=True)
        self._thread.start()

    def run(self, model: ServedModel, pictures: Pixels) -> list[Floats] | None:
        """The model's outputs, or None if the caller must compute them itself."""
        if not self.fault:
            try:
                return self._infer(model, pictures)
            except InferenceServerException as error:
                self._note(_described(error))
        self.missed_calls += 1
        return None

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        self._client.close()

    def _infer(self, model: ServedModel, pictures: Pixels) -> list[Floats]:
        tensor = InferInput(INPUT, list(pictures.shape), "UINT8").set_data_from_numpy(pictures)
        result = self._client.infer(model.name, [tensor], str(BUILD_VERSION), client_timeout=DEADLINE_SECONDS)
        outputs = [result.as_numpy(name) for name in model.outputs]
        if not all(np.isfinite(each).all() for each in outputs):
            raise InferenceServerException(f"{model.name} overflows in the server's precision")
        return [each.copy() for each in outputs]

    def _keep_probing(self) -> None:
        while not self._closed.wait(PROBE_EVERY_SECONDS):
            # A server whose GPU has failed still calls itself ready, so only a real answer ends a fault.
            is_away = self.fault is not None
            if (fault := self._probe(with_examples=is_away)) or is_away:
                self._note(fault)

    def _probe(self, with_examples: bool) -> str | None:
        client, version = self._client, str(BUILD_VERSION)
        try:
            for model in self._models:
                if not client.is_model_ready(model.name, version, client_timeout=DEADLINE_SECONDS):
                    if not client.is_server_ready(client_timeout=DEADLINE_SECONDS):
                        return "is not ready"
                    return (
                        f"does not hold version {version} of {model.name}, which this camera uses. "
                        "Run `edge-summarizer prepare CONFIG --triton DIR`, and restart the server"
                    )
                if with_examples:
                    self._infer(model, model.example)
        except InferenceServerException as error:
            return _described(error)
        return None

    def _note(self, fault: str | None) -> None:
        before, self.fault = self.fault, fault
        if fault and fault != before:
            log.warning("Using this host's CPU, since the model server at %s %s", self.address, fault)
        elif before and not fault:
            log.info("The model server at %s is back", self.address)


def _described(error: InferenceServerException) -> str:
    if error.status() in ("StatusCode.UNAVAILABLE", "StatusCode.DEADLINE_EXCEEDED"):
        return "does not answer"
    return f"fails: {' '.join(error.message().split())[:300]}"
