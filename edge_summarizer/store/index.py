"""Connections to the SQLite index of a folder of keyframes. schema.py has its tables."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path

from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.files import is_lost
from edge_summarizer.store.older_index import show_as_newest
from edge_summarizer.store.schema import MIGRATIONS
from edge_summarizer.store.upgrade import add_checksum_functions

INDEX_NAME = "index.sqlite"

# A damaged file can make SQLite ask for absurd memory, or give a message that is not text.
SQLITE_FAILURES = (sqlite3.DatabaseError, MemoryError, UnicodeDecodeError)
# No release will have a format's number this high, so such a number is damage.
IMPOSSIBLE_FORMAT = 2**16
# Writers wait this long while `forget` rewrites the index. A daemon waits less, as it has a camera to watch.
LONGEST_WAIT_SECONDS, DAEMONS_WAIT_SECONDS = 600, 20
# SQLite's default lets the log grow to 4 MB, which on a small disk is all that pruning frees.
LOG_PAGES = 64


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
    """Hold it only briefly. It needs no write permission, changes no file and holds up no writer."""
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
                show_as_newest(index, version)
            yield index
    except PermissionError:
        raise UserError(f"Cannot read {folder}: permission denied. Join the group that owns it.") from None
    except SQLITE_FAILURES as error:
        advice = "Check its permissions and its disk"
        if is_damage(error):
            advice = "If it is damaged, the next `run`, `subscribe` or `summarize` in that folder rebuilds it"
        raise UserError(f"Cannot read {path}: {error}. {advice}.") from None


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
