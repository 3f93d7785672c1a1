"""The part of the migration to format 7 that SQL cannot do. It may be interrupted and run again."""

import re
import sqlite3
import zlib
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from edge_summarizer.store.clock import HOST_CLOCKS, ClockState
from edge_summarizer.store.ledger import Ledger
from edge_summarizer.store.records import (
    RECORD_COLUMNS,
    Origin,
    PictureRecord,
    checksum_of,
    write_copy,
)

CLOCK_NAME = "clock"
BATCH = 500
# No picture has this checksum, so one that is given it counts as damaged.
NOT_WHOLE = -1
_RECEIVED = "series IN (SELECT id FROM series WHERE origin = 'subscribe')"


def upgrade_rows(index: sqlite3.Connection, folder: Path) -> None:
    """Gives checksums and copies to what 0.1.0 stored, and a running clock to a subscriber's folder."""
    unchecked = (
        f"SELECT {RECORD_COLUMNS}, origin FROM keyframes JOIN series ON series.id = keyframes.series"
        f" WHERE checksum IS NULL AND keyframes.id > ? ORDER BY keyframes.id LIMIT {BATCH}"
    )
    last = 0
    while rows := index.execute(unchecked, (last,)).fetchall():
        with index:
            for row in rows:
                if record := upgraded_record(dict(row), folder, row["origin"]):
                    _replace(index, folder, row["id"], record, row["origin"])
        last = rows[-1]["id"]
    with index:
        upgrade_spans(index)
        _start_subscriber_clock(index, folder)


def upgrade_spans(index: sqlite3.Connection) -> None:
    index.execute(
        "UPDATE spans SET checksum = checksum_of(series, number, state, start, blind),"
        f" clock_s = iif(clock_s = 0 AND {_RECEIVED}, end, clock_s) WHERE checksum IS NULL"
    )


def upgraded_record(row: Mapping[str, Any], folder: Path, origin: Origin) -> PictureRecord | None:
    """From a row that has no checksum. None if it is damaged."""
    if record := _plausible_record(*map(row.get, ("path", "size", "clock_s", "picture_checksum", "header"))):
        # 0.1.0 did not note when a picture arrived, so its age counts from its capture.
        clock_s = record.parsed_header().time.timestamp() if origin == "subscribe" else 0
        checksum = checksum_if_whole(folder / record.path, record.size)
        return record.model_copy(update={"clock_s": record.clock_s or clock_s, "picture_checksum": checksum})
    return None


def checksum_if_whole(path: Path, size_bytes: int) -> int:
    with suppress(OSError):
        jpeg = path.read_bytes()
        if len(jpeg) == size_bytes and jpeg.startswith(b"\xff\xd8") and jpeg.endswith(b"\xff\xd9"):
            return zlib.crc32(jpeg)
    return NOT_WHOLE


def add_checksum_functions(index: sqlite3.Connection) -> None:
    """With these, SQL can supply the checksums that 0.1.0 did not store."""

    def of_record(*columns: object) -> int | None:
        record = _plausible_record(*columns)
        return record.checksum if record else None

    index.create_function("checksum_of_record", 5, of_record)
    index.create_function("checksum_of", 5, lambda *span: checksum_of(*span[:4], bool(span[4])))


def _plausible_record(*columns: object) -> PictureRecord | None:
    with suppress(ValueError):
        record = PictureRecord.model_validate(
            dict(zip(PictureRecord.model_fields, columns, strict=True)), strict=True
        )
        record.parsed_header()
        is_inside = not Path(record.path).is_absolute() and not re.search(r"\.\.|\0", record.path)
        if is_inside and record.picture_checksum is None:
            return record
    return None


def _start_subscriber_clock(index: sqlite3.Connection, folder: Path) -> None:
    """Arrivals were dated by the wall clock. The running clock goes on from the last of them."""
    query = f"SELECT max(clock_s) FROM {{}} WHERE {_RECEIVED} AND clock_s < 2e10"
    latest = [index.execute(query.format(table)).fetchone()[0] for table in ("keyframes", "spans")]
    if not (latest_seconds := max(each or 0 for each in latest)):
        return
    # If an arrival lies in the future, the wall clock was or is wrong, and says nothing of the time since.
    start_seconds = min(latest_seconds, HOST_CLOCKS.wall_ns() / 1e9)
    state = ClockState(clock_s=start_seconds, zero_seconds=0 if start_seconds == latest_seconds else None)
    Ledger(folder / CLOCK_NAME, ClockState, HOST_CLOCKS).save(state)
    index.execute(f"UPDATE spans SET clock_s = ?1 WHERE clock_s > ?1 AND {_RECEIVED}", (start_seconds,))
    ahead = f"SELECT {RECORD_COLUMNS} FROM keyframes WHERE clock_s > ? AND {_RECEIVED}"
    for row in index.execute(ahead, (start_seconds,)):
        if record := PictureRecord.of_row(row, folder):
            _replace(
                index, folder, row["id"], record.model_copy(update={"clock_s": start_seconds}), "subscribe"
            )


def _replace(
    index: sqlite3.Connection, folder: Path, row_id: int, record: PictureRecord, origin: Origin
) -> None:
    index.execute(
        "UPDATE keyframes SET clock_s = ?, picture_checksum = ?, checksum = ? WHERE id = ?",
        (record.clock_s, record.picture_checksum, record.checksum, row_id),
    )
    write_copy(folder, record, origin)
