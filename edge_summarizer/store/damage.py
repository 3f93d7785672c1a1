"""The damaged records that this process has met, so that each is logged and counted once."""

import logging
from collections import Counter
from functools import lru_cache
from pathlib import Path

log = logging.getLogger(__name__)

_counts: Counter[Path] = Counter()


def note_damage(folder: Path, what: str) -> None:
    _note_once(folder.absolute(), what)


def damage_count(folder: Path) -> int:
    return _counts[folder.absolute()]


@lru_cache(maxsize=10_000)
def _note_once(folder: Path, what: str) -> None:
    _counts[folder] += 1
    log.warning("Damaged in %s: %s. Check the disk.", folder, what)
