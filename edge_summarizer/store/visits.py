"""The index's record of who came and went. Each row names the span in which it last changed."""

import json
import sqlite3
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from edge_summarizer.messages.message import Visit
from edge_summarizer.store.damage import note_damage


def add_visits(index: sqlite3.Connection, series: str, span: int, visits: Iterable[Visit]) -> None:
    """Late word of an arrival does not undo a leaving."""
    index.executemany(
        "INSERT INTO visits (series, id, kind, zones, arrived, left, span) VALUES (?, ?, ?, ?, ?, ?, ?)"
        " ON CONFLICT DO UPDATE"
        " SET kind = excluded.kind, zones = excluded.zones, left = excluded.left, span = excluded.span"
        " WHERE left IS NULL OR excluded.left IS NOT NULL",
        [
            (
                *(series, each.id, each.kind, json.dumps(each.zones, ensure_ascii=False)),
                *(each.arrived.timestamp(), each.left and each.left.timestamp(), span),
            )
            for each in visits
        ],
    )


def visits_in_spans(index: sqlite3.Connection, series: str, first: int, last: int) -> list[sqlite3.Row]:
    query = "SELECT * FROM visits WHERE series = ? AND span BETWEEN ? AND ?"
    return index.execute(query, (series, first, last)).fetchall()


def visit_of_row(row: sqlite3.Row, folder: Path) -> Visit | None:
    """A damaged one is noted, and gives None."""
    with suppress(ValueError, TypeError):
        if -2e9 < row["arrived"] < 2e10 and -2e9 < (row["left"] or 0) < 2e10:
            fields = {name: row[name] for name in ("id", "kind", "arrived", "left")}
            return Visit(zones=json.loads(row["zones"]), **fields)
    note_damage(folder, f"visit {row['id']!r} of series {row['series']!r}")
    return None


def end_open_visits(index: sqlite3.Connection) -> None:
    """After a daemon's crash, whoever was in view counts as having left when its timeline ends."""
    last = "(SELECT {} FROM spans WHERE spans.series = visits.series ORDER BY number DESC)"
    index.execute(
        f"UPDATE visits SET left = max(arrived, coalesce({last.format('end')}, 0)),"
        f" span = max(span, coalesce({last.format('number')}, 0))"
        " WHERE left IS NULL AND series IN (SELECT id FROM series WHERE origin = 'run')"
    )


def prune_visits(index: sqlite3.Connection, series: str) -> None:
    """They go with their spans."""
    index.execute(
        "DELETE FROM visits WHERE series = ?1"
        " AND span < coalesce((SELECT min(number) FROM spans WHERE series = ?1), 1 << 62)",
        (series,),
    )
