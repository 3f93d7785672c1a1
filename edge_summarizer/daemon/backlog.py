"""The samples between the reader and the summarizer, thinned evenly when they pile up."""

import threading
import time
from collections.abc import Callable

from edge_summarizer.video.frame import Frame

# Whatever waits longer is dropped, so a slow host looks at fewer samples, and all of them recent.
LONGEST_WAIT_SECONDS = 2.0
# Room for the burst that follows a hiccup of the link.
MOST_SAMPLES = 40
MOST_BYTES = 64 * 2**20


class Backlog:
    """A queue of samples, bounded in age, number and bytes, for one thread to fill and one to empty."""

    def __init__(self, clock: Callable[[], float] = time.monotonic, extra_wait_seconds: float = 0) -> None:
        self.dropped = 0
        self._clock, self._longest_wait = clock, LONGEST_WAIT_SECONDS + extra_wait_seconds
        self._waiting: list[tuple[float, Frame]] = []
        self._changed = threading.Condition()

    def __len__(self) -> int:
        return len(self._waiting)

    def put(self, frame: Frame) -> None:
        """Never blocks: a reader that pauses gets old video, and then loses the stream."""
        room = max(2, min(MOST_SAMPLES, MOST_BYTES // frame.size_bytes))
        with self._changed:
            self._waiting.append((self._clock(), frame))
            self._expire()
            while len(self._waiting) > room:
                self._drop(self._least_missed())
            self._changed.notify()

    def get(self, timeout_seconds: float) -> Frame | None:
        with self._changed:
            if not self._changed.wait_for(lambda: self._waiting, timeout_seconds):
                return None
            self._expire()
            return self._waiting.pop(0)[1]

    def seconds_after(self, frame: Frame) -> float:
        """How much video has come in since that frame."""
        with self._changed:
            return self._waiting[-1][1].time - frame.time if self._waiting else 0.0

    def _expire(self) -> None:
        while len(self._waiting) > 1 and self._clock() - self._waiting[0][0] > self._longest_wait:
            self._drop(0)

    def _least_missed(self) -> int:
        """The sample whose loss leaves the shortest gap."""
        times = [frame.time for _, frame in self._waiting]
        return min(range(1, len(times) - 1), key=lambda index: times[index + 1] - times[index - 1])

    def _drop(self, index: int) -> None:
        del self._waiting[index]
        self.dropped += 1
