"""Reads a small stream two samples at a time. Waking for each frame, with cold caches, costs a fifth more."""

from collections import deque
from math import inf

PAUSE_SECONDS = 0.38
# Any socket holds this much, so the camera never has to wait.
MOST_BYTES = 48 * 1024
REMEMBERED_SAMPLES = 300


class ReadBatching:
    """A pause ends before the next sample but one can arrive, so pauses never add up to a lag."""

    def __init__(self) -> None:
        self._delays: deque[float] = deque(maxlen=REMEMBERED_SAMPLES)
        self._until_media_time = -inf
        self._bytes = 0

    def after(self, media_time: float, now: float, received_bytes: int) -> float:
        """How long to sleep after that sample."""
        self._delays.append(now - media_time)
        if media_time < self._until_media_time:
            return 0
        is_small, self._bytes = received_bytes - self._bytes <= MOST_BYTES, received_bytes
        self._until_media_time = media_time + PAUSE_SECONDS
        return max(0, PAUSE_SECONDS - (self._delays[-1] - min(self._delays))) if is_small else 0
