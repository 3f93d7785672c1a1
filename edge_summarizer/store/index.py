"""The SQLite index of a folder of keyframes: its tables, their migrations, and how to open it for reading."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import cache, partial
from pathlib import Path

from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.files import is_lost
from edge_summarizer.store.upgrade import add_checksum_functions, upgrade_rows

INDEX_NAME = "index.sqlite"

# A damaged file can make SQLite ask for absurd memory, or give a message that is not text.
SQLITE_FAILURES = (sqlite3.DatabaseError, MemoryError, UnicodeDecodeError)
# No release will have a format's number this high.
IMPOSSIBLE_FORMAT = 2**16
# `forget` holds the index while it clears out what it deleted. A daemon has a camera to watch.
LONGEST_WAIT_SECONDS, DAEMONS_WAIT_SECONDS = 600, 20
# SQLite's default lets the log grow to 4 MB, which on a small disk is all that pruning frees.
LOG_PAGES = 64
# From this format on, every row has a checksum.
CHECKED_FORMAT = 7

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

IS_WATCHING = "(state IN ('quiet', 'active') AND NOT blind)"
# Joins a span to the unbroken stretch of watching in which it begins, or else begins such a stretch.
_ADD_WATCHED = """
INSERT INTO watched SELECT new.series, coalesce(
    (SELECT start FROM (
        SELECT start, end FROM watched WHERE series = new.series AND start <= new.start
        ORDER BY start DESC LIMIT 1
    ) WHERE end >= new.start),
    new.start
), new.end
WHERE new.state IN ('quiet', 'active') AND NOT new.blind AND new.start > -2e9
    AND new.end BETWEEN new.start AND 2e10
ON CONFLICT DO UPDATE SET end = max(end, excluded.end);
"""
# What a reader sees in place of a derived table that an older format lacks.
_DERIVED = {"contents": _CONTENTS, "watched": f"SELECT series, start, end FROM spans WHERE {IS_WATCHING}"}

# Number n takes an index from format n - 1 to format n. Add to the end, and never edit a released one.
# Readers do not migrate, so each may only change indexes, and add tables or columns with a default.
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
    """
ALTER TABLE keyframes ADD COLUMN picture_checksum INTEGER;
ALTER TABLE keyframes ADD COLUMN checksum INTEGER;
ALTER TABLE spans ADD COLUMN checksum INTEGER;
CREATE TABLE marks (
    series TEXT NOT NULL,
    run TEXT NOT NULL,
    sequence INTEGER NOT NULL,
    mark TEXT NOT NULL,
    PRIMARY KEY (series, run)
) WITHOUT ROWID;
CREATE TABLE names (
    name TEXT PRIMARY KEY,
    source TEXT NOT NULL
) WITHOUT ROWID
""",
    """
CREATE TABLE erasures (
    series TEXT NOT NULL,
    since REAL NOT NULL,
    until REAL NOT NULL,
    first_subject INTEGER,
    last_subject INTEGER,
    pictures INTEGER NOT NULL,
    span INTEGER NOT NULL
);
ALTER TABLE visits ADD COLUMN crossed TEXT NOT NULL DEFAULT '[]'
""",
    f"""
CREATE TABLE watched (
    series TEXT NOT NULL,
    start REAL NOT NULL,
    end REAL NOT NULL,
    PRIMARY KEY (series, start)
) WITHOUT ROWID;
CREATE TRIGGER span_added AFTER INSERT ON spans BEGIN {_ADD_WATCHED} END;
CREATE TRIGGER span_grown AFTER UPDATE OF end ON spans BEGIN {_ADD_WATCHED} END;
UPDATE spans SET end = end;
CREATE INDEX spans_not_watching ON spans (series, start) WHERE NOT {IS_WATCHING};
CREATE INDEX spans_with_withheld ON spans (series, start) WHERE withheld;
CREATE INDEX keyframes_withheld ON keyframes (camera, time, sequence) WHERE sequence IS NULL;
CREATE INDEX contents_by_subject ON contents (series, subject);
DROP INDEX visits_by_time;
CREATE INDEX visits_by_time ON visits (series, arrived, left);
CREATE INDEX visits_open ON visits (series) WHERE left IS NULL
""",
]
# What a reader sees in place of a checksum that an older format lacks.
_MISSING_CHECKSUMS = {
    "keyframes": "checksum_of_record(path, size, clock_s, {picture_checksum}, header)",
    "spans": "checksum_of(series, number, state, start, {blind})",
}


def migrate(index: sqlite3.Connection, version: int, target: int | None = None) -> None:
    """From that format to the target, or the newest. Each step happens whole or not at all."""
    for number, script in enumerate(MIGRATIONS[version:target], version + 1):
        index.executescript(f"BEGIN; {script}; PRAGMA user_version = {number}; COMMIT;")


def upgrade(index: sqlite3.Connection, folder: Path, version: int) -> None:
    """Takes a folder's index from that format to the newest."""
    if 0 < version < CHECKED_FORMAT:
        migrate(index, version, CHECKED_FORMAT - 1)
        upgrade_rows(index, folder)
        version = CHECKED_FORMAT - 1
    migrate(index, version)


def format_of(index: sqlite3.Connection, folder: Path) -> int:
    """0 for an index that is still empty. One that we cannot use is an error."""
    version: int = index.execute("PRAGMA user_version").fetchone()[0]
    if not 0 <= version < IMPOSSIBLE_FORMAT:
        raise sqlite3.DatabaseError(f"there is no format {version}")
    if version > len(MIGRATIONS):
        raise ConfigError(f"{folder} has format {version}, from a newer release. Upgrade edge-summarizer.")
    return version


