import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from types import SimpleNamespace

import pytest

from edge_summarizer.config.schema import BudgetConfig
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Subscriber
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Gap
from edge_summarizer.review import server
from edge_summarizer.review.app import create_app
from edge_summarizer.review.cameras import read_cameras
from edge_summarizer.review.digest import write_digest
from edge_summarizer.review.routes import listing
from edge_summarizer.review.search import Search
from edge_summarizer.store.recorder import Recorder
from edge_summarizer.store.state import StateRecorder
from edge_summarizer.store.store import Store
from tests.review.reading import at, forget, get, grid, words
from tests.support.keyframes import (
    SimulatedClocks,
    fill_folder,
    make_config,
    make_jpeg,
    make_keyframe,
    wait_for,
)

DAY = "/?day=2026-05-04"


@pytest.mark.parametrize(
    ("spans", "expected", "unexpected"),
    [
        ([("quiet", -50, 50)], ["Nothing happened", "Quiet 24 h"], ["down", "No word"]),
        ([("quiet", 0, 5), ("down", 5.001, 5.002), ("quiet", 5.002, 24)], ["Nothing happened"], ["down"]),
        ([("down", -1, 25)], ["The camera was down"], ["Nothing"]),
        ([("down", 9, 9 + 5 / 3600)], ["No word from this camera"], ["down"]),
        ([("down", 9, 9)], ["No word from this camera"], ["down"]),
        ([("down", 9, 9.1)], ["No word for most", "Camera down from 09:00 to 09:06"], ["was down"]),
        ([("frozen", -1, 25)], ["The picture was frozen"], ["Nothing"]),
        ([("quiet", -9, -1), ("quiet", 25, 26)], ["No word from this camera"], ["Nothing", "down"]),
        ([("quiet", 0, 9), ("active", 9, 9.1), ("quiet", 9.1, 24)], ["Some movement"], ["Nothing"]),
        (
            [("quiet", 0, 8), ("down", 8, 9.5), ("quiet", 9.5, 20)],
            ["there are gaps", "Camera down from 08:00 to 09:30", "No word from 20:00 to 24:00"],
            ["Nothing happened"],
        ),
    ],
)
def test_a_day_without_keyframes_says_why(tmp_path, spans, expected, unexpected):
    fill_folder(tmp_path, spans=[(state, at(start), at(end)) for state, start, end in spans])
    text = words(get(tmp_path, DAY))
    assert [phrase for phrase in expected if phrase not in text] == []
    assert [phrase for phrase in unexpected if phrase in text] == []


def test_a_short_outage_is_painted_where_it_happened(tmp_path):
    fill_folder(
        tmp_path, spans=[("quiet", at(0), at(12)), ("down", at(12), at(12.01)), ("quiet", at(12.01), at(18))]
    )
    painted = re.findall(r'<rect class="(\w+)" x="(\d+)" width', get(tmp_path, DAY).text)
    assert painted == [("quiet", "0"), ("down", "360"), ("quiet", "361"), ("unknown", "540")]


def test_a_subscriber_that_was_cut_off_has_no_word_and_later_the_whole_story(tmp_path):
    config, inbox = make_config(tmp_path / "state"), tmp_path / "inbox"

    def live_through(state, hours):
        with StateRecorder(config) as recorder:
            for second in range(hours[0] * 3600, hours[1] * 3600 + 1, 30):
                recorder.observe(state, at(second / 3600), second)

    def catch_up(phrase):
        with Outbox(config), Subscriber([config.publish.endpoint], folder=inbox) as subscriber:
            wait_for(lambda: subscriber.receive(0.1) or phrase in words(get(inbox, DAY)))

    live_through("quiet", (0, 1))
    catch_up("No word from 01:00 to 24:00")
    live_through("down", (1, 2))
    live_through("quiet", (3, 4))
    catch_up("Camera down from 01:00 to 02:00 No word from 02:00 to 03:00 No word from 04:00 to 24:00")
    # Only a camera's own folder holds what it has learned.
    assert words(get(inbox, DAY)) == words(get(config.state_dir, DAY)).replace(" What it has learned", "")


