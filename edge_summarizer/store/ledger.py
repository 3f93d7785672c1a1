"""What a daemon must not forget, even on a full disk: its numbers, its budget and its clock.

The file is made once and then overwritten in place, which needs no free space. It has two slots that take
turns, so a torn write leaves the one before it.
"""

import os
import time
import zlib
from pathlib import Path

from pydantic import Field

from edge_summarizer.errors import ConfigError
from edge_summarizer.files import identity, is_rot, write_whole
from edge_summarizer.messages.message import Model
from edge_summarizer.store.budget import Spending
from edge_summarizer.store.damage import note_damage

SLOT_SIZE = 8192
CHECKSUM_SIZE = 8
# Room for file systems with coarse times.
COPIED_AFTER_NS = 3 * 10**9
BOOT_ID = Path("/proc/sys/kernel/random/boot_id")


class Clocks:
    """The host's clocks. A test passes its own."""

    def monotonic_s(self) -> float:
        return time.monotonic()

    def wall_ns(self) -> int:
        return time.time_ns()

    def changed_ns(self, path: Path) -> int:
        return path.stat().st_ctime_ns

    def boot(self) -> str | None:
        """Changes when the monotonic clock starts again."""
        return BOOT_ID.read_text().strip() if BOOT_ID.exists() else None


HOST_CLOCKS = Clocks()


class Entry(Model):
    version: int = 1
    camera: str
    series: str
    newest: int
    last_span: int
    reserved_subjects: int = 0
    """No higher subject id has been given out."""
    secret: str = ""
    runs: list[tuple[str, int]] = Field(default_factory=list)
    """With `secret`, what `Marks` needs."""
    spent: list[Spending]
    clock_s: float
    boot: str | None
    monotonic_s: float


class _Slot(Model):
    generation: int
    written_ns: int
    entry: Entry


class Ledger:
    """The file, and the last entry that is known to be in it."""

    def __init__(self, folder: Path, clocks: Clocks) -> None:
        self._path, self._clocks = folder / "ledger", clocks
        try:
            content = self._path.read_bytes()
        except OSError as error:
            content = b""
            if is_rot(error):
                note_damage(folder, "the ledger")
        written = [half for half in (content[:SLOT_SIZE], content[SLOT_SIZE:]) if half.strip()]
        slots = [slot for half in written if (slot := _parse(half))]
        latest = max(slots, key=lambda slot: slot.generation, default=None)
        if len(slots) < len(written):
            note_damage(folder, "the ledger")
        self._generation = latest.generation if latest else 0
        self.entry = latest.entry if latest else None
        # No tool can set a file's change time, so one that we did not cause gives a restored copy away.
        self.is_copy = (
            latest is not None and abs(clocks.changed_ns(self._path) - latest.written_ns) > COPIED_AFTER_NS
        )
        if self.entry and self.entry.version > 1:
            raise ConfigError(f"{self._path} is from a newer release. Upgrade edge-summarizer.")

    @property
    def is_gone(self) -> bool:
        return identity(self._path) is None

    def save(self, entry: Entry) -> None:
        generation = self._generation + 1
        if self.is_gone:
            write_whole(self._path, b" " * 2 * SLOT_SIZE)
        slot = _Slot(generation=generation, written_ns=self._clocks.wall_ns(), entry=entry)
        body = slot.to_json().ljust(SLOT_SIZE - CHECKSUM_SIZE)
        with self._path.open("r+b") as file:
            file.seek(generation % 2 * SLOT_SIZE)
            file.write(_checksum(body) + body)
            file.flush()
            os.fsync(file.fileno())
        self._generation, self.entry = generation, entry


def _checksum(body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body)


def _parse(slot: bytes) -> _Slot | None:
    checksum, body = slot[:CHECKSUM_SIZE], slot[CHECKSUM_SIZE:]
    return _Slot.model_validate_json(body) if checksum == _checksum(body) else None


class RunningClock:
    """Seconds that are certain to have passed in a state folder's life, whatever the wall clock says.

    It runs on across a restart of the daemon. Across a reboot it stands still, so the budget can only
    be too careful and retention can only keep too much.
    """

    def __init__(self, saved: Entry | None, at_least_s: float, clocks: Clocks) -> None:
        self.boot, self.monotonic_s = clocks.boot(), clocks.monotonic_s
        start_s = saved.clock_s if saved else 0.0
        if saved and self.boot and saved.boot == self.boot:
            start_s += max(0.0, self.monotonic_s() - saved.monotonic_s)
        self._offset_s = max(start_s, at_least_s) - self.monotonic_s()

    def now_s(self) -> float:
        return self._offset_s + self.monotonic_s()
