"""The index's record of who came and went. Each row names the span in which it last changed."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from edge_summarizer.messages.message import Visit
from edge_summarizer.store.damage import note_damage

_IS_OF_SUBJECT = "series = ?1 AND ?2 BETWEEN first_subject AND last_subject"


def add_visits(index: sqlite3.Connection, series: str, span: int, visits: Iterable[Visit]) -> None:
    """A late message about an arrival does not undo a leaving, and an erased visit does not come back."""
    index.executemany(
        "INSERT INTO visits (series, id, kind, zones, arrived, left, span, crossed)"
        " SELECT ?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8"
        f" WHERE NOT EXISTS (SELECT 1 FROM erasures WHERE {_IS_OF_SUBJECT}) ON CONFLICT DO UPDATE"
        " SET kind = excluded.kind, zones = excluded.zones, left = excluded.left, span = excluded.span,"
        " crossed = excluded.crossed"
        " WHERE left IS NULL OR excluded.left IS NOT NULL",
        [
            (
                *(series, each.id, each.kind, json.dumps(each.zones, ensure_ascii=False)),
                *(each.arrived.timestamp(), each.left and each.left.timestamp(), span),
                json.dumps([crossing.model_dump() for crossing in each.crossed], ensure_ascii=False),
            )
            for each in visits
        ],
    )


def visits_in_spans(index: sqlite3.Connection, series: str, first: int, last: int) -> list[sqlite3.Row]:
    query = "SELECT * FROM visits WHERE series = ? AND span BETWEEN ? AND ?"
    return index.execute(query, (series, first, last)).fetchall()


def visit_of_row(row: sqlite3.Row, folder: Path) -> Visit | None:
    """A damaged one is noted, and gives None."""
    with suppress(ValueError, TypeError, LookupError):
        if -2e9 < row["arrived"] < 2e10 and -2e9 < (row["left"] or 0) < 2e10:
            fields = {name: row[name] for name in ("id", "kind", "arrived", "left")}
            if crossed := json.loads(dict(row).get("crossed", "[]")):
                fields["crossed"] = crossed
            return Visit(zones=json.loads(row["zones"]), **fields)
    note_damage(folder, f"visit {row[1]!r} of series {row[0]!r}")
    return None


def end_open_visits(index: sqlite3.Connection) -> None:
    """After a daemon's crash, whoever was in view counts as having left when its timeline ends."""
    last = "(SELECT {} FROM spans WHERE spans.series = visits.series ORDER BY number DESC)"
    index.execute(
        f"UPDATE visits SET left = max(arrived, coalesce({last.format('end')}, 0)),"
        f" span = max(span, coalesce({last.format('number')}, 0))"
        " WHERE left IS NULL AND series IN (SELECT id FROM series WHERE origin = 'run')"
    )


def is_erased(
    index: sqlite3.Connection, series: str, subject: int | None, since_seconds: float, until_seconds: float
) -> bool:
    """Whether `forget` erased that subject, or anything between those Unix times."""
    query = (
        f"SELECT 1 FROM erasures WHERE ({_IS_OF_SUBJECT}) OR (series = ?1 AND until >= ?3 AND since <= ?4)"
    )
    return bool(index.execute(query, (series, subject, since_seconds, until_seconds)).fetchone())
