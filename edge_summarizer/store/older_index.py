"""Shows a reader an index that has not been migrated as if it had been. The file is not changed.

`view` may have no permission to write, and a daemon of the older release may still be using the folder.
"""

import sqlite3
from contextlib import closing
from functools import cache

from edge_summarizer.store.schema import CHECKED_FORMAT, CONTENTS_QUERY, IS_WATCHING, migrate

# What a reader sees in place of a derived table that an older format lacks.
_DERIVED = {
    "contents": CONTENTS_QUERY,
    "watched": f"SELECT series, start, end FROM spans WHERE {IS_WATCHING}",
}
# What a reader sees in place of a checksum that an older format lacks.
_MISSING_CHECKSUMS = {
    "keyframes": "checksum_of_record(path, size, clock_s, {picture_checksum}, header)",
    "spans": "checksum_of(series, number, state, start, {blind})",
}


def show_as_newest(index: sqlite3.Connection, version: int) -> None:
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
