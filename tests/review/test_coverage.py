"""Every answer says how much of the asked time was watched, and what is not here."""

import re
import time
from contextlib import closing
from datetime import UTC, datetime

import pytest

from edge_summarizer.config.schema import BudgetConfig
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.messages.message import Gap, Span
from edge_summarizer.review.app import create_app
from edge_summarizer.review.cameras import read_cameras
from edge_summarizer.review.coverage import Coverage
from edge_summarizer.review.timeline import NOTABLE_SECONDS
from edge_summarizer.store.index import read_index
from edge_summarizer.store.period import Period
from edge_summarizer.store.recorder import Recorder
from edge_summarizer.store.store import Store
from edge_summarizer.store.timeline import StoredTimeline
from tests.review.reading import at, forget, get, shot, words
from tests.support.daemons import Daemon, write_config
from tests.support.keyframes import SimulatedClocks, fill_folder, make_config, make_keyframe
from tests.support.rtsp import Publisher

DAY = "/?day=2026-05-04"
WHOLE_DAY = [("quiet", at(0), at(12)), ("active", at(12), at(13)), ("quiet", at(13), at(24))]


def test_one_picture_does_not_hide_an_outage(tmp_path):
    spans = [("down", at(0), at(23 + 2 / 3)), ("quiet", at(23 + 2 / 3), datetime.now(UTC))]
    fill_folder(tmp_path, [shot(23.8, 0.3, (1, "person"))], spans)
    fill_folder(tmp_path, [shot(9, 0.3, (1, "person"))], WHOLE_DAY, camera="yard")
    site = words(get(tmp_path, DAY))
    assert "Of 24 h, gate missed 23 h 40 min." in site
    assert "gate watching now 1 person · 1 keyframe Watched for 20 min of 24 h." in site
    assert site.count("Watched for") == 1
    assert "Watched for 20 min of 24 h." in words(get(tmp_path, f"{DAY}&camera=gate"))
    assert "Watched the whole time." in words(get(tmp_path, f"{DAY}&camera=yard"))


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("hours=22-06", "No camera was watching Times are CEST Of 8 h, gate missed 8 h, yard missed 8 h."),
        ("hours=22-06&camera=gate", "The camera was down The daemon was running, but got no video."),
        ("hours=20-24&camera=gate", "Nothing fits, but there are gaps Of 1 keyframe, none has: 20:00-24:00."),
        ("hours=20-24&camera=gate", "Watched for 2 h of 4 h."),
        (
            "hours=10-20",
            "Nothing fits Of 2 keyframes, none has: 10:00-20:00. Times are CEST Every camera watched",
        ),
    ],
)
def test_a_night_that_nobody_watched_is_not_a_night_on_which_nothing_fits(tmp_path, query, expected):
    spans = [("down", at(0), at(6)), ("quiet", at(6), at(22)), ("down", at(22), at(24))]
    for camera in ("gate", "yard"):
        fill_folder(tmp_path, [shot(9, 0.3, (1, "person"))], spans, camera=camera)
    assert expected in words(get(tmp_path, f"{DAY}&{query}"))


def test_the_site_tells_of_withheld_and_lost_pictures(tmp_path):
    fill_folder(tmp_path, [shot(9, 0.3), shot(10, 0.3)], WHOLE_DAY, withheld=[1])
    series = fill_folder(tmp_path, [shot(9, 0.3)], WHOLE_DAY, camera="yard")
    with closing(Store(tmp_path, "subscribe")) as store:
        store.add_gap(Gap("yard", series, 2, 4))
    text = words(get(tmp_path, DAY))
    assert "gate : 1 picture withheld by the budget. yard : 3 pictures never arrived." in text


def test_an_erased_day_says_so_and_leads_to_the_nearest_others(tmp_path):
    fill_folder(tmp_path, [shot(hour, 0.3) for hour in (-30, 12.1, 12.5, 60)], WHOLE_DAY)
    fill_folder(tmp_path, [shot(-3, 0.3)], WHOLE_DAY, camera="yard")
    forget(tmp_path, "--camera", "gate", "--since", "2026-05-04", "--until", "2026-05-04")
    text = words(get(tmp_path, f"{DAY}&camera=gate"))
    assert "The pictures were erased" in text and "2 erased from 12:06 to 12:30" in text
    assert "Keyframes of Sunday, 3 May 2026 Keyframes of Wednesday, 6 May 2026" in words(get(tmp_path, DAY))


