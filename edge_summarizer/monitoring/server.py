"""Serves /metrics, /healthz, /livez and /readyz."""

import logging
import socket
import socketserver
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http import HTTPStatus
from http.server import BaseHTTPRequestHandler

from prometheus_client import (
    CONTENT_TYPE_PLAIN_0_0_4,
    CollectorRegistry,
    disable_created_metrics,
    generate_latest,
)

from edge_summarizer.addresses import HostPort
from edge_summarizer.errors import UserError
from edge_summarizer.monitoring.health import Health

log = logging.getLogger(__name__)

# A camera that names no address takes the first of these that is free.
DEFAULT_ADDRESSES = [f"127.0.0.1:{port}" for port in range(9555, 9655)]


class _Server(socketserver.ThreadingTCPServer):
    allow_reuse_address = daemon_threads = True

    def __init__(self, listen: str, registry: CollectorRegistry, health: Health) -> None:
        self.registry, self.health = registry, health
        address = HostPort.parse(listen)
        self.address_family = socket.AF_INET6 if address.is_ipv6 else socket.AF_INET
        super().__init__((address.bare_host, address.port), _Handler)


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    timeout = 10

    def handle(self) -> None:
        with suppress(ConnectionError):
            super().handle()

    def do_GET(self) -> None:
        health = self.server.health
        match self.path.partition("?")[0]:
            case "/healthz" | "/livez" | "/readyz" if not health.is_alive:
                self._reply(HTTPStatus.SERVICE_UNAVAILABLE, b"hung\n")
            case "/healthz" if fault := health.fault:
                self._reply(HTTPStatus.SERVICE_UNAVAILABLE, f"{fault}\n".encode())
            case "/readyz" if not health.is_ready:
                self._reply(HTTPStatus.SERVICE_UNAVAILABLE, b"preparing the model\n")
            case "/healthz" | "/livez" | "/readyz":
                self._reply(HTTPStatus.OK, b"ok\n")
            case "/metrics" | "/":
                self._reply(HTTPStatus.OK, generate_latest(self.server.registry))
            case _:
                self._reply(HTTPStatus.NOT_FOUND, b"try /metrics, /healthz, /livez or /readyz\n")

    def _reply(self, status: HTTPStatus, body: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", CONTENT_TYPE_PLAIN_0_0_4)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, format: str, *args: object) -> None:
        """A line for each scrape would bury the log."""


def _bind(addresses: list[str], registry: CollectorRegistry, health: Health) -> _Server:
    for address in addresses:
        try:
            server = _Server(address, registry, health)
        except OSError as error:
            reason = error.strerror
        else:
            log.info("Metrics and health are at http://%s:%d", *HostPort.parse(address))
            return server
    raise UserError(f"Cannot serve metrics on {address}: {reason}. Give each camera its own metrics.listen")


@contextmanager
def serving(listen: str | None, registry: CollectorRegistry, health: Health) -> Iterator[None]:
    disable_created_metrics()
    server = _bind([listen] if listen else DEFAULT_ADDRESSES, registry, health)
    with server:
        threading.Thread(target=server.serve_forever, args=[0.25], name="metrics", daemon=True).start()
        try:
            yield
        finally:
            server.shutdown()
