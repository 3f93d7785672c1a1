"""Erases chosen pictures from a folder, with all that its index knows of them. A writer may be running."""

import logging
import re
import sqlite3
from contextlib import closing, suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Header, Visit
from edge_summarizer.store.index import INDEX_NAME, SQLITE_FAILURES, connect_to_write, format_of, is_damage
from edge_summarizer.store.records import remove_picture
from edge_summarizer.store.repair import DAMAGED_NAME
from edge_summarizer.store.salvage import find_pictures, readable_rows
from edge_summarizer.store.visits import visit_of_row

log = logging.getLogger(__name__)

SHEET_NAME = "contact-sheet.jpg"
_SHEET = re.compile(r"contact-sheet(-\d+)?\.jpg")
EARLIEST, LATEST = datetime(1902, 1, 1, tzinfo=UTC), datetime(8999, 1, 1, tzinfo=UTC)


@dataclass(frozen=True)
class Unwanted:
    """What meets all of these. Both times are included."""

    camera: str | None = None
    series: str | None = None
    subject: int | None = None
    since: datetime = EARLIEST
    until: datetime = LATEST

    def covers(self, camera: str, series: str) -> bool:
        return self.camera in (None, camera) and self.series in (None, series)

    def has_picture(self, header: Header) -> bool:
        is_shown = self.subject is None or any(each.id == self.subject for each in header.subjects)
        return (
            self.covers(header.camera, header.series) and is_shown and self.since <= header.time <= self.until
        )

    def has_visit(self, visit: Visit) -> bool:
        overlaps = visit.arrived <= self.until and (visit.left or LATEST) >= self.since
        return overlaps and self.subject in (None, visit.id)


class Erasure:
    """What would go from one folder. Nothing does until `carry_out`."""

    def __init__(self, folder: Path, unwanted: Unwanted) -> None:
        self.folder, self._unwanted = folder, unwanted
        try:
            if not {INDEX_NAME, "pictures", "learning"} & {path.name for path in folder.iterdir()}:
                raise UserError(f"{folder} is neither a state folder nor one written with --out.")
        except OSError as error:
            raise UserError(f"Cannot read {folder}: {error.strerror}.") from None
        found = find_pictures(folder, even_if_gone=True)
        self.cameras = {str(row[0]): str(row[1]) for row in readable_rows(folder, "series")}
        self.cameras |= {each.header.series: each.header.camera for each in found}
        self.pictures = {each.record.path: each.header for each in found if unwanted.has_picture(each.header)}
        self.visits = [
            (row["series"], visit)
            for row in readable_rows(folder, "visits")
            if unwanted.covers(self.cameras.get(row["series"], ""), row["series"])
            and (visit := visit_of_row(row, folder))
            and unwanted.has_visit(visit)
        ]
        # Nothing can be picked out of these.
        self.whole_files = sorted(folder.glob(f"{DAMAGED_NAME}*"))
        if self.pictures:
            self.whole_files += sorted(path for path in folder.iterdir() if _SHEET.fullmatch(path.name))

    @property
    def series(self) -> set[str]:
        """Those that lose something."""
        return {header.series for header in self.pictures.values()} | {series for series, _ in self.visits}

    @property
    def learned_times(self) -> tuple[datetime, datetime] | None:
        """The stretch of time that learning has to forget, if this is the folder of a camera that learns."""
        unwanted, learning = self._unwanted, self.folder / "learning"
        is_covered = not self.cameras or any(unwanted.covers(name, key) for key, name in self.cameras.items())
        if not (learning.is_dir() and is_covered):
            return None
        if unwanted.subject is None and unwanted.series is None:
            return unwanted.since, unwanted.until
        times = [header.time for header in self.pictures.values()]
        times = times or [each for _, visit in self.visits for each in (visit.arrived, visit.left) if each]
        return (min(times), max(times)) if times else None

    def carry_out(self) -> None:
        """The rows go last, so that a run which fails can be repeated."""
        try:
            for each in self.whole_files:
                each.unlink(missing_ok=True)
            for path in self.pictures:
                remove_picture(self.folder, path)
            if self.series and (self.folder / INDEX_NAME).exists():
                with closing(connect_to_write(self.folder / INDEX_NAME)) as index:
                    self._delete_rows(index)
        except (OSError, *SQLITE_FAILURES) as error:
            advice = "As the folder's owner, run `forget` again"
            if is_damage(error):
                advice = (
                    "If the index is damaged, let `run` or `subscribe` rebuild it, and run `forget` again"
                )
            raise UserError(f"Not all was erased from {self.folder}: {error}. {advice}.") from None

    def _delete_rows(self, index: sqlite3.Connection) -> None:
        format_of(index, self.folder)
        index.execute("PRAGMA secure_delete = ON")
        # A damaged row is known by either.
        by_path = {path: row_id for row_id, path in index.execute("SELECT id, path FROM keyframes")}
        with index:
            index.executemany(
                "DELETE FROM keyframes WHERE id = ? OR (series = ? AND sequence = ?)",
                [(by_path.get(path), each.series, each.sequence) for path, each in self.pictures.items()],
            )
            for series, visit in self.visits:
                index.execute("DELETE FROM visits WHERE series = ? AND id = ?", (series, visit.id))
        # Old copies of a row may lie in unused parts of pages, and in the log. A full disk can prevent this.
        with suppress(sqlite3.OperationalError):
            index.execute("VACUUM")
        if index.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            log.warning(
                "A reader holds %s open. The rows' bytes remain until it ends.", self.folder / INDEX_NAME
            )
