"""Erases chosen pictures from a folder, with all that its index knows of them. A writer may be running."""

import logging
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path

from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Header, Visit, caption
from edge_summarizer.store.index import (
    INDEX_NAME,
    SQLITE_FAILURES,
    close_writer,
    connect_to_write,
    format_of,
    is_damage,
    scratch_database,
)
from edge_summarizer.store.records import remove_drafts, remove_picture
from edge_summarizer.store.repair import DAMAGED_NAME, DRAFT_NAME
from edge_summarizer.store.salvage import Salvage, readable_rows
from edge_summarizer.store.schema import CHECKED_FORMAT
from edge_summarizer.store.visits import visit_of_row

log = logging.getLogger(__name__)

SHEET_NAME = "contact-sheet.jpg"
_SHEET = re.compile(r"contact-sheet(-\d+)?\.jpg")
_TIME = re.compile(r'"time":"([^"]+)"')
EARLIEST, LATEST = datetime(1902, 1, 1, tzinfo=UTC), datetime(8999, 1, 1, tzinfo=UTC)
# A picture is written within this long of its subject's leaving.
WRITTEN_WITHIN = timedelta(minutes=1)
# Rows are deleted in steps, between which a daemon can store its keyframes.
BATCH = 2000


@dataclass(frozen=True)
class Unwanted:
    """What `forget` erases: all that meets every one of these. Both times are included."""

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

    def may_have_picture(self, header: str) -> bool:
        """A quick look at a stored header's text. It says no only where that is certain."""
        if self.subject is not None:
            return f'"id":{self.subject},' in header or '"recovered"' in header
        time = _TIME.search(header)
        return not time or self.since <= datetime.fromisoformat(time[1]) <= self.until

    def has_visit(self, visit: Visit) -> bool:
        overlaps = visit.arrived <= self.until and (visit.left or LATEST) >= self.since
        return overlaps and self.subject in (None, visit.id)


@dataclass
class SeriesLoss:
    """What one series loses, and the time that it spans."""

    camera: str
    since: datetime
    until: datetime
    pictures: int = 0
    visits: int = 0
    subjects: tuple[int, int] | None = None
    """The lowest and the highest id among the visits."""
    is_in_view: bool = False


