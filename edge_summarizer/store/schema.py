"""The tables of a folder's index, as the list of migrations that builds them."""

import sqlite3
from pathlib import Path

from edge_summarizer.store.upgrade import upgrade_rows

# From this format on, every row has a checksum.
CHECKED_FORMAT = 7

# One row for each subject of each picture, and one for a picture that lists none. A header that is not JSON
# gives no row. A view's score of 1 is for the budget, and says nothing of how unusual it is.
CONTENTS_QUERY = """
SELECT camera, time, keyframes.id AS keyframe, coalesce(listed.key, 0) AS place, series,
    CASE json_extract(header, '$.reason') WHEN 'scene' THEN NULL ELSE json_extract(header, '$.score') END
        AS score,
    json_extract(header, listed.fullkey || '.id') AS subject,
    coalesce(json_extract(header, listed.fullkey || '.kind', listed.fullkey || '.zones'), '[null,null]')
        AS label
FROM keyframes LEFT JOIN json_each(CASE WHEN json_valid(header) THEN header END, '$.subjects') AS listed
WHERE json_valid(header)
"""
_ADD_CONTENTS = f"INSERT OR IGNORE INTO contents {CONTENTS_QUERY} AND keyframes.id = new.id;"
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
INSERT OR IGNORE INTO contents {CONTENTS_QUERY};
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


def has_true_contents(index: sqlite3.Connection) -> bool:
    """Whether `contents` holds only what the headers say."""
    return not index.execute(f"SELECT * FROM contents EXCEPT {CONTENTS_QUERY}").fetchone()
