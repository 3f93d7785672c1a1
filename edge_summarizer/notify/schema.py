"""The tables of `notify.sqlite`, and the migration of a file that an earlier release wrote."""

import json
import sqlite3
from contextlib import suppress
from pathlib import Path

from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Header
from edge_summarizer.notify.alert import Alert
from edge_summarizer.store.catalog import read_catalog

FILE_NAME = "notify.sqlite"
VERSION = 2
MOST_WAITING = 1000
SCHEMA = """
CREATE TABLE IF NOT EXISTS notes (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;
CREATE TABLE subjects (series TEXT NOT NULL, id INTEGER NOT NULL, record TEXT NOT NULL, UNIQUE (series, id));
CREATE TABLE alerts (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    address TEXT NOT NULL,
    -- An alert waits while a backlog is coming in, for the end of a cooldown, and for its picture.
    is_held INTEGER NOT NULL DEFAULT 0,
    cooldown_end_seconds REAL NOT NULL DEFAULT 0,
    picture_due_seconds REAL NOT NULL DEFAULT 0,
    age_seconds REAL NOT NULL DEFAULT 0,
    what TEXT NOT NULL,
    camera TEXT NOT NULL,
    label TEXT NOT NULL,
    time REAL NOT NULL,
    text TEXT NOT NULL,
    batch REAL NOT NULL,
    since REAL NOT NULL,
    sentence TEXT NOT NULL,
    kind TEXT NOT NULL,
    series TEXT NOT NULL,
    subject INTEGER,
    sequence INTEGER,
    pictured REAL,
    score REAL NOT NULL
);
CREATE INDEX alerts_by_address ON alerts (address);
"""
ALERT_COLUMNS = ", ".join(Alert._fields)
ALERT_PLACEHOLDERS = ", ".join("?" * len(Alert._fields))


def migrate(connection: sqlite3.Connection, folder: Path) -> None:
    """The first format had no number. It kept its alerts in `waiting`, each with a row of the index."""
    (version,) = connection.execute("PRAGMA user_version").fetchone()
    if version > VERSION:
        raise UserError(f"{folder / FILE_NAME} was written by a newer release. Upgrade edge-summarizer.")
    if version == VERSION:
        return
    with connection:
        connection.executescript(f"BEGIN; {SCHEMA} PRAGMA user_version = {VERSION};")
        if connection.execute("SELECT 1 FROM sqlite_master WHERE name = 'waiting'").fetchone():
            for (address,) in connection.execute("SELECT DISTINCT address FROM waiting").fetchall():
                rows = [(address, *alert) for alert in _first_format_alerts(connection, address, folder)]
                connection.executemany(
                    f"INSERT INTO alerts (address, {ALERT_COLUMNS}) VALUES (?, {ALERT_PLACEHOLDERS})", rows
                )
            connection.execute("DROP TABLE waiting")
            connection.execute("DELETE FROM notes WHERE key GLOB 'told/*'")
            _migrate_zone_notes(connection)
    connection.execute("VACUUM")


def _migrate_zone_notes(connection: sqlite3.Connection) -> None:
    """They list each site's cameras, whose entities the uplink must also move to their new topics."""
    for key, value in connection.execute("SELECT key, value FROM notes WHERE key GLOB 'zones/*'").fetchall():
        site = key.removeprefix("zones/")
        layouts = {name: (zones, ()) for name, zones in json.loads(value).items()}
        connection.execute("UPDATE notes SET key = ? WHERE key = ?", (f"first format/{site}", key))
        connection.execute("INSERT INTO notes VALUES (?, ?)", (f"layouts/{site}", json.dumps(layouts)))


def _first_format_alerts(connection: sqlite3.Connection, address: str, folder: Path) -> list[Alert]:
    query = "SELECT what, camera, time, text, picture FROM waiting WHERE address = ? ORDER BY id DESC LIMIT ?"
    rows = connection.execute(query, (address, MOST_WAITING)).fetchall()
    headers: dict[int, Header] = {}
    with suppress(UserError), read_catalog(folder) as catalog:
        headers = catalog.headers([row[-1] for row in rows if row[-1]])
    alerts = []
    for what, camera, time, text, picture in reversed(rows):
        alert = Alert(what, camera, camera, time, text, time, time - 86400 * (what == "digest"))
        if header := headers.get(picture):
            subject = header.subjects[0].id if header.subjects else None
            alert = alert._replace(
                series=header.series,
                subject=subject,
                sequence=header.sequence,
                pictured=time,
                score=header.score,
            )
        alerts.append(alert)
    return alerts