def test_a_blind_view_reaches_a_subscribers_timeline_and_is_not_taken_for_a_quiet_day(tmp_path):
    config, inbox, clocks = make_config(tmp_path / "state"), tmp_path / "inbox", SimulatedClocks(at(1))
    with Outbox(config, clocks) as outbox, Subscriber([config.publish.endpoint], folder=inbox) as subscriber:
        for clocks.passed_seconds in range(0, 2401, 30):
            outbox.report(
                clocks.passed_seconds < 1800, frozen=False, activity=False, blind=clocks.passed_seconds >= 600
            )
            assert outbox.status.blind == (600 <= clocks.passed_seconds < 1800)
        story = "Covered or dark from 01:10 to 01:30 Camera down from 01:30 to 01:40"
        wait_for(lambda: subscriber.receive(0.1) is None and story in words(get(inbox, DAY)))
    assert "Nothing seen, but there are gaps" in words(get(inbox, DAY))
    assert '<rect class="blind" x="35"' in get(config.state_dir, DAY).text


def test_the_log_and_a_subscriber_say_how_many_pictures_were_withheld_and_when(tmp_path, caplog):
    caplog.set_level("INFO")
    config = make_config(tmp_path / "state", budget={"keyframes_per_hour": 1})
    inbox, clocks = tmp_path / "inbox", SimulatedClocks(at(1))
    with Outbox(config, clocks) as outbox:
        for clocks.passed_seconds in range(0, 3301, 30):
            if clocks.passed_seconds in (0, 600, 630, 660, 3000):
                outbox.send(make_keyframe(time=at(1 + clocks.passed_seconds / 3600)))
            outbox.report(camera_up=True, frozen=False, activity=True)
    with Outbox(config, clocks), Subscriber([config.publish.endpoint], folder=inbox) as subscriber:
        story = "3 withheld from 01:10 to 01:15 1 withheld from 01:50 to 01:55"
        wait_for(lambda: subscriber.receive(0.1) is None and story in words(get(inbox, DAY)))
    assert "1 keyframe The budget withheld 4, which stayed" in words(get(inbox, DAY))
    assert "5 keyframes The budget withheld 4 of them. Times are" in words(get(config.state_dir, DAY))
    assert re.findall("The budget withheld (.*)", caplog.text) == [
        "1 picture at 01:10:00",
        "2 pictures from 01:10:30 to 01:11:00",
        "1 picture at 01:50:00",
    ]


def test_lost_keyframes_are_not_taken_for_a_quiet_day(tmp_path):
    series = fill_folder(tmp_path, [make_keyframe(time=at(-5))], [("quiet", at(-99), at(99))])
    with closing(Store(tmp_path, "subscribe")) as store:
        store.add_gap(Gap("gate", series, 2, 8))
        store.add(make_keyframe(time=at(30), series=series, sequence=9).header, make_jpeg())
    assert "7 from around this day never arrived" in words(get(tmp_path, DAY))
    assert "Nothing happened" not in words(get(tmp_path, DAY))
    assert "Nothing happened" in words(get(tmp_path, "/?day=2026-05-06"))


@pytest.mark.parametrize(
    ("state", "age_seconds", "phrase"),
    [("quiet", 30, "watching now"), ("down", 30, "camera down now"), ("quiet", 600, "no word since")],
)
def test_the_present_is_claimed_only_from_a_fresh_record(tmp_path, state, age_seconds, phrase):
    end = datetime.now(UTC) - timedelta(seconds=age_seconds)
    fill_folder(tmp_path, spans=[(state, end - timedelta(days=2), end)])
    assert phrase in words(get(tmp_path))


def test_a_daemon_that_was_stopped_is_not_taken_for_a_camera_that_is_down(tmp_path):
    now = datetime.now(UTC)
    fill_folder(tmp_path, spans=[("quiet", now - timedelta(2), now), ("down", now, now)])
    assert "just stopped" in words(get(tmp_path))
    assert "down" not in words(get(tmp_path))


