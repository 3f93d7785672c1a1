"""What the release stored and sent is still understood, and what a newer one may send is kept."""

import json
import re
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path

import jsonschema
import numpy as np
import pytest
import zmq
from click.testing import CliRunner

from edge_summarizer.addresses import Endpoint
from edge_summarizer.cli import cli
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Header, Keyframe, Status, Subscriber
from edge_summarizer.messages.message import Span
from edge_summarizer.messages.protocol import Reply, Request
from edge_summarizer.review.app import create_app
from edge_summarizer.store import schema
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.store.clock import HOST_CLOCKS
from edge_summarizer.store.damage import damage_count
from edge_summarizer.store.index import read_index
from edge_summarizer.store.retention import SubscriberRetention
from edge_summarizer.store.schema import MIGRATIONS
from edge_summarizer.store.store import Store, StoreError
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.history_file import read_visits
from edge_summarizer.tuning.idle import open_history
from tests.support.keyframes import SimulatedClocks, make_config, make_keyframe, wait_for

RELEASED = Path(__file__).parent / "released"
MESSAGES, SCHEMAS = (json.loads((RELEASED / name).read_text()) for name in ("messages.json", "schemas.json"))
CAMERA, SERIES = MESSAGES["Status"][0]["camera"], MESSAGES["Status"][0]["series"]
FOLDERS = [
    "state",
    "received",
    *(f"bad8f5d/{age}{name}" for age in ("", "older-") for name in ("state", "received")),
]
TABLES = ("series", "keyframes", "spans", "gaps")


@pytest.fixture
def old(tmp_path):
    return shutil.copytree(RELEASED, tmp_path / "old")


def rows_of(folder):
    with closing(sqlite3.connect(folder / "index.sqlite")) as index:
        index.row_factory = sqlite3.Row
        return {table: list(map(dict, index.execute(f"SELECT * FROM {table}"))) for table in TABLES}


