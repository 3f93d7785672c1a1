"""Removes a daemon's oldest pictures. Age is read from the running clock, and order from the row ids."""

from contextlib import suppress

from edge_summarizer.config.schema import RetentionConfig
from edge_summarizer.store.store import Store

OWN_SERIES = "(SELECT id FROM series WHERE origin = 'run')"
# What the index adds to a picture, rounded up.
ROW_SIZE = 1024
# After the limits were lowered, the excess goes in steps that hold up no keyframe.
BATCH = 200


def prune(store: Store, limits: RetentionConfig, stored_bytes: int, now_s: float) -> tuple[int, int]:
    """Removes up to one batch. Returns how many pictures and bytes went."""
    oldest_s = now_s - limits.days * 86400
    count = freed = 0
    with store.transaction() as index:
        # The plus sign makes SQLite walk the rows in order, where it would otherwise sort them all.
        oldest = f"SELECT id, clock_s, size, path FROM keyframes WHERE +series IN {OWN_SERIES} ORDER BY id"
        for row_id, clock_s, size, path in index.execute(f"{oldest} LIMIT {BATCH}").fetchall():
            if clock_s >= oldest_s and stored_bytes - freed <= limits.size:
                break
            # The file goes first: that frees the room which the index needs, and a crash leaves no orphan.
            (store.folder / path).unlink(missing_ok=True)
            with suppress(OSError):
                (store.folder / path).parent.rmdir()
            index.execute("DELETE FROM keyframes WHERE id = ?", (row_id,))
            count, freed = count + 1, freed + size + ROW_SIZE
            # A day whose pictures are gone must not look like a day on which nothing happened.
            oldest_s = max(oldest_s, clock_s)
        for (series,) in index.execute(OWN_SERIES[1:-1]).fetchall():
            index.execute(
                "DELETE FROM spans WHERE series = :series AND number < coalesce("
                " (SELECT number FROM spans WHERE series = :series AND clock_s >= :oldest_s ORDER BY number),"
                " 1 << 62)",
                {"series": series, "oldest_s": oldest_s},
            )
    return count, freed
