"""ZeroMQ addresses as people type them."""

import ipaddress
import re
from dataclasses import dataclass

from edge_summarizer.errors import ConfigError

_TCP = re.compile(r"(?:tcp://)?(\[[0-9a-f:.]+\]|[\w.*-]+):(\d{1,5})/?", re.IGNORECASE | re.ASCII)


@dataclass(frozen=True)
class Endpoint:
    address: str
    is_local: bool

    @classmethod
    def parse(cls, text: str) -> "Endpoint":
        text = text.strip()
        if text.startswith("ipc://") and text != "ipc://":
            return cls(text, is_local=True)
        match = _TCP.fullmatch(text)
        if not match or not 0 < int(match[2]) < 65536:
            raise ConfigError(f"{text!r} is not an endpoint. Write it like tcp://127.0.0.1:5555.")
        host = "127.0.0.1" if match[1].lower() == "localhost" else match[1]
        return cls(f"tcp://{host}:{int(match[2])}", is_loopback(host))

    def next(self) -> "Endpoint":
        """Where the catch-up socket is, unless the config says otherwise."""
        if self.address.startswith("ipc://"):
            return Endpoint.parse(f"{self.address}.catch-up")
        host, _, port = self.address.rpartition(":")
        return Endpoint.parse(f"{host}:{int(port) + 1}")

    @property
    def is_ipv6(self) -> bool:
        return self.address.startswith("tcp://[")


def is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return False
