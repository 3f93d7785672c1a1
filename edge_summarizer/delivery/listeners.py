"""Listens at `publish.endpoint`, and keeps idle TCP connections alive."""

import os
import socket
from pathlib import Path

import zmq

from edge_summarizer.addresses import Endpoint, HostPort
from edge_summarizer.delivery.local import is_served
from edge_summarizer.errors import UserError

# These notice a dead link within two minutes. ZeroMQ's own heartbeats would also cut a slow one.
KEEPALIVE_IDLE_SECONDS, KEEPALIVE_INTERVAL_SECONDS, KEEPALIVE_COUNT = 60, 15, 4
UNACKNOWLEDGED_MS = 120_000


def listen_at(endpoint: Endpoint) -> socket.socket:
    scheme, _, address = endpoint.address.partition("://")
    try:
        return _listen_at_path(address) if scheme == "ipc" else _listen_at_port(HostPort.parse(address))
    except (OSError, zmq.ZMQError) as error:
        raise UserError(
            f"Cannot listen on {endpoint.address}: {os.strerror(error.errno) if error.errno else error}. "
            "Change publish.endpoint; each camera needs that port and the next one."
        ) from None


def _listen_at_path(path: str) -> socket.socket:
    if path.startswith("@"):
        path = f"\0{path[1:]}"
    elif Path(path).is_socket() and not is_served(path):
        Path(path).unlink()
    return socket.create_server(path, family=socket.AF_UNIX)


def _listen_at_port(address: HostPort) -> socket.socket:
    # ZeroMQ knows which address * or an interface's name stands for.
    with zmq.Context() as context, context.socket(zmq.PAIR) as probe:
        probe.ipv6 = address.is_ipv6
        probe.bind(f"tcp://{address.host}:*")
        host = HostPort.parse(probe.getsockopt_string(zmq.LAST_ENDPOINT).removeprefix("tcp://")).bare_host
    family, *_, at = socket.getaddrinfo(address.bare_host if address.is_ipv6 else host, address.port)[0]
    listener = socket.create_server(at, family=family, dualstack_ipv6=address.is_ipv6)
    # Accepted sockets inherit these.
    listener.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
    for option, value in (
        (socket.TCP_NODELAY, 1),
        (socket.TCP_KEEPIDLE, KEEPALIVE_IDLE_SECONDS),
        (socket.TCP_KEEPINTVL, KEEPALIVE_INTERVAL_SECONDS),
        (socket.TCP_KEEPCNT, KEEPALIVE_COUNT),
        (socket.TCP_USER_TIMEOUT, UNACKNOWLEDGED_MS),
    ):
        listener.setsockopt(socket.IPPROTO_TCP, option, value)
    return listener
