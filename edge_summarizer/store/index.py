"""The SQLite index of a folder of keyframes: its tables, their migrations, and how to open it for reading."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Literal

from edge_summarizer.errors import ConfigError, UserError

INDEX_NAME = "index.sqlite"

Origin = Literal["run", "summarize", "subscribe"]
"""The command that wrote a series. Retention removes only what `run` wrote."""

# One row for each subject of each picture, and one for a picture that lists none. A header that is not JSON
# gives no row. A view's score of 1 is for the budget, and says nothing of how unusual it is.
_CONTENTS = """
SELECT camera, time, keyframes.id AS keyframe, coalesce(listed.key, 0) AS place, series,
    CASE json_extract(header, '$.reason') WHEN 'scene' THEN NULL ELSE json_extract(header, '$.score') END
        AS score,
    json_extract(header, listed.fullkey || '.id') AS subject,
    coalesce(json_extract(header, listed.fullkey || '.kind', listed.fullkey || '.zones'), '[null,null]')
        AS label
FROM keyframes LEFT JOIN json_each(CASE WHEN json_valid(header) THEN header END, '$.subjects') AS listed
WHERE json_valid(header)
"""
_ADD_CONTENTS = f"INSERT OR IGNORE INTO contents {_CONTENTS} AND keyframes.id = new.id;"
_DROP_CONTENTS = "DELETE FROM contents WHERE camera = old.camera AND time = old.time AND keyframe = old.id;"

# Number n takes an index from format n - 1 to format n. Add to the end, and never edit a released one.
# Readers do not migrate, so each may only add tables, indexes, and columns that have a default.
MIGRATIONS = [
    """
CREATE TABLE series (
    id TEXT PRIMARY KEY,
    camera TEXT NOT NULL,
    origin TEXT NOT NULL,
    newest INTEGER NOT NULL DEFAULT 0,
    withheld INTEGER NOT NULL DEFAULT 0
);
CREATE TABLE keyframes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    camera TEXT NOT NULL,
    series TEXT NOT NULL,
    sequence INTEGER,
    time REAL NOT NULL,
    clock_s REAL NOT NULL,
    size INTEGER NOT NULL,
    path TEXT NOT NULL,
    header TEXT NOT NULL,
    UNIQUE (series, sequence)
);
CREATE INDEX keyframes_by_time ON keyframes (camera, time, id, sequence);
CREATE TABLE spans (
    series TEXT NOT NULL,
    number INTEGER NOT NULL,
    state TEXT NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    clock_s REAL NOT NULL,
    PRIMARY KEY (series, number)
) WITHOUT ROWID;
CREATE INDEX spans_by_time ON spans (series, start);
CREATE TABLE gaps (
    series TEXT NOT NULL,
    first INTEGER NOT NULL,
    last INTEGER NOT NULL,
    PRIMARY KEY (series, first)
) WITHOUT ROWID;
""",
    "ALTER TABLE spans ADD COLUMN blind INTEGER NOT NULL DEFAULT 0",
    "ALTER TABLE spans ADD COLUMN withheld INTEGER NOT NULL DEFAULT 0",
    """
CREATE TABLE visits (
    series TEXT NOT NULL,
    id INTEGER NOT NULL,
    kind TEXT NOT NULL,
    zones TEXT NOT NULL,
    arrived REAL NOT NULL,
    left REAL,
    span INTEGER NOT NULL,
    PRIMARY KEY (series, id)
) WITHOUT ROWID;
CREATE INDEX visits_by_time ON visits (series, arrived);
CREATE INDEX visits_by_span ON visits (series, span);
""",
    f"""