def test_days_are_local_and_may_have_25_hours(tmp_path):
    start = datetime(2025, 10, 25, 22, tzinfo=UTC)
    keyframes = [make_keyframe(time=start + timedelta(hours=hours)) for hours in (-0.01, 0, 24.99, 25)]
    fill_folder(tmp_path, keyframes, [("quiet", start - timedelta(1), start + timedelta(2))])
    page = get(tmp_path, "/?day=2025-10-26")
    assert grid(page) == ["2", "3"]
    assert all(phrase in words(page) for phrase in ("Quiet 25 h", "00:00:00", "23:59:24"))


def test_after_a_clock_step_the_page_opens_at_the_last_keyframe_and_leads_to_the_others(tmp_path):
    fill_folder(tmp_path, [make_keyframe(time=at(12) + timedelta(365)), make_keyframe(time=at(12))])
    assert grid(get(tmp_path)) == ["2"]
    assert "Keyframes of Tuesday, 4 May 2027" in words(get(tmp_path, "/?day=2026-05-05"))


def test_paging_reaches_every_keyframe_and_the_large_view_leads_back(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 3)
    fill_folder(tmp_path, [make_keyframe(time=at(9 + place // 2)) for place in range(9)])
    assert grid(get(tmp_path)) == ["7", "8", "9"]
    assert [grid(get(tmp_path, f"/?from={place}")) for place in (0, 3)] == [["1", "2", "3"], ["4", "5", "6"]]
    links = dict(re.findall(r'data-key="(\w+)"[^>]* href="([^"]*)"', get(tmp_path, "/keyframe/0/5").text))
    assert [links[key].partition("?")[0] for key in ("ArrowLeft", "ArrowRight")] == [
        "/keyframe/0/4",
        "/keyframe/0/6",
    ]
    assert grid(get(tmp_path, links["Escape"].replace("&amp;", "&")), " marked") == ["5", "6"]


def test_each_subject_has_a_box_and_its_kind_is_in_the_caption(tmp_path):
    fill_folder(tmp_path, [make_keyframe(kinds=["animal", "<i>drone"], first_id=7)])
    assert '<span class="caption">animal, &lt;i&gt;drone</span>' in get(tmp_path).text
    large = get(tmp_path, "/keyframe/0/1")
    assert re.findall(r'class="box" x="([\d.]+)"', large.text) == ["0.0", "12.8"]
    assert "Subject 7 animal, 93% sure, in gate" in words(large)


def test_withheld_keyframes_are_shown_and_marked(tmp_path):
    with Recorder(tmp_path, "clip", BudgetConfig(keyframes_per_hour=1)) as recorder:
        for seed in (1, 62):
            recorder.record(make_keyframe(seed, time=at(9), score=0.8765), 0)
    assert "The budget withheld 1" in words(get(tmp_path))
    assert "withheld" not in words(get(tmp_path, "/keyframe/0/1"))
    assert "Reason activity Score 0.88 Number withheld by the budget" in words(get(tmp_path, "/keyframe/0/2"))
    assert "0:01:02.0" in words(get(tmp_path))
    assert get(tmp_path, "/picture/0/2.jpg").data == make_jpeg(62)


@pytest.mark.parametrize("address", ["/picture/0/1.jpg", "/thumbnail/0/1.jpg"])
def test_a_browser_must_ask_before_it_shows_its_copy_of_a_picture(tmp_path, address):
    with Recorder(tmp_path, "clip", BudgetConfig()) as recorder:
        recorder.record(make_keyframe(1, time=at(9)), 0)
    client = create_app([tmp_path]).test_client()
    first = client.get(address)
    assert first.headers["Cache-Control"] in ("private, no-cache", "no-store")
    has_copy = {"If-None-Match": first.headers["ETag"]}
    assert client.get(address, headers=has_copy).status_code == 304
    forget(tmp_path, "--camera", "clip")
    assert client.get(address, headers=has_copy).status_code == 404


@pytest.mark.parametrize(
    ("address", "status"),
    [
        ("/?day=soon", 400),
        ("/?day=0001-01-01", 400),
        ("/?count=0", 400),
        ("/?count=many", 400),
        ("/?from=-1", 400),
        ("/?hours=25:00-06:00", 400),
        ("/?span=year", 400),
        ("/?sort=size", 400),
        ("/?mark=noon", 400),
        ("/?mark=nan_inf", 200),
        ("/?kind=%22%3E&zone=%00&day=8999-12-31&span=week", 200),
        ("/?camera=other", 404),
        ("/keyframe/1/1", 404),
        ("/keyframe/0/99999999999999999999999", 404),
        ("/picture/0/2.jpg", 404),
        ("/picture/0/1.jpg", 404),
        ("/thumbnail/0/1.jpg", 200),
    ],
)
def test_wrong_addresses_and_missing_files_get_an_answer(tmp_path, address, status):
    fill_folder(tmp_path, [make_keyframe()])
    shutil.rmtree(tmp_path / "pictures")
    assert get(tmp_path, address).status_code == status


def test_a_folder_that_vanishes_does_not_hide_the_others(tmp_path):
    fill_folder(tmp_path / "here", [make_keyframe()])
    page = create_app([tmp_path / "gone", tmp_path / "here"]).test_client().get("/")
    assert grid(page) == ["1"]
    assert "gone has no index.sqlite" in words(page)


@pytest.mark.parametrize("damage", ["gone", "empty", "cut"])
def test_a_missing_or_damaged_picture_is_said_to_be_so(tmp_path, damage):
    fill_folder(tmp_path, [make_keyframe()])
    (path,) = tmp_path.glob("pictures/*/*")
    assert "Save" in words(get(tmp_path, "/keyframe/0/1"))
    path.unlink() if damage == "gone" else path.write_bytes(make_jpeg()[: -20 if damage == "cut" else 0])
    text = words(get(tmp_path, "/keyframe/0/1"))
    assert "missing or damaged" in text and "Save" not in text


@pytest.mark.parametrize(
    "damage",
    [
        "keyframes SET header = substr(header, 2)",
        "keyframes SET header = replace(header, 'width', 'wiXth')",
        "keyframes SET header = replace(header, 'person', CAST(x'ff' AS TEXT))",
        "keyframes SET header = replace(header, '[\"gate\"]', '[1234,5]')",
        "keyframes SET path = CAST(x'ff00' AS TEXT)",
    ],
)
def test_one_damaged_record_costs_one_picture(tmp_path, damage):
    fill_folder(
        tmp_path, [make_keyframe(time=at(9 + each), kinds=["person"], first_id=each) for each in range(3)]
    )
    with closing(Store(tmp_path, "subscribe")) as store, store.transaction() as index:
        index.execute(f"UPDATE {damage} WHERE id = 2")
    assert grid(get(tmp_path, "/?count=1")) == ["1", "3"]
    assert [get(tmp_path, f"/keyframe/0/{each}").status_code for each in (1, 2, 3)] == [200, 404, 200]
    write_digest(read_cameras(tmp_path), Search(at(9).date()), 2, tmp_path / "day.html")
    assert "data:image/jpeg" in (tmp_path / "day.html").read_text()


def test_serving_beyond_loopback_needs_a_password(tmp_path, monkeypatch):
    monkeypatch.setattr(server, "create_server", lambda *_, **__: pytest.fail("it would listen"))
    fill_folder(tmp_path)
    (tmp_path / "blank").write_text("\ufeff\r\n")
    for listen, password_file, cause in [
        ("0.0.0.0:8550", None, "--password-file"),
        ("[::]:8550", None, "--password-file"),
        ("0.0.0.0:8550", tmp_path / "blank", "is empty"),
        ("0.0.0.0:8550", tmp_path / "absent", "Cannot read the password file"),
        ("http://localhost", None, "not an address"),
    ]:
        with pytest.raises(UserError, match=cause):
            server.serve([tmp_path], listen, password_file)


def test_view_starts_beside_a_folder_that_does_not_exist_yet_and_shows_it_later(
    tmp_path, monkeypatch, caplog
):
    caplog.set_level("INFO")
    served = []
    monkeypatch.setattr(
        server, "create_server", lambda app, **_: SimpleNamespace(run=lambda: served.append(app))
    )
    with pytest.raises(UserError, match="has not run yet"):
        server.serve([tmp_path / "yard"], "8550", None)
    fill_folder(tmp_path / "gate", [make_keyframe()])
    server.serve([tmp_path / "yard", tmp_path / "gate"], "8550", None)
    client, link = served[0].test_client(), re.search(r"http://\S+", caplog.text)[0]
    assert "yard has no index.sqlite" in words(client.get(link))
    fill_folder(tmp_path / "yard", [make_keyframe()], camera="yard")
    assert "2 cameras" in words(client.get(link))


WRITER = """
import os, sys
from pathlib import Path
from edge_summarizer.store.state import StateRecorder
from tests.support.keyframes import make_config, make_keyframe
os.umask(0o027)
with StateRecorder(make_config(Path(sys.argv[1]))) as recorder:
    for seed in (1, 2):
        recorder.record(make_keyframe(seed), 0)
    print("stored", flush=True)
    sys.stdin.read()
"""

# Root draws the page once first, because the other user may not be able to read the installed code.
READER = """
import os, sys
from pathlib import Path
from edge_summarizer.review.app import create_app
client = create_app([Path(sys.argv[1])]).test_client()
addresses = ["/", "/keyframe/0/2", "/thumbnail/0/2.jpg", "/picture/0/2.jpg"]
assert [client.get(address).status_code for address in [*addresses, "/none"]] == [200] * 4 + [404]
if os.geteuid() == 0:
    group = os.getegid()
    os.setgroups([])
    os.setegid(54321)
    os.seteuid(54321)
    assert "permission denied" in client.get("/").text
    os.seteuid(0)
    os.setgid(group)
    os.setuid(54321)
assert "2 keyframes" in client.get("/").text
assert [client.get(address).status_code for address in addresses] == [200] * 4
"""


@pytest.mark.parametrize("daemon", ["running", "stopped", "killed"])
def test_a_reader_needs_no_write_permission_and_changes_nothing(daemon):
    """Under root, the reader is another user in the group. Otherwise the files are made read-only."""
    options = {"cwd": Path(__file__).parents[2]}
    with tempfile.TemporaryDirectory() as scratch:
        Path(scratch).chmod(0o755)
        state = Path(scratch, "state")
        command = [sys.executable, "-c", WRITER, state]
        with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, **options) as writer:
            assert writer.stdout.readline() == b"stored\n"
            if daemon == "killed":
                writer.send_signal(signal.SIGKILL)
            if daemon != "running":
                writer.communicate()
            for path in [state, *state.rglob("*")] if os.geteuid() else []:
                path.chmod(path.stat().st_mode & 0o555)
            before = {path: path.read_bytes() for path in state.rglob("*") if path.is_file()}
            subprocess.run([sys.executable, "-c", READER, state], check=True, **options)
            assert {path: path.read_bytes() for path in state.rglob("*") if path.is_file()} == before
            writer.kill()


@pytest.mark.parametrize("filters", ["", "&kind=animal"])
@pytest.mark.parametrize(
    ("dated_by", "labels"), [("name", ["09:00:00", "09:30:00"]), ("change", ["0:00:00", "0:30:00"])]
)
def test_a_recordings_timeline_has_the_time_of_day_if_that_is_known(tmp_path, dated_by, labels, filters):
    with Recorder(tmp_path, "clip", BudgetConfig()) as recorder:
        for seconds in (0, 7200):
            recorder.record(make_keyframe(seconds, time=at(9 + seconds / 3600), dated_by=dated_by), 0)
    page = get(tmp_path, DAY + filters).text
    assert re.findall(r'y="15">([^<]*)', page)[:2] == labels
    assert ("Times are CEST" in page) == (dated_by == "name")
