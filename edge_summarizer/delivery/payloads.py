"""A picture as it waits in a ZeroMQ queue.

ZeroMQ limits a peer's queue in messages, not bytes. So a large picture is queued as a mapping of its file,
which takes no memory while it waits.
"""

import mmap
from pathlib import Path

Payload = bytes | mmap.mmap
LARGE_PICTURE_BYTES = 500_000


def picture_payload(path: Path) -> Payload:
    with path.open("rb") as file:
        if path.stat().st_size < LARGE_PICTURE_BYTES:
            return file.read()
        return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
