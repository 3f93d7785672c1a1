"""Where a site's messages go on an MQTT broker, and how frames are joined. docs/notify.md lists them."""

from urllib.parse import quote

ROOT = "edge-summarizer"
ONLINE, OFFLINE = b"online", b"offline"
# A quiet camera's status is repeated this rarely, to spare a metered link.
STATUS_EVERY_S = 600


def topic_of(*names: str) -> str:
    """Each name stays one level, and can be no wildcard."""
    return "/".join([ROOT, *map(_level, names)])


def _level(name: str) -> str:
    # A broker hangs up on a topic with a control character in it.
    return "".join(c if c.isprintable() and c not in "/+#%" else quote(c, safe="") for c in name)


def join_frames(frames: list[bytes]) -> bytes:
    """A catch-up reply as one message. Compact JSON has no line break, and the JPEG comes last."""
    return b"\n".join(frames)


def split_frames(payload: bytes) -> list[bytes]:
    return payload.split(b"\n", 2)
