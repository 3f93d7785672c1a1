"""A small record that can be saved even on a full disk. docs/design/ledger.md gives the reasons."""

import os
import zlib
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from edge_summarizer.errors import ConfigError
from edge_summarizer.files import identity, is_disk_fault, write_whole
from edge_summarizer.store.clock import Clocks, ClockState
from edge_summarizer.store.damage import note_damage
from edge_summarizer.store.hourly_cap import Spending

SLOT_BYTES = 8192
CHECKSUM_BYTES = 8
# Some file systems keep times only to the nearest two seconds.
COPIED_AFTER_NS = 3 * 10**9

Saved = TypeVar("Saved", bound=ClockState)


class LedgerEntry(ClockState):
    """What a daemon must not forget, even on a full disk."""

    camera: str
    series: str
    newest: int
    last_span: int
    spent: list[Spending]
    reserved_subjects: int = 0
    """No higher subject id has been given out."""
    secret: str = ""
    runs: tuple[tuple[str, int], ...] = ()
    """With `secret`, what `RunMarks` needs."""


class _Slot(BaseModel, Generic[Saved]):
    generation: int
    written_ns: int
    entry: Saved


class Ledger(Generic[Saved]):
    """The file is overwritten in place. Its two slots take turns, so a torn write leaves the one before."""

    def __init__(self, path: Path, model: type[Saved], clocks: Clocks) -> None:
        self._path, self._clocks = path, clocks
        self._slot: type[_Slot[Saved]] = _Slot[model]  # type: ignore[valid-type]
        latest = max(self._read_slots(), key=lambda slot: slot.generation, default=None)
        self._generation = latest.generation if latest else 0
        self.entry = latest.entry if latest else None
        # No tool can set a file's change time, so one that we did not cause gives a restored copy away.
        self.is_copy = (
            latest is not None and abs(clocks.changed_ns(path) - latest.written_ns) > COPIED_AFTER_NS
        )
        if self.entry and self.entry.version > 1:
            raise ConfigError(f"{path} is from a newer release. Upgrade edge-summarizer.")

    @property
    def is_gone(self) -> bool:
        return identity(self._path) is None

    def save(self, entry: Saved) -> None:
        if self.is_gone:
            write_whole(self._path, b" " * 2 * SLOT_BYTES)
        slot = self._slot(generation=self._generation + 1, written_ns=self._clocks.wall_ns(), entry=entry)
        body = slot.model_dump_json().encode().ljust(SLOT_BYTES - CHECKSUM_BYTES)
        with self._path.open("r+b") as file:
            file.seek(slot.generation % 2 * SLOT_BYTES)
            file.write(_checksum(body) + body)
            file.flush()
            os.fsync(file.fileno())
        self._generation, self.entry = slot.generation, entry

    def _read_slots(self) -> list[_Slot[Saved]]:
        try:
            content = self._path.read_bytes()
        except OSError as error:
            if is_disk_fault(error):
                note_damage(self._path.parent, f"the {self._path.name}")
            return []
        written = [half for half in (content[:SLOT_BYTES], content[SLOT_BYTES:]) if half.strip()]
        bodies = [
            half[CHECKSUM_BYTES:] for half in written if half.startswith(_checksum(half[CHECKSUM_BYTES:]))
        ]
        if len(bodies) < len(written):
            note_damage(self._path.parent, f"the {self._path.name}")
        return list(map(self._slot.model_validate_json, bodies))


def _checksum(body: bytes) -> bytes:
    return b"%08x" % zlib.crc32(body)
