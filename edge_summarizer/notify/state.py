"""What `notify` must remember: the alerts that are still to be sent, and how far it has come."""

import json
from collections import Counter
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from edge_summarizer.messages.message import Header
from edge_summarizer.notify.alert import Alert
from edge_summarizer.notify.database import Database
from edge_summarizer.notify.schema import ALERT_COLUMNS, ALERT_PLACEHOLDERS, FILE_NAME, MOST_WAITING, migrate

MOST_SUBJECTS = 50_000
_LISTED = "(SELECT value FROM json_each(?))"


class SubjectRecord(BaseModel):
    """What the rules have made of one subject. The lists hold the keys of rules."""

    told: list[str] = []
    passed_over: list[str] = []
    """It fitted these rules at a time when they were off."""
    has_left: bool = False
    score: float | None = None
    picture: tuple[int, float] | None = None
    """The number and the time of its latest keyframe."""


class AlertState:
    """Any thread may use it. `now_seconds` is the monotonic clock, so `hold` must follow each start."""

    def __init__(self, folder: Path) -> None:
        self.dropped: Counter[str] = Counter()
        """How many alerts each address will never get."""
        self._database = Database(folder / FILE_NAME, partial(migrate, folder=folder))
        self.transaction, self._run = self._database.transaction, self._database.run

    @property
    def is_failing(self) -> bool:
        return self._database.is_in_memory

    def recall(self, key: str, default: Any = None) -> Any:
        rows = self._run("SELECT value FROM notes WHERE key = ?", key)
        return json.loads(rows[0][0]) if rows else default

    def recall_all(self, prefix: str) -> dict[str, Any]:
        """By the rest of their keys."""
        rows = self._run("SELECT key, value FROM notes WHERE substr(key, 1, ?) = ?", len(prefix), prefix)
        return {key.removeprefix(prefix): json.loads(value) for key, value in rows}

    def note(self, key: str, value: Any) -> None:
        if self.recall(key) != value:
            self._run("REPLACE INTO notes VALUES (?, ?)", key, json.dumps(value))

    def subject(self, series: str, number: int) -> SubjectRecord:
        rows = self._run("SELECT record FROM subjects WHERE series = ? AND id = ?", series, number)
        return SubjectRecord.model_validate_json(rows[0][0]) if rows else SubjectRecord()

    def note_subject(self, series: str, number: int, record: SubjectRecord) -> None:
        if record != self.subject(series, number):
            self._run("REPLACE INTO subjects VALUES (?, ?, ?)", series, number, record.model_dump_json())
            self._run("DELETE FROM subjects WHERE rowid <= last_insert_rowid() - ?", MOST_SUBJECTS)

    def add(
        self,
        address: str,
        alert: Alert,
        is_held: bool = False,
        cooldown_end_seconds: float = 0,
        picture_due_seconds: float = 0,
    ) -> None:
        """A held alert waits for `release`. A digest takes the place of one that was never sent."""
        with self.transaction():
            if alert.what == "digest":
                self._run("DELETE FROM alerts WHERE address = ? AND what = 'digest'", address)
            self._run(
                f"INSERT INTO alerts (address, is_held, cooldown_end_seconds, picture_due_seconds,"
                f" {ALERT_COLUMNS}) VALUES (?, ?, ?, ?, {ALERT_PLACEHOLDERS})",
                *(address, is_held, cooldown_end_seconds, picture_due_seconds, *alert),
            )
            beyond = "SELECT id FROM alerts WHERE address = ? ORDER BY id DESC LIMIT -1 OFFSET ?"
            self._drop(f"id IN ({beyond})", address, MOST_WAITING)

    def attach(self, addresses: Collection[str], subject: int, header: Header) -> None:
        """Gives the keyframe to the subject's alerts that have none. A withheld one only ends their wait."""
        whose = f"address IN {_LISTED} AND series = ? AND subject = ?"
        which, waiting = (
            f"{whose} AND (sequence IS NULL OR picture_due_seconds)",
            f"{whose} AND picture_due_seconds",
        )
        values = (json.dumps(list(addresses)), header.series, subject)
        if header.sequence:
            picture = (header.sequence, header.time.timestamp(), header.score)
            self._run(
                f"UPDATE alerts SET sequence = ?, pictured = ?, score = ? WHERE {which}", *picture, *values
            )
        self._run(f"UPDATE alerts SET picture_due_seconds = 0 WHERE {waiting}", *values)

    def in_need_of_picture(self, series: str, after: int, now_seconds: float) -> list[tuple[int, int]]:
        """The id and the subject of each later alert that would go by `now_seconds` with no fresh picture."""
        query = (
            "SELECT id, subject FROM alerts WHERE id > ? AND series = ? AND subject IS NOT NULL"
            " AND (sequence IS NULL OR picture_due_seconds) AND cooldown_end_seconds <= ? ORDER BY id"
        )
        return self._run(query, after, series, now_seconds)

    def attach_early(self, series: str, subject: int, pictured: float) -> None:
        """An alert with no `sequence` shows its subject's early picture."""
        self._run(
            "UPDATE alerts SET sequence = NULL, pictured = ?, picture_due_seconds = 0"
            " WHERE series = ? AND subject = ? AND (sequence IS NULL OR picture_due_seconds)",
            *(pictured, series, subject),
        )

    def awaits_picture(self, label: str, batch: float, now_seconds: float) -> bool:
        """Whether the batch is still waiting for its first picture."""
        query = "SELECT min(picture_due_seconds) > ? FROM alerts WHERE label = ? AND batch = ?"
        return bool(self._run(query, now_seconds, label, batch)[0][0])

    def hold(self) -> None:
        self._run("UPDATE alerts SET is_held = 1, cooldown_end_seconds = 0, picture_due_seconds = 0")

    def release(self) -> None:
        self._run("UPDATE alerts SET is_held = 0 WHERE is_held")

    def due(self, address: str, now_seconds: float) -> list[int]:
        """Ids, oldest first. As soon as one alert of a batch is due, so are the others."""
        query = (
            "SELECT id FROM alerts WHERE address = ?1 AND (label, batch) IN (SELECT label, batch FROM alerts"
            " WHERE address = ?1 AND NOT is_held AND max(cooldown_end_seconds, picture_due_seconds) <= ?2)"
            " ORDER BY id"
        )
        return [number for (number,) in self._run(query, address, now_seconds)]

    def alerts(self, ids: Collection[int]) -> dict[int, Alert]:
        """By id, oldest first, without those that are gone."""
        query = f"SELECT id, {ALERT_COLUMNS} FROM alerts WHERE id IN {_LISTED} ORDER BY id"
        return {number: Alert(*rest) for number, *rest in self._run(query, json.dumps(list(ids)))}

    def remove(self, ids: Collection[int]) -> None:
        self._run(f"DELETE FROM alerts WHERE id IN {_LISTED}", json.dumps(list(ids)))

    def drop_all_but(self, addresses: Collection[str]) -> int:
        return self._drop(f"address NOT IN {_LISTED}", json.dumps(list(addresses)))

    def expire(self, passed_seconds: float, longest_seconds: float) -> int:
        """Ages the alerts by the time that `notify` has run, so that a wrong clock drops none."""
        with self.transaction():
            self._run("UPDATE alerts SET age_seconds = age_seconds + ?", passed_seconds)
            return self._drop("age_seconds > ?", longest_seconds)

    def counts(self) -> dict[str, int]:
        return dict(self._run("SELECT address, count(*) FROM alerts GROUP BY address"))

    def save(self) -> None:
        """Puts the file back after a full disk or a deletion. It is cheap to call."""
        if self.is_failing:
            # `forget` may have erased alerts from the file meanwhile.
            query = "SELECT seq, (SELECT json_group_array(id) FROM alerts) FROM sqlite_sequence"
            for last, ids in self._database.read_file(f"{query} WHERE name = 'alerts'"):
                self._run(f"DELETE FROM alerts WHERE id <= ? AND id NOT IN {_LISTED}", last, ids)
        self._database.return_to_disk()

    def close(self) -> None:
        self._database.close()

    def _drop(self, condition: str, *values: object) -> int:
        rows = self._run(f"DELETE FROM alerts WHERE {condition} RETURNING address", *values)
        self.dropped.update(address for (address,) in rows)
        return len(rows)
