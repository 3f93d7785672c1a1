"""Removes a folder's oldest video: beyond an age, beyond a size, and before pictures would lack room."""

import logging
import shutil
from contextlib import suppress
from math import inf
from pathlib import Path

from edge_summarizer.clips.segments import list_segments

log = logging.getLogger(__name__)

# The smaller of these stays free on the disk. It is several times what makes the store prune pictures.
RESERVE_BYTES, RESERVE_SHARE = 256 * 10**6, 1 / 4


class ClipRetention:
    """It lists the folder only when a limit may be passed."""

    def __init__(self, folder: Path, size_bytes: float) -> None:
        self.stored_bytes = 0
        self._folder, self._size_bytes = folder, size_bytes
        self._oldest_seconds = -inf

    def note(self, clock_seconds: float, size_bytes: int) -> None:
        self.stored_bytes += size_bytes
        self._oldest_seconds = min(self._oldest_seconds, clock_seconds)

    def prune(self, horizon_seconds: float, new_bytes: int = 0) -> bool:
        """Removes what began before that reading of the running clock. Returns whether `new_bytes` fit."""
        if new_bytes > self._size_bytes:
            return False
        if self._oldest_seconds < horizon_seconds or (self.stored_bytes and not self._has_room(new_bytes)):
            self._remove_oldest(horizon_seconds, new_bytes)
        return not new_bytes or self._has_room(new_bytes)

    def _remove_oldest(self, horizon_seconds: float, new_bytes: int) -> None:
        sizes = {}
        for segment in list_segments(self._folder, with_drafts=True):
            with suppress(FileNotFoundError):
                sizes[segment] = segment.path.stat().st_size
        self.stored_bytes, self._oldest_seconds = sum(sizes.values()), inf
        # The caller is the only writer, so any draft is what a crash has left.
        for segment in sorted(sizes, key=lambda each: (not each.is_draft, each.clock_seconds)):
            if (
                not segment.is_draft
                and segment.clock_seconds >= horizon_seconds
                and self._has_room(new_bytes)
            ):
                self._oldest_seconds = segment.clock_seconds
                return
            self.stored_bytes -= sizes[segment]
            try:
                segment.path.unlink(missing_ok=True)
            except OSError as error:
                log.warning("Cannot delete %s: %s", segment.path, error.strerror)

    def _has_room(self, new_bytes: int) -> bool:
        disk = shutil.disk_usage(self._folder)
        is_disk_short = disk.free - new_bytes < min(RESERVE_BYTES, RESERVE_SHARE * disk.total)
        return self.stored_bytes + new_bytes <= self._size_bytes and not is_disk_short
