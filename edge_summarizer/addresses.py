"""Network addresses as people type them."""

import ipaddress
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import NamedTuple

from edge_summarizer.errors import ConfigError

HOW_TO_WRITE = "should be HOST:PORT, such as 127.0.0.1:9555"
_HOST_PORT = re.compile(r"(?:http://)?(?:(\[[\w:.%]+\]|[0-9a-f:.]*|[\w.*-]+):)?(\d{1,5})/?", re.I | re.ASCII)


class HostPort(NamedTuple):
    """An IPv6 host is in brackets."""

    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> "HostPort":
        """A port with no host is on loopback. Raises ValueError."""
        match = _HOST_PORT.fullmatch(text.strip())
        if not match or int(match[2]) >= 2**16:
            raise ValueError(HOW_TO_WRITE)
        host = (match[1] or "localhost").strip("[]")
        host = "127.0.0.1" if host.lower() == "localhost" else host
        return cls(f"[{host}]" if ":" in host else host, int(match[2]))

    @property
    def bare_host(self) -> str:
        return self.host.strip("[]")

    @property
    def is_ipv6(self) -> bool:
        return ":" in self.host


@dataclass(frozen=True)
class Endpoint:
    """A ZeroMQ address, tcp:// or ipc://."""

    address: str
    is_local: bool

    @classmethod
    def parse(cls, text: str) -> "Endpoint":
        text = text.strip()
        if text.startswith("ipc://") and text != "ipc://":
            return cls(text, is_local=True)
        with suppress(ValueError):
            named = re.sub(r"(?i)^tcp://", "", text)
            host, port = HostPort.parse(named)
            # An endpoint has to name its host.
            if port and ":" in named.lstrip(":") and "://" not in named:
                return cls(f"tcp://{host}:{port}", is_loopback(host))
        raise ConfigError(f"{text!r} is not an endpoint. Write it like tcp://127.0.0.1:5555.")

    def next(self) -> "Endpoint":
        """Where the catch-up socket is, unless the config says otherwise."""
        if self.address.startswith("ipc://"):
            return Endpoint.parse(f"{self.address}.catch-up")
        host, port = HostPort.parse(self.address.removeprefix("tcp://"))
        return Endpoint.parse(f"{host}:{port + 1}")

    @property
    def is_ipv6(self) -> bool:
        return self.address.startswith("tcp://[")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
