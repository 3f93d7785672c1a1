"""Finds the one visit that a subject's id means, and its segments."""

import time
from pathlib import Path
from typing import NamedTuple

from edge_summarizer.clips.segments import CLIPS_FOLDER, Period, Segment, list_segments, periods_of
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Visit
from edge_summarizer.store.index import read_index
from edge_summarizer.store.visits import is_erased, visit_of_row

WRITTEN_WITHIN_SECONDS = 30


class StoredVisit(NamedTuple):
    camera: str
    series: str
    visit: Visit

    @property
    def periods(self) -> list[Period]:
        left = self.visit.left
        return periods_of(self.visit.arrived.timestamp(), left.timestamp() if left else None)

    @property
    def when(self) -> str:
        return f"{self.visit.arrived.astimezone():%Y-%m-%d %H:%M:%S}"


def find_visit(folder: Path, subject: int, camera: str | None, series: str | None) -> StoredVisit:
    with read_index(folder) as index:
        known = {str(key): str(name) for key, name in index.execute("SELECT id, camera FROM series")}
        chosen = {
            key: name for key, name in known.items() if camera in (None, name) and series in (None, key)
        }
        rows = (
            row
            for key in chosen
            for row in index.execute("SELECT * FROM visits WHERE series = ? AND id = ?", (key, subject))
        )
        found = [
            StoredVisit(chosen[row["series"]], row["series"], visit)
            for row in rows
            if (visit := visit_of_row(row, folder))
        ]
        was_erased = any(is_erased(index, key, subject, 0, 0) for key in chosen)
    if known and not chosen:
        names = ", ".join(f"{name!r} ({key})" for key, name in sorted(known.items()))
        raise UserError(f"There is no such camera or series. There are: {names}")
    if len(found) > 1:
        names = ", ".join(f"{each.camera!r} at {each.when} ({each.series})" for each in found)
        raise UserError(f"Several series have a subject {subject}: {names}. Add --camera or --series")
    if not found:
        why = "`forget` has erased it" if was_erased else "there never was one, or retention has removed it"
        raise UserError(f"{folder} has no subject {subject}: {why}")
    return found[0]


def find_segments(folder: Path, stored: StoredVisit) -> list[Segment]:
    """If there are none, it says why."""
    kept, periods = list_segments(folder, stored.series), stored.periods
    if found := [each for each in kept if any(each.overlaps(*period) for period in periods)]:
        return found
    if not (folder / CLIPS_FOLDER).is_dir():
        why = "none is kept here. It stays on the camera's host, and only if its config has `clips`"
    elif 0 < time.time() - periods[0][0] < WRITTEN_WITHIN_SECONDS:
        why = "it is not written yet. Try again in a minute"
    elif not kept or kept[0].start > periods[-1][1]:
        why = "it was pruned, or is from before clips were kept. See clips.days and clips.size"
    else:
        why = "it was erased with another visit, or the camera's log says why it could not be written"
    raise UserError(f"There is no video of subject {stored.visit.id}, from {stored.when}: {why}")