CREATE TABLE contents (
    camera TEXT NOT NULL,
    time REAL NOT NULL,
    keyframe INTEGER NOT NULL,
    place INTEGER NOT NULL,
    series TEXT,
    score REAL,
    subject INTEGER,
    label TEXT,
    PRIMARY KEY (camera, time, keyframe, place)
) WITHOUT ROWID;
INSERT OR IGNORE INTO contents {_CONTENTS};
CREATE TRIGGER keyframe_added AFTER INSERT ON keyframes BEGIN {_ADD_CONTENTS} END;
CREATE TRIGGER keyframe_removed AFTER DELETE ON keyframes BEGIN {_DROP_CONTENTS} END;
CREATE TRIGGER keyframe_changed AFTER UPDATE ON keyframes BEGIN {_DROP_CONTENTS} {_ADD_CONTENTS} END
""",
]


def migrate(index: sqlite3.Connection, version: int) -> None:
    """From that format to the newest. Each step happens whole or not at all."""
    for number, script in enumerate(MIGRATIONS[version:], version + 1):
        index.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")


def format_of(index: sqlite3.Connection, folder: Path) -> int:
    """0 for an index that is still empty. One that we cannot use is an error."""
    try:
        version: int = index.execute("PRAGMA user_version").fetchone()[0]
    except sqlite3.OperationalError:
        raise
    except sqlite3.DatabaseError as error:
        raise ConfigError(
            f"{folder / INDEX_NAME} is damaged ({error}). Move the folder away, or restore it."
        ) from None
    if version > len(MIGRATIONS):
        raise ConfigError(f"{folder} has format {version}, from a newer release. Upgrade edge-summarizer.")
    return version


@contextmanager
def read_index(folder: Path) -> Iterator[sqlite3.Connection]:
    """For a moment's reading. It needs no write permission, changes no file and holds up no writer."""
    path = folder.absolute() / INDEX_NAME
    try:
        if not path.is_file():
            raise UserError(
                f"{folder} has no {INDEX_NAME}. Its camera has not run yet, "
                "or it is neither a state folder nor one written with --out."
            )
        with closing(sqlite3.connect(f"{path.as_uri()}?{_read_options(path)}", uri=True)) as index:
            if format_of(index, folder) < len(MIGRATIONS):
                _show_as_newest(index)
            index.row_factory = sqlite3.Row
            yield index
    except PermissionError:
        raise UserError(f"Cannot read {folder}: permission denied. Join the group that owns it.") from None
    except sqlite3.DatabaseError as error:
        raise UserError(f"Cannot read {path}: {error}. Check its permissions and its disk.") from None


def _show_as_newest(index: sqlite3.Connection) -> None:
    """Hides each table that lacks columns behind a view, in memory, that fills in their defaults."""
    index.execute("PRAGMA temp_store = MEMORY")
    for table, defaults in _newest_tables().items():
        present = _column_defaults(index, table)
        if table == "contents" and not present:
            index.execute(f"CREATE TEMP VIEW contents AS {_CONTENTS}")
        elif present.keys() != defaults.keys():
            columns = [name if name in present else f"{defaults[name]} AS {name}" for name in defaults]
            rows = f"FROM main.{table}" if present else ", NULL AS rowid WHERE 0"
            index.execute(f"CREATE TEMP VIEW {table} AS SELECT {', '.join(columns)} {rows}")


@cache
def _newest_tables() -> dict[str, dict[str, str]]:
    with closing(sqlite3.connect(":memory:")) as index:
        migrate(index, 0)
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        return {table: _column_defaults(index, table) for (table,) in index.execute(query)}


def _column_defaults(index: sqlite3.Connection, table: str) -> dict[str, str]:
    query = "SELECT name, coalesce(dflt_value, 'NULL') FROM pragma_table_info(?, 'main')"
    return dict(index.execute(query, (table,)))


def _read_options(path: Path) -> str:
    try:
        logged_bytes = Path(f"{path}-wal").stat().st_size
    except FileNotFoundError:
        logged_bytes = 0
    if not logged_bytes:
        # The main file is complete. Without this, SQLite would try to create its two side files.
        return "mode=ro&immutable=1"
    return "mode=ro&readonly_shm=1" if Path(f"{path}-shm").exists() else "mode=ro"
