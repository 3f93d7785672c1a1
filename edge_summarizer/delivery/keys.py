"""CURVE keys. A secret key is a file of one line; a public key is text to paste."""

import os
import re
from dataclasses import dataclass, field
from pathlib import Path

import zmq
from zmq.utils import z85

from edge_summarizer.errors import ConfigError

_HEX = re.compile(r"[0-9a-fA-F]{64}")
_Z85 = re.compile(r"[0-9a-zA-Z.\-:+=^!/*?&<>()\[\]{}@%$#]{40}")


@dataclass(frozen=True)
class KeyPair:
    """Both in ZeroMQ's own text form, Z85."""

    public: bytes
    secret: bytes = field(repr=False)

    @classmethod
    def read(cls, secret_file: Path) -> "KeyPair":
        try:
            text = secret_file.read_text(encoding="utf-8-sig", errors="replace")
        except OSError as error:
            raise ConfigError(f"Cannot read the key file {secret_file}: {error.strerror}.") from None
        secret = parse_key(text, f"The content of {secret_file}")
        return cls(zmq.curve_public(secret), secret)

    @classmethod
    def create(cls, secret_file: Path) -> "KeyPair":
        public, secret = zmq.curve_keypair()
        with open(secret_file, "x", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
            print(show_key(secret), file=file)
        return cls(public, secret)


def show_key(key: bytes) -> str:
    """In hex, because Z85's punctuation does not survive being pasted into YAML or a shell."""
    return bytes(z85.decode(key)).hex()


def parse_key(text: str, what: str) -> bytes:
    """From hex or Z85. The error leaves the text out, as it may be a secret."""
    text = text.strip()
    if _HEX.fullmatch(text):
        return bytes(z85.encode(bytes.fromhex(text)))
    if _Z85.fullmatch(text):
        return text.encode()
    raise ConfigError(f"{what} is not a key. Use the 64 hex digits that `edge-summarizer keys` makes.")
