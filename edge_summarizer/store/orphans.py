"""Names the state folder that a renamed camera has left behind, which nothing prunes or serves."""

import logging
from contextlib import suppress
from pathlib import Path

log = logging.getLogger(__name__)

# A running daemon saves its ledger much more often than this.
SILENT_SECONDS = 3600
MOST_NAMED = 3


def report_orphans(folder: Path, wall_seconds: float, age_seconds: float) -> None:
    """Warns of the state folders beside this one whose daemons have not run since this one was made."""
    orphans = []
    with suppress(OSError):
        for other in set(folder.parent.iterdir()) - {folder}:
            with suppress(OSError):
                silent_seconds = wall_seconds - (other / "ledger").stat().st_mtime
                # A daemon that was killed leaves its socket behind.
                if silent_seconds > age_seconds and (
                    silent_seconds > SILENT_SECONDS or not (other / "socket").exists()
                ):
                    orphans.append((silent_seconds, str(other)))
    if orphans:
        log.warning(
            "No camera has used %s since this one first ran, so nothing prunes or serves the pictures there. "
            "If this camera was renamed, stop it and move its old folder to %s.",
            " or ".join(name for _, name in sorted(orphans)[:MOST_NAMED]),
            folder,
        )