def is_damage(error: BaseException) -> bool:
    """Whether the fault lies in the file, and not in a full disk, a lock or the like."""
    code = getattr(error, "sqlite_errorcode", sqlite3.SQLITE_CORRUPT)
    of_the_file = (sqlite3.SQLITE_ERROR, sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_TOOBIG)
    # One bad byte can also mark a file as read-only.
    is_unusable = code in (sqlite3.SQLITE_IOERR_READ, sqlite3.SQLITE_IOERR_CORRUPTFS, sqlite3.SQLITE_READONLY)
    return isinstance(error, SQLITE_FAILURES) and (code & 0xFF in of_the_file or is_unusable)


def has_true_contents(index: sqlite3.Connection) -> bool:
    """Whether `contents` holds only what the headers say."""
    return not index.execute(f"SELECT * FROM contents EXCEPT {_CONTENTS}").fetchone()


def connect_to_write(path: Path, wait_seconds: float = LONGEST_WAIT_SECONDS) -> sqlite3.Connection:
    """Close it with `close_writer`."""
    index = _prepared(sqlite3.connect(path, timeout=wait_seconds, check_same_thread=False))
    index.executescript(f"PRAGMA secure_delete = ON; PRAGMA wal_autocheckpoint = {LOG_PAGES}")
    return index


def close_writer(index: sqlite3.Connection, path: Path) -> None:
    """Empties the log, and leaves it and the shared memory in the folder.

    A reader cannot make these two files, and without them it can take no lock against the next writer.
    """
    with closing(index), suppress(OSError, *SQLITE_FAILURES):
        index.executescript("PRAGMA busy_timeout = 0; PRAGMA wal_checkpoint(TRUNCATE)")
        # The last connection to close deletes them, unless it is read-only.
        with closing(connect_to_read(path)) as last:
            last.execute("PRAGMA user_version")
            index.close()


def scratch_database() -> sqlite3.Connection:
    """For lists that may not fit in memory. Beyond 16 MB, SQLite keeps it in a file that has no name."""
    scratch = sqlite3.connect("")
    scratch.execute("PRAGMA cache_size = -16000")
    return scratch


def connect_to_read(path: Path) -> sqlite3.Connection:
    return _prepared(sqlite3.connect(f"{path.absolute().as_uri()}?{_read_options(path)}", uri=True))


def _prepared(index: sqlite3.Connection) -> sqlite3.Connection:
    add_checksum_functions(index)
    # A byte that is not UTF-8 then spoils its own row, and not the whole query.
    index.text_factory = partial(str, encoding="utf-8", errors="replace")
    index.row_factory = sqlite3.Row
    return index


@contextmanager
def read_index(folder: Path) -> Iterator[sqlite3.Connection]:
    """For a moment's reading. It needs no write permission, changes no file and holds up no writer."""
    path = folder.absolute() / INDEX_NAME
    try:
        if is_lost(path):
            raise sqlite3.DatabaseError("the disk cannot read it")
        if not path.is_file():
            raise UserError(
                f"{folder} has no {INDEX_NAME}. Its camera has not run yet, "
                "or it is neither a state folder nor one written with --out."
            )
        with closing(connect_to_read(path)) as index:
            if (version := format_of(index, folder)) < len(MIGRATIONS):
                _show_as_newest(index, version)
            yield index
    except PermissionError:
        raise UserError(f"Cannot read {folder}: permission denied. Join the group that owns it.") from None
    except SQLITE_FAILURES as error:
        advice = "Check its permissions and its disk"
        if is_damage(error):
            advice = "If it is damaged, the next `run`, `subscribe` or `summarize` in that folder rebuilds it"
        raise UserError(f"Cannot read {path}: {error}. {advice}.") from None


def _show_as_newest(index: sqlite3.Connection, version: int) -> None:
    """Hides each table that lacks columns behind a view, in memory, that fills in their defaults."""
    index.execute("PRAGMA temp_store = MEMORY")
    for table, defaults in _newest_tables().items():
        present = _column_defaults(index, table)
        values = {name: name if name in present else default for name, default in defaults.items()}
        if present and version < CHECKED_FORMAT and table in _MISSING_CHECKSUMS:
            values["checksum"] = (
                f"coalesce({values['checksum']}, {_MISSING_CHECKSUMS[table].format(**values)})"
            )
        if table in _DERIVED and not present:
            index.execute(f"CREATE TEMP VIEW {table} AS {_DERIVED[table]}")
        elif list(values) != list(values.values()):
            columns = ", ".join(f"{value} AS {name}" for name, value in values.items())
            rows = f"FROM main.{table}" if present else ", NULL AS rowid WHERE 0"
            index.execute(f"CREATE TEMP VIEW {table} AS SELECT {columns} {rows}")


@cache
def _newest_tables() -> dict[str, dict[str, str]]:
    with closing(sqlite3.connect(":memory:")) as index:
        migrate(index, 0)
        query = "SELECT name FROM sqlite_master WHERE type = 'table' AND name NOT LIKE 'sqlite%'"
        return {table: _column_defaults(index, table) for (table,) in index.execute(query)}


def _column_defaults(index: sqlite3.Connection, table: str) -> dict[str, str]:
    query = "SELECT name, coalesce(dflt_value, 'NULL') FROM pragma_table_info(?, 'main')"
    return dict(map(tuple, index.execute(query, (table,))))


def _read_options(path: Path) -> str:
    log, shared = Path(f"{path}-wal"), Path(f"{path}-shm")
    if not (is_lost(log) or is_lost(shared)):
        with suppress(FileNotFoundError):
            logged_bytes = log.stat().st_size
            if shared.exists():
                return "mode=ro&readonly_shm=1"
            if logged_bytes:
                return "mode=ro"
    # The main file is complete. Without this, SQLite would try to create its two side files.
    return "mode=ro&immutable=1"
