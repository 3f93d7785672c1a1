"""Where a site's messages go on an MQTT broker, and how frames are joined. docs/mqtt.md lists them."""

import zlib
from urllib.parse import quote

ROOT = "edge-summarizer"
ONLINE, OFFLINE = b"online", b"offline"
# A quiet camera's status is repeated this rarely, to spare a metered link.
STATUS_EVERY_SECONDS = 600


def topic_of(*names: str) -> str:
    """Each name stays one level, and can be no wildcard."""
    return "/".join([ROOT, *map(_level, names)])


def _level(name: str) -> str:
    # A broker hangs up on a topic with a control character in it.
    return "".join(c if c.isprintable() and c not in "/+#%" else quote(c, safe="") for c in name)


def join_frames(frames: list[bytes]) -> bytes:
    """A catch-up reply as one message. Compact JSON has no line break, and the JPEG comes last."""
    return b"\n".join(frames)


def in_pieces(topic: str, payload: bytes, room: int) -> list[tuple[str, bytes]]:
    """A reply that is too large for the broker goes in pieces, on a topic that ends in its checksum."""
    if len(payload) <= room:
        return [(topic, payload)]
    level = f"/{zlib.crc32(payload):08x}"
    size = max(1, room - len(level))
    return [(topic + level, payload[start : start + size]) for start in range(0, len(payload), size)]


class Pieces:
    """Joins what `in_pieces` has cut. If a piece is lost, the reply never ends, and is asked for again."""

    def __init__(self) -> None:
        self._checksum, self._sum_so_far, self._joined = "", 0, bytearray()

    def add(self, checksum: str, piece: bytes, most_bytes: int) -> bytes | None:
        if checksum != self._checksum or len(self._joined) > most_bytes:
            self._checksum, self._sum_so_far, self._joined = checksum, 0, bytearray()
        self._joined += piece
        self._sum_so_far = zlib.crc32(piece, self._sum_so_far)
        if f"{self._sum_so_far:08x}" != checksum:
            return None
        whole, self._checksum, self._joined = bytes(self._joined), "", bytearray()
        return whole


def split_frames(payload: bytes) -> list[bytes]:
    return payload.split(b"\n", 2)