def files_of(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def format_of(folder):
    with read_index(folder) as index:
        return index.execute("PRAGMA user_version").fetchone()[0]


def holds(whole, part):
    """Whether `whole` is `part`, apart from added fields."""
    if isinstance(part, dict):
        return all(holds(whole[key], value) for key, value in part.items())
    if isinstance(part, list):
        return len(whole) == len(part) and all(map(holds, whole, part))
    return whole == part


def run_digest(folder, out):
    CliRunner().invoke(
        cli, ["digest", str(folder), "--out", str(out), "--count", "2"], catch_exceptions=False
    )
    return out.read_bytes()


def resumed(folder, **sections):
    """As on the host that wrote the folder, where its ledger does not look copied."""
    clocks = SimulatedClocks()
    ledger = (folder / "ledger").read_bytes()
    clocks.last_read_ns = max(
        json.loads(ledger[start + 8 : start + 8192])["written_ns"] for start in (0, 8192)
    )
    config = make_config(folder, CAMERA, **sections)
    return config, Outbox(config, clocks)


@pytest.mark.parametrize(
    ("name", "count", "note"),
    [("state", 5, "The budget withheld 1"), ("received", 3, "1 from around this day never arrived")],
)
def test_a_released_folder_is_shown_whole_and_left_as_it_is(old, name, count, note):
    client = create_app([old / name]).test_client()
    page = client.get("/").text
    assert f"{count} keyframes" in page and note in page
    shown = {client.get(f"/picture/0/{row_id}.jpg").data for row_id in range(1, count + 1)}
    assert shown == set(files_of(RELEASED / name / "pictures").values())
    assert client.get("/keyframe/0/2").status_code == 200
    assert b"The day in 2 pictures" in run_digest(old / name, old / "day.html")
    assert files_of(old / name) == files_of(RELEASED / name)


def pictures_of(folder):
    with read_catalog(folder) as catalog:
        pictures = catalog.pictures(catalog.ids_of_series(None))
        spans = [catalog.spans(row["id"], range(2**53), 1000) for row in rows_of(folder)["series"]]
        assert not catalog.has_met_damage
    return [(each.id, each.header, each.path.read_bytes()) for each in pictures], spans


@pytest.mark.parametrize("name", FOLDERS)
def test_migration_keeps_every_row_and_gives_what_a_reader_saw_before(old, name):
    folder = old / name
    seen = pictures_of(folder)
    assert files_of(folder) == files_of(RELEASED / name)
    # The migration fills these in where 0.1.0 left them empty.
    filled = ("checksum", "picture_checksum", "clock_s")
    before = {
        table: [{key: value for key, value in row.items() if value or key not in filled} for row in rows]
        for table, rows in rows_of(folder).items()
    }
    with closing(Store(folder, "run")) as store, store.transaction():
        pass
    assert (format_of(folder), store.rebuilds, damage_count(folder)) == (len(MIGRATIONS), 0, 0)
    assert holds(rows_of(folder), before)
    assert pictures_of(folder) == seen and len(seen[0]) == len(list(folder.rglob("*.jpg")))
    assert all(row["picture_checksum"] > 0 for row in rows_of(folder)["keyframes"])
    (folder / "index.sqlite").unlink()
    with closing(Store(folder, "run")) as store, store.transaction():
        pass
    assert sorted(each[2] for each in pictures_of(folder)[0]) == sorted(each[2] for each in seen[0])
    assert {each[1] for each in pictures_of(folder)[0]} == {each[1] for each in seen[0]}


@pytest.mark.parametrize("name", [each for each in FOLDERS if "received" in each])
@pytest.mark.parametrize("year", [2000, 2100])
def test_a_wrong_clock_at_the_upgrade_deletes_nothing_that_a_release_received(old, name, year):
    clocks, before = SimulatedClocks(datetime(year, 1, 1, tzinfo=UTC)), pictures_of(old / name)
    with pytest.MonkeyPatch.context() as patch, closing(Store(old / name, "subscribe")) as store:
        patch.setattr(HOST_CLOCKS, "wall_ns", clocks.wall_ns)
        retention = SubscriberRetention(store, 30, 10**9, clocks)
        clocks.start, clocks.synchronised = before[0][-1][1].time, True
        for clocks.passed_seconds in (0, 700):
            retention.prune()
        assert pictures_of(old / name) == before
        clocks.passed_seconds = 31 * 86400
        retention.prune()
    assert pictures_of(old / name)[0] == []


def test_the_history_of_a_release_opens_whole(old):
    folder = LearningFolder(old / "bad8f5d/state")
    with closing(open_history(folder)) as history:
        assert history.recall_last_view() and history.visits == 6
    assert damage_count(old / "bad8f5d/state") == 0


def test_the_history_of_a_release_keeps_its_paths_and_kinds_and_is_due_to_be_learned_again(old):
    folder = LearningFolder(old / "bad8f5d/state")
    with closing(sqlite3.connect(folder.visits_file)) as db:
        stored = db.execute("SELECT rows FROM memories WHERE pool != 'clutter' ORDER BY clock").fetchall()
    before = np.concatenate([np.frombuffer(data, "<f2").reshape(-1, 38) for (data,) in stored])
    with closing(open_history(folder)) as history:
        assert history.recall_last_view() and history.new_visits == 6
        after = np.concatenate([each.rows for each in read_visits(folder.visits_file, history.view)[0]])
    assert np.array_equal(after[:, 1:14], before[:, 1:14]) and np.array_equal(
        after[:, 0] > 0, before[:, 0] > 0
    )
    assert before[:, 14:].any() and not after[:, 14:38].any() and after[:, 38:].any(axis=0).all()
    assert folder.run_log().tuned and folder.policy(folder.run_log().tuned.backbone).version == 0


def test_a_migration_that_fails_changes_nothing(old, monkeypatch):
    broken = "DELETE FROM keyframes; SELECT no_such_column FROM spans"
    monkeypatch.setattr(schema, "MIGRATIONS", [MIGRATIONS[0], broken])
    before = rows_of(old / "state")
    with closing(Store(old / "state", "run")) as store, pytest.raises(StoreError), store.transaction():
        pass
    assert rows_of(old / "state") == before


def test_an_index_that_is_still_empty_reads_as_an_empty_folder(tmp_path):
    (tmp_path / "index.sqlite").touch()
    with read_catalog(tmp_path) as catalog:
        assert (catalog.cameras(), catalog.earlier_series(SERIES, 1)) == ([], [])


def test_a_released_daemon_and_subscriber_carry_on_where_they_stopped(old):
    config, outbox = resumed(old / "state")
    with outbox, Subscriber([config.publish.endpoint], folder=old / "received") as subscriber:
        sent = outbox.send(make_keyframe())
        assert (sent.series, sent.sequence) == (SERIES, 5)
        wait_for(lambda: isinstance(subscriber.receive(0.1), Keyframe))
    assert [row["sequence"] for row in rows_of(old / "received")["keyframes"]] == [1, 3, 4, 5]
    assert files_of(old / "state/learning") == files_of(RELEASED / "state/learning")


def test_what_a_released_daemon_spent_still_counts(old):
    with resumed(old / "state", budget={"keyframes_per_hour": 4})[1] as outbox:
        assert outbox.send(make_keyframe(reason="scene")) is None


@pytest.mark.parametrize("model", [Header, Status, Request, Reply])
def test_the_releases_messages_are_understood(model):
    for message in MESSAGES[model.__name__]:
        text = json.dumps(message)
        in_milliseconds = json.loads(re.sub(r"\d{3}Z", "000Z", text))
        assert holds(json.loads(model.model_validate_json(text).to_json()), in_milliseconds)


def test_the_releases_requests_are_answered_and_all_that_we_send_fits_its_schema(old):
    config, outbox = resumed(old / "state")
    with outbox, zmq.Context() as context, context.socket(zmq.REQ) as client:
        for seed, camera_up in enumerate((False, True, True)):
            outbox.report(camera_up, frozen=False, activity=True, blind=seed == 2)
            header = outbox.send(make_keyframe(seed, kinds=["person"]))
            jsonschema.validate(json.loads(header.to_json()), SCHEMAS["Header"])
        client.rcvtimeo = 60_000
        client.connect(Endpoint.parse(config.publish.endpoint).next().address)

        def ask(request, schema="Reply"):
            client.send_json(request)
            reply = json.loads(client.recv_multipart()[0])
            jsonschema.validate(reply, SCHEMAS[schema])
            return reply

        assert [ask(request)["request"] for request in MESSAGES["Request"]] == MESSAGES["Request"]
        assert len(ask({"series": SERIES, "after": header.sequence})["spans"]) > 4
        ask({"after": -1}, "Refusal")
    jsonschema.validate(json.loads(Request(series=SERIES).to_json()), SCHEMAS["Request"])


def test_fields_and_values_of_a_newer_daemon_are_stored_printed_and_shown(tmp_path):
    news = {"reason": "sound", "feature": "v2:abc", "loudness": {"peak": [71.5, None], "of": "<b>dog"}}
    news["subjects"] = [{"id": 1, "kind": "drone", "confidence": 1, "box": [0, 0, 1, 1], "height_m": 9}]
    config, inbox, now = make_config(tmp_path / "state"), tmp_path / "inbox", datetime.now(UTC)
    with Outbox(config) as outbox:
        series = outbox.status.series
    with closing(Store(config.state_dir, "run")) as store:
        store.add_spans("gate", series, [Span(number=1, state="asleep", start=now - timedelta(1), end=now)])
    command = [sys.executable, "-m", "edge_summarizer", "subscribe", config.publish.endpoint, "--json"]
    with (
        Outbox(config) as outbox,
        subprocess.Popen([*command, "--out", inbox], stdout=subprocess.PIPE) as process,
    ):
        try:
            for seed, changes in enumerate([news, news, {}]):
                outbox.send(make_keyframe(seed, time=now, **changes))
            wait_for(lambda: (inbox / "pictures").exists() and rows_of(inbox)["spans"])
        finally:
            process.terminate()
        printed = list(map(json.loads, process.stdout))
    assert [holds(header, {"reason": "sound"}) and holds(header, news) for header in printed] == [1, 1, 0]
    assert [json.loads(row["header"]) for row in rows_of(inbox)["keyframes"]] == printed
    assert rows_of(inbox)["spans"][0]["state"] == "asleep"
    client = create_app([inbox]).test_client()
    assert all(text in client.get("/?count=2").text for text in ("drone", "asleep now", "newer release"))
    assert "&lt;b&gt;dog" in client.get("/keyframe/0/1").text
    assert run_digest(inbox, tmp_path / "day.jpg")
