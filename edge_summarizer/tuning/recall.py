"""A camera's routine, from its stored history. Nothing here writes, so `summarize` can use any folder."""

import logging
import sqlite3
import time
from contextlib import closing
from dataclasses import replace
from typing import NamedTuple

from edge_summarizer.select.policy import Policy
from edge_summarizer.select.routine import PastVisit, Routine, spread_over
from edge_summarizer.select.sightings import KINDS
from edge_summarizer.select.timetable import HOUR_SECONDS, Timetable
from edge_summarizer.store.index import SQLITE_FAILURES, connect_to_read
from edge_summarizer.tuning.folder import FORMAT, LearningFolder
from edge_summarizer.tuning.history_file import is_sound_visit, visit_of
from edge_summarizer.tuning.mark_file import marks_in_effect

log = logging.getLogger(__name__)

_WATCHED = "SELECT hour FROM hours WHERE view = ? AND typeof(hour) = 'integer' AND hour BETWEEN 0 AND 1e7"


class Past(NamedTuple):
    """What the history holds of one view."""

    visits: list[PastVisit]
    """Oldest first, with only a few rows of each."""
    timetable: Timetable


def read_past(folder: LearningFolder, view: int | None = None) -> Past:
    """By default, of the view that was seen last. It is empty if the history cannot be read."""
    try:
        if folder.visits_file.exists():
            with closing(connect_to_read(folder.visits_file)) as db:
                if db.execute("PRAGMA user_version").fetchone()[0] == FORMAT:
                    return _past_in(db, view)
    except (OSError, *SQLITE_FAILURES) as error:
        log.warning("Cannot read %s, so no routine is known: %s", folder.visits_file, error)
    return Past([], Timetable([], []))


def read_routine(folder: LearningFolder, backbone: str, view: int | None = None) -> Routine:
    past = read_past(folder, view)
    return Routine(past.visits, past.timetable, marks_in_effect(folder, backbone))


def served_policy(folder: LearningFolder, backbone: str, view: int | None = None) -> Policy:
    """The camera's weights, with its routine beside them."""
    return replace(folder.policy(backbone, view), routine=read_routine(folder, backbone, view))


def local_hour(hour: int) -> int:
    """People keep to the clock on the wall, so summer time must not move their hours."""
    return hour + time.localtime(hour * HOUR_SECONDS).tm_gmtoff // HOUR_SECONDS


def _past_in(db: sqlite3.Connection, view: int | None) -> Past:
    view = view or db.execute("SELECT (SELECT id FROM views ORDER BY clock DESC, id DESC)").fetchone()[0]
    rows = db.execute("SELECT * FROM memories WHERE view = ? ORDER BY id", [view])
    whole = filter(None, map(visit_of, filter(is_sound_visit, rows)))
    visits = [each._replace(rows=spread_over(each.rows)) for each in whole]
    watched = [hour for (hour,) in db.execute(_WATCHED, [view])]
    dated = [(each.unix_time, int(each.rows[-1, KINDS].argmax())) for each in visits if each.unix_time]
    return Past(visits, Timetable(watched, dated, local_hour))
