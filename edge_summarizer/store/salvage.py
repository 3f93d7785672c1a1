"""Finds all that can still be read in a folder, whatever state its index is in."""

import json
import os
import re
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple, get_args

from PIL import Image

from edge_summarizer.messages.message import Header
from edge_summarizer.samples import Box
from edge_summarizer.store.index import INDEX_NAME, SQLITE_FAILURES, Origin, connect_to_read
from edge_summarizer.store.ledger import HOST_CLOCKS, Ledger
from edge_summarizer.store.records import (
    PICTURE_PATH,
    Record,
    copied_pictures,
    header_text,
    picture_files,
    read_copy,
)

LONGEST_HEADER = 4096


class Found(NamedTuple):
    record: Record
    header: Header
    origin: Origin


def readable_rows(folder: Path, table: str, name: str = INDEX_NAME) -> list[sqlite3.Row]:
    """Those before the first bad page, and those after the last."""
    rows: dict[tuple[object, ...], sqlite3.Row] = {}
    for order in ("", "ORDER BY 1 DESC", "ORDER BY 1 DESC, 2 DESC"):
        with suppress(OSError, *SQLITE_FAILURES), closing(connect_to_read(folder / name)) as index:
            # It makes SQLite put up with a bad schema, and with a file that was cut short.
            index.execute("PRAGMA writable_schema = ON")
            for row in index.execute(f"SELECT * FROM {table} {order}"):
                rows[tuple(row)] = row
            break
    return list(rows.values())


def find_pictures(folder: Path, even_if_gone: bool = False) -> list[Found]:
    """Oldest first. Each is known from its row, else from its copy, else from what is left of it."""
    ledger = Ledger(folder, HOST_CLOCKS).entry
    series = {row[0]: row for row in readable_rows(folder, "series") if len(row) > 2}
    origins: dict[str, Origin] = {key: row[2] for key, row in series.items() if row[2] in get_args(Origin)}
    files, records = picture_files(folder), dict(_recorded(folder))
    if not even_if_gone:
        records = {path: each for path, each in records.items() if os.path.lexists(folder / path)}
    # One copy for each series tells its origin, if the index no longer does.
    for path in (files | copied_pictures(folder)) if even_if_gone else files:
        if (path not in records or _series_of(path) not in origins) and (copy := read_copy(folder, path)):
            records.setdefault(path, copy.record)
            origins.setdefault(_series_of(path), copy.origin)
    headers = {path: record.parsed_header() for path, record in records.items()}

    if unknown := files - records.keys():
        cameras = {ledger.series: ledger.camera} if ledger else {}
        cameras |= {key: row[1] for key, row in series.items() if isinstance(row[1], str) and row[1]}
        cameras |= {header.series: header.camera for header in headers.values()}
        carved = _carve_headers(folder)
        # Their age is not known, so retention counts it from now.
        clock_s = max([ledger.clock_s if ledger else 0, *(each.clock_s for each in records.values())])
        for path in unknown:
            with suppress(OSError, ValueError, Image.DecompressionBombError):
                header = headers[path] = _best_header(folder, path, carved, cameras)
                size, text = (folder / path).stat().st_size, header_text(header)
                records[path] = Record(
                    path=path, size=size, clock_s=clock_s, picture_checksum=None, header=text
                )

    usual: Origin = "run" if ledger else "subscribe"
    found = [
        Found(
            record, headers[path], origins.get(headers[path].series) or origins.get(_series_of(path), usual)
        )
        for path, record in records.items()
    ]
    return sorted(found, key=lambda each: (each.record.clock_s, each.header.time, each.record.path))


def _series_of(path: str) -> str:
    return path.rpartition("/")[0][-16:]


def _recorded(folder: Path) -> Iterator[tuple[str, Record]]:
    for row in readable_rows(folder, "keyframes"):
        # Older formats lack the checksums, and a bad schema may lack anything.
        values = {"id": row[0], "picture_checksum": None, "checksum": None} | dict(row)
        if record := Record.of_row(values, folder):
            with suppress(ValueError):
                record.parsed_header()
                yield record.path, record


def _carve_headers(folder: Path) -> dict[tuple[str, int], Header]:
    """Those that stand whole in the index's bytes, by series and number."""
    headers = {}
    for name in (INDEX_NAME, f"{INDEX_NAME}-wal"):
        with suppress(OSError):
            content = (folder / name).read_bytes()
            for match in re.finditer(rb'\{"version":1,"camera":', content):
                text = content[match.start() : match.start() + LONGEST_HEADER].decode(errors="replace")
                with suppress(ValueError):
                    header = Header.model_validate(json.JSONDecoder().raw_decode(text)[0])
                    headers[header.series, header.sequence] = header
    return headers


def _best_header(
    folder: Path, path: str, carved: dict[tuple[str, int], Header], cameras: dict[str, str]
) -> Header:
    name = PICTURE_PATH.fullmatch(path)
    assert name
    series, sequence = name["series"], 0 if name["withheld"] else int(name["number"])
    if sequence and (series, sequence) in carved:
        return carved[series, sequence]
    with Image.open(folder / path) as image:
        width, height = image.size
    return Header.model_validate(
        {
            "camera": cameras.get(series, name["camera"]),
            "series": series,
            "sequence": sequence,
            "time": datetime.fromtimestamp((folder / path).stat().st_mtime, UTC),
            "width": width,
            "height": height,
            "recovered": True,
            # None of these is known.
            "media_time": 0,
            "score": 0,
            "reason": "activity",
            "box": Box(0, 0, 1, 1),
            "policy": 0,
            "feature": "A" * 256,
        }
    )