class Erasure:
    """What would go from one folder. Nothing does until `carry_out`. Close it afterwards."""

    def __init__(self, folder: Path, unwanted: Unwanted) -> None:
        self.folder, self.unwanted = folder, unwanted
        try:
            names = sorted(path.name for path in folder.iterdir())
        except OSError as error:
            raise UserError(f"Cannot read {folder}: {error.strerror}.") from None
        if not {INDEX_NAME, "pictures", "learning"} & set(names):
            raise UserError(f"{folder} is neither a state folder nor one written with --out.")
        self.losses: dict[str, SeriesLoss] = {}
        # There may be millions, so they are listed in a database.
        self._chosen = scratch_database()
        self._chosen.executescript(
            "CREATE TABLE pictures (path PRIMARY KEY, series, sequence, time, caption) WITHOUT ROWID;"
            "CREATE INDEX by_number ON pictures (series, sequence);"
            "CREATE TABLE visits (series, id, PRIMARY KEY (series, id)) WITHOUT ROWID"
        )
        with closing(Salvage(folder)) as salvage:
            self.cameras = salvage.cameras
            self._choose_visits()
            for record, header, _ in salvage.pictures(unwanted.may_have_picture):
                self._choose_picture(record.path, header)
        # One picture cannot be taken out of these files, so they go whole.
        self.whole_files = [
            folder / name
            for name in names
            if name.startswith((DAMAGED_NAME, DRAFT_NAME)) or (self.picture_count and _SHEET.fullmatch(name))
        ]

    @property
    def picture_count(self) -> int:
        return sum(loss.pictures for loss in self.losses.values())

    @property
    def learned_times(self) -> tuple[datetime, datetime] | None:
        """The stretch of time that learning has to forget, if this is the folder of a camera that learns."""
        unwanted, losses = self.unwanted, self.losses.values()
        is_covered = not self.cameras or any(unwanted.covers(name, key) for key, name in self.cameras.items())
        if not ((self.folder / "learning").is_dir() and is_covered):
            return None
        if unwanted.subject is None and unwanted.series is None:
            return unwanted.since, unwanted.until
        return (min(each.since for each in losses), max(each.until for each in losses)) if losses else None

    def pictures(self, series: str, limit: int, order: str = "ASC") -> list[tuple[datetime, str, str]]:
        """The time, caption and path of the earliest of a series, or with "DESC" the latest."""
        query = f"SELECT time, caption, path FROM pictures WHERE series = ? ORDER BY time {order} LIMIT ?"
        rows = self._chosen.execute(query, (series, limit))
        return [(datetime.fromtimestamp(time, UTC), text, path) for time, text, path in rows]

    def announce(self) -> None:
        """Records the losses. Writers then do not store those visits again, and readers can say what went."""
        with self._writing() as index:
            # An older release may still be writing to its folder, so `forget` migrates none.
            if index and format_of(index, self.folder) >= CHECKED_FORMAT:
                # On a full disk, the erasure goes ahead without its record.
                with suppress(sqlite3.OperationalError), index:
                    index.executemany(
                        "INSERT INTO erasures SELECT ?1, ?2, ?3, ?4, ?5, ?6, coalesce(max(number), 0)"
                        " FROM spans WHERE series = ?1",
                        [
                            (
                                *(series, loss.since.timestamp(), loss.until.timestamp()),
                                *(loss.subjects or (self.unwanted.subject,) * 2),
                                loss.pictures,
                            )
                            for series, loss in self.losses.items()
                        ],
                    )

    def carry_out(self) -> None:
        """The rows go last, so that a run which fails can be repeated."""
        with self._explaining_failure():
            for each in self.whole_files:
                each.unlink(missing_ok=True)
            for (path,) in self._chosen.execute("SELECT path FROM pictures"):
                remove_picture(self.folder, path)
        with self._writing() as index:
            if index is None:
                remove_drafts(self.folder)
                return
            with index:
                # A writer holds this lock for as long as it has a draft of its own.
                index.execute("BEGIN IMMEDIATE")
                remove_drafts(self.folder)
            self._delete_rows(index)
            self._compact(index)

    def close(self) -> None:
        self._chosen.close()

    def _choose_visits(self) -> None:
        now = datetime.now(UTC)
        for row in readable_rows(self.folder, "visits"):
            series = str(row[0])
            camera = self.cameras.get(series, "")
            may_match = self.unwanted.covers(camera, series) and self.unwanted.subject in (None, row[1])
            visit = may_match and visit_of_row(row, self.folder)
            if visit and self.unwanted.has_visit(visit):
                loss = self._loss(camera, series, visit.arrived, visit.left or max(now, visit.arrived))
                insert = "INSERT OR IGNORE INTO visits VALUES (?, ?)"
                loss.visits += self._chosen.execute(insert, (series, visit.id)).rowcount
                ids = [visit.id, *(loss.subjects or ())]
                loss.subjects, loss.is_in_view = (min(ids), max(ids)), loss.is_in_view or not visit.left

    def _choose_picture(self, path: str, header: Header) -> None:
        # Nobody knows whom a picture with a lost header shows, so it goes if it is from the subject's stay.
        stay = self.unwanted.subject is not None and "recovered" in header.model_fields_set
        loss = self.losses.get(header.series) if stay else None
        if self.unwanted.has_picture(header) or (
            loss and loss.since <= header.time <= loss.until + WRITTEN_WITHIN
        ):
            self._loss(header.camera, header.series, header.time, header.time).pictures += 1
            row = path, header.series, header.sequence or None, header.time.timestamp(), caption(header)
            self._chosen.execute("INSERT INTO pictures VALUES (?, ?, ?, ?, ?)", row)

    def _loss(self, camera: str, series: str, since: datetime, until: datetime) -> SeriesLoss:
        if self.unwanted.subject is None:
            since, until = max(since, self.unwanted.since), min(until, self.unwanted.until)
        loss = self.losses.setdefault(series, SeriesLoss(camera, since, until))
        loss.since, loss.until = min(loss.since, since), max(loss.until, until)
        return loss

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection | None]:
        path = self.folder / INDEX_NAME
        with self._explaining_failure():
            index = connect_to_write(path) if path.exists() else None
            try:
                if index:
                    format_of(index, self.folder)
                yield index
            finally:
                if index:
                    close_writer(index, path)

    @contextmanager
    def _explaining_failure(self) -> Iterator[None]:
        try:
            yield
        except (OSError, *SQLITE_FAILURES) as error:
            advice = "As the folder's owner, run `forget` again"
            if is_damage(error):
                advice = (
                    "If the index is damaged, let `run` or `subscribe` rebuild it, and run `forget` again"
                )
            raise UserError(f"Not all was erased from {self.folder}: {error}. {advice}.") from None

    def _compact(self, index: sqlite3.Connection) -> None:
        """Rows, also those that were pruned, leave copies in unused parts of pages and in the log."""
        # A full disk can prevent this step.
        with suppress(sqlite3.OperationalError):
            index.execute("VACUUM")
        if index.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()[0]:
            log.warning(
                "A reader holds %s open. The rows' bytes remain until it ends.", self.folder / INDEX_NAME
            )

    def _delete_rows(self, index: sqlite3.Connection) -> None:
        self._chosen.commit()
        self._chosen.execute("ATTACH ? AS folder", (str(self.folder.absolute() / INDEX_NAME),))
        # A damaged row is known by either its path or its number.
        self._chosen.executescript(
            "CREATE TABLE row_ids AS SELECT id FROM folder.keyframes AS stored"
            " WHERE path IN (SELECT path FROM pictures)"
            " OR EXISTS (SELECT 1 FROM pictures WHERE series = stored.series AND sequence = stored.sequence);"
            "DETACH folder"
        )
        for chosen, delete in (
            ("row_ids", "DELETE FROM keyframes WHERE id = ?"),
            ("visits", "DELETE FROM visits WHERE series = ? AND id = ?"),
        ):
            keys = self._chosen.execute(f"SELECT * FROM {chosen}")
            while batch := keys.fetchmany(BATCH):
                with index:
                    index.executemany(delete, batch)
