"""`forget`'s work in the folder of `notify`: alerts that wait, and the picture that a broker retains."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

from edge_summarizer.errors import UserError
from edge_summarizer.notify.database import connect
from edge_summarizer.notify.schema import FILE_NAME, migrate
from edge_summarizer.review.words import counted
from edge_summarizer.store.erasure import Unwanted


def describe(folder: Path, unwanted: Unwanted) -> list[str]:
    """A line for each kind of thing that `erase` would remove. None in a folder of another command."""
    if not (folder / FILE_NAME).exists():
        return []
    with _opened(folder) as connection:
        alerts, pictures = _alerts(connection, unwanted), _retained_pictures(connection, unwanted)
    lines = [f"{counted(len(alerts), 'alert')}, not yet sent"] if alerts else []
    return lines + ["the picture that the MQTT broker retains, once `notify` reaches it"] * bool(pictures)


def erase(folder: Path, unwanted: Unwanted) -> None:
    """`notify` may be running."""
    if (folder / FILE_NAME).exists():
        with _opened(folder) as connection:
            connection.executemany("DELETE FROM alerts WHERE id = ?", _alerts(connection, unwanted))
            # These say when each kind was last seen.
            connection.execute("DELETE FROM notes WHERE key GLOB 'cooldown/*'")
            connection.executemany(
                "UPDATE notes SET value = json_remove(value, '$.time', '$.subjects') WHERE key = ?",
                _retained_pictures(connection, unwanted),
            )


@contextmanager
def _opened(folder: Path) -> Iterator[sqlite3.Connection]:
    try:
        with closing(connect(folder / FILE_NAME)) as connection, connection:
            migrate(connection, folder)
            yield connection
    except sqlite3.DatabaseError as error:
        raise UserError(
            f"Cannot erase from {folder / FILE_NAME}: {error}. As the folder's owner, run `forget` again."
        ) from None


def _alerts(connection: sqlite3.Connection, unwanted: Unwanted) -> list[tuple[int]]:
    # One about a covered lens has a series if it shows the person who was close to it.
    rows = connection.execute(
        "SELECT id, camera, series, subject FROM alerts WHERE (what IN ('subjects', 'view') OR series != '')"
        " AND min(since, coalesce(pictured, since)) <= ? AND max(time, coalesce(pictured, time)) >= ?",
        (unwanted.until.timestamp(), unwanted.since.timestamp()),
    )
    return [
        (number,)
        for number, camera, series, subject in rows
        if unwanted.covers(camera, series) and unwanted.subject in (None, subject)
    ]


def _retained_pictures(connection: sqlite3.Connection, unwanted: Unwanted) -> list[tuple[str]]:
    """The keys of their notes. The uplink clears a picture whose note has lost its time."""
    rows = connection.execute("SELECT key, value FROM notes WHERE key GLOB 'retained/*'")
    return [
        (key,)
        for key, note in ((key, json.loads(value)) for key, value in rows)
        if "time" in note
        and unwanted.covers(key.removeprefix("retained/"), note["series"])
        and unwanted.subject in (None, *note["subjects"])
        and unwanted.since.timestamp() <= note["time"] <= unwanted.until.timestamp()
    ]