def test_a_pruned_time_is_not_taken_for_an_outage_or_for_a_quiet_one(tmp_path):
    clocks = SimulatedClocks(at(0))
    with Outbox(make_config(tmp_path, retention={"days": 0.05}), clocks) as outbox:
        for clocks.passed_seconds in range(0, 3 * 3600, 30):
            outbox.report(camera_up=True, frozen=False, activity=clocks.passed_seconds % 1800 == 0)
    assert "No longer kept from 00:00 to 01:30" in words(get(tmp_path, DAY))
    assert "This time is no longer kept" in words(get(tmp_path, "/?day=2026-05-03"))
    (camera,), hours = read_cameras(tmp_path), (at(0).timestamp(), at(3).timestamp())
    assert Coverage(camera, hours, [hours], "day").watched_seconds == pytest.approx(1.5 * 3600, abs=90)


def test_video_files_have_no_daemon_and_all_their_days_are_named(tmp_path):
    with Recorder(tmp_path, "clip", BudgetConfig()) as recorder:
        for hour in (-60, 40):
            recorder.record(shot(hour, 0.3), 0)
        recorder.store.add_spans(
            "clip", recorder.series, [Span(number=1, state="quiet", start=at(39), end=at(41))]
        )
    fill_folder(tmp_path, [make_keyframe(time=at(9))], WHOLE_DAY)
    assert "Its videos are from Friday, 1 May 2026 to Tuesday, 5 May 2026" in words(get(tmp_path, DAY))
    day, week = (
        words(get(tmp_path, f"/?camera=clip&day={each}")) for each in ("2026-05-04", "2026-05-06&span=week")
    )
    assert "No video of this time" in day and "Its video covers 2 h of this time" in week
    assert not any(word in day + week for word in ("daemon", "No word"))


def test_a_real_daemons_outage_still_shows_after_its_recovery(
    tmp_path, new_server, passing_car, model_config
):
    fill_folder(tmp_path / "yard", [make_keyframe()], camera="yard")
    client = create_app([tmp_path / "state", tmp_path / "yard"]).test_client()

    def shows(phrase):
        return daemon.wait_for(lambda: phrase in words(client.get("/")))

    with (
        new_server() as server,
        Daemon(write_config(tmp_path, {"url": server.url(), "name": "gate"}, model_config)) as daemon,
    ):
        with Publisher(passing_car[0], server.url()):
            daemon.wait_for(lambda: daemon.metric("keyframes_total") and daemon.metric("camera_up"))
            shows("gate watching now")
        began = time.time()
        daemon.wait_for(lambda: not daemon.metric("camera_up"))
        down = time.time()
        shows("2 not watching")
        daemon.wait_for(lambda: time.time() > down + NOTABLE_SECONDS + 2)
        with Publisher(passing_car[0], server.url()):
            shows("gate watching now")
            site, page = (words(client.get(f"/?span=week{each}")) for each in ("", "&camera=gate"))
            (camera,), since = read_cameras(tmp_path / "state"), (began - 1, time.time())
    assert (
        "gate missed" in site and "Watched for" in site.partition("gate watching now")[2].partition("yard")[0]
    )
    assert "Camera down from" in page
    coverage = Coverage(camera, since, [since], "day")
    assert coverage.has_gaps and coverage.seconds["down"] >= NOTABLE_SECONDS and coverage.watched_seconds > 0


def test_activity_counts_within_the_chosen_hours_and_once_where_two_series_overlap(tmp_path):
    fill_folder(tmp_path, spans=WHOLE_DAY)
    fill_folder(tmp_path, spans=[("active", at(12.25), at(12.5)), ("active", at(12.5), at(14))])
    assert "Activity 2 h Quiet 22 h" in words(get(tmp_path, DAY))
    assert "Activity 1 h Quiet 2 h" in words(get(tmp_path, f"{DAY}&hours=13-16"))
    painted = re.findall(r'<rect class="(\w+)" x="(\d+)" width', get(tmp_path, DAY).text)
    assert painted == [("quiet", "0"), ("active", "360"), ("quiet", "420")]


def test_reading_a_days_timeline_takes_no_more_steps_after_a_long_history(tmp_path):
    def steps(earlier_hours):
        spans = [(("active", "down")[hour % 2], at(hour), at(hour + 1)) for hour in range(-earlier_hours, 24)]
        fill_folder(folder := tmp_path / str(earlier_hours), spans=spans)
        day, counted = Period("gate", at(0).timestamp(), at(24).timestamp()), []
        with read_index(folder) as index:
            index.set_progress_handler(lambda: counted.append(1), 1)
            timeline = StoredTimeline(index)
            assert (len(timeline.activity(day)), len(list(timeline.states(day)))) == (12, 24)
        return len(counted)

    assert steps(1000) < 1.1 * steps(100)
