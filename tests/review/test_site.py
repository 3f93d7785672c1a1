"""The whole site, filters, and subjects."""

import re
import shutil
import unicodedata
from datetime import UTC, datetime, timedelta
from html import unescape
from urllib.parse import urlencode

import pytest
from click.testing import CliRunner

from edge_summarizer.cli import cli
from edge_summarizer.config.schema import BudgetConfig
from edge_summarizer.messages.message import Visit
from edge_summarizer.review.app import create_app
from edge_summarizer.review.routes import listing
from edge_summarizer.store.index import read_index
from edge_summarizer.store.recorder import Recorder
from tests.review.reading import at, get, grid, report_visits, shot, words
from tests.support.keyframes import fill_folder, make_keyframe

DAY = "/?day=2026-05-04"


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """Row ids 1 to 7 are the gate's, and 8 and 9 the yard's."""
    folder, now = tmp_path_factory.mktemp("site"), datetime.now(UTC)
    gate = [
        shot(-48, 0.5, (1, "person", "door")),
        shot(1, 1, reason="scene"),
        shot(5.5, 0.9, (2, "animal")),
        shot(9, 0.3, (3, "person", "door")),
        shot(9.01, 0.2, (4, "vehicle", "door"), (5, "person", "drive")),
        shot(9.05, 0.4, (3, "person")),
        shot(23, 0.25, (6, "vehicle", "drive")),
    ]
    fill_folder(folder, gate, [("quiet", at(0), now)])
    yard = [shot(7, 0.7, (3, "person", "door")), shot(22, 0.95)]
    fill_folder(folder, yard, [("frozen", at(0), now)], camera="yard")
    fill_folder(folder, spans=[("quiet", at(-1), at(25))], camera="shed")
    return folder


def test_it_opens_on_each_cameras_state_counts_and_most_unusual_pictures(site):
    page = get(site, DAY)
    for phrase in [
        "3 cameras · 2 not watching",
        "3 people 2 vehicles 1 animal",
        "gate watching now 2 people · 2 vehicles · 1 animal · 6 keyframes unusual 05:30:00 animal",
        "shed no word since 2026-05-05 01:00 Nothing happened",
        "yard picture frozen now 1 person · 2 keyframes",
    ]:
        assert phrase in words(page)
    # One for each subject, and no view. A picture that lists no subjects is ranked, but not called unusual.
    assert grid(page, prefix="u") == ["3", "6", "7", "9", "8"]
    assert re.findall(r"unusual (\d\d):", words(page)) == ["05", "07", "05", "07"]


def test_a_cameras_page_shows_which_others_had_activity(site):
    page = get(site, f"{DAY}&camera=gate")
    assert "All cameras gate 6 shed not watching yard 2 not watching" in words(page)
    assert grid(page, prefix="u") == ["3"]


CHOICES = [
    ("", "2 3 8 4 6 5 9 7"),
    ("kind=person", "8 4 6 5"),
    ("kind=animal&kind=vehicle", "3 5 7"),
    ("zone=door", "8 4 5"),
    ("kind=person&zone=door", "8 4"),
    ("hours=22:00-06:00", "2 3 9 7"),
    ("hours=05:30-09:00", "3 8"),
    ("hours=9-24&camera=gate", "4 6 5 7"),
    ("span=week&kind=person&zone=door&camera=gate", "1 4"),
    ("sort=score", "9 3 8 6 4 7 5 2"),
    ("kind=other", ""),
]


@pytest.mark.parametrize(("query", "expected"), CHOICES)
def test_the_page_and_digest_take_the_same_filters(site, tmp_path, query, expected):
    page = get(site, f"{DAY}&{query}")
    assert grid(page) == expected.split()
    assert ("Nothing fits" in page.text) == (not expected)
    options = [f"--{each}".replace("span=", "") for each in query.split("&") if each]
    command = ["digest", str(site), "--day", "2026-05-04", "--out", str(tmp_path / "d.html"), *options]
    assert CliRunner().invoke(cli, command).exit_code == 0
    listed, written = (
        re.findall(r'datetime="([^"]+)"', text)
        for text in (page.text.partition('id="keyframes"')[2], (tmp_path / "d.html").read_text())
    )
    assert written == (listed if "sort" in query else sorted(listed))


def test_links_keep_the_choice(site):
    choice = "span=week&kind=person&zone=door&hours=06:00-22:00&sort=score"
    page = get(site, f"{DAY}&{choice}")
    links = {key: unescape(link) for key, link in re.findall(r'data-key="(.)" href="([^"]*)"', page.text)}
    assert links["["] == f"/?day=2026-04-27&{choice}"
    assert f"/?camera=yard&day=2026-05-04&{choice}" in unescape(page.text)


def test_hours_follow_the_clock_on_the_day_that_it_goes_back(tmp_path):
    start = datetime(2025, 10, 25, 22, tzinfo=UTC)
    fill_folder(tmp_path, [make_keyframe(time=start + timedelta(hours=each + 0.5)) for each in range(25)])
    assert grid(get(tmp_path, "/?hours=02:00-03:00")) == ["3", "4"]
    assert grid(get(tmp_path, "/?hours=23:00-01:00")) == ["1", "25"]


def test_a_stay_is_as_reported_or_else_from_the_pictures(tmp_path):
    person, animal, van = (1, "person"), (2, "animal"), (3, "vehicle")
    keyframes = [shot(-0.05, 0, person), shot(0.05, 0, person), shot(9, 0, animal), shot(10, 0, van)]
    series = fill_folder(tmp_path, keyframes)
    # The same id in another series is somebody else.
    fill_folder(tmp_path, [shot(11, 0, person)])
    visits = [
        Visit(id=2, kind="animal", arrived=at(8.9), left=at(9.2)),
        Visit(id=3, kind="vehicle", arrived=at(10)),
    ]
    report_visits(tmp_path, series, *visits)
    assert (
        "00:03:00 person Seen from Sun 3 23:57:00 for 6 min 09:00:00 animal Came 08:54:00, stayed 18 min"
        " 10:00:00 vehicle Came 10:00:00, not seen to leave 11:00:00 person Seen once"
    ) in words(get(tmp_path, DAY)).partition("All keyframes")[2]
    assert "Came 08:54:00, stayed 18 min" in words(get(tmp_path, "/keyframe/0/3"))


def test_a_bar_leads_to_all_its_pictures_even_of_a_subject_that_came_pages_earlier(tmp_path, monkeypatch):
    monkeypatch.setattr(listing, "PAGE_SIZE", 4)
    passers = [shot(hour, 0, (hour, "person")) for hour in range(7, 24)]
    fill_folder(tmp_path, [shot(6, 0, (1, "vehicle")), shot(17.2, 0, (1, "vehicle")), *passers])
    (link,) = re.findall(r'href="([^"]*)"[^>]*>\s*<title>2 keyframes from 17:00 to 17:30', get(tmp_path).text)
    page = get(tmp_path, unescape(link))
    assert sorted(grid(page, " marked")) == ["13", "2"]


def test_a_folder_with_a_broken_page_does_not_hide_the_others(tmp_path):
    for name in ("gate", "yard"):
        fill_folder(tmp_path / name, [shot(9, 0.3, (1, "person"))], camera=name)
    with read_index(tmp_path / "gate") as index:
        (size,) = index.execute("PRAGMA page_size").fetchone()
        (number,) = index.execute("SELECT rootpage FROM sqlite_master WHERE name = 'contents'").fetchone()
    with (tmp_path / "gate/index.sqlite").open("r+b") as file:
        file.seek(size * (number - 1))
        file.write(bytes(size))
    page = create_app([tmp_path / "gate", tmp_path / "yard"]).test_client().get("/")
    assert 'id="k1-1"' in page.text and "gate/index.sqlite: database disk image is malformed" in page.text


def test_the_site_opens_on_its_last_real_day_and_leads_to_a_video_of_another(tmp_path):
    with Recorder(tmp_path, "clip", BudgetConfig()) as recorder:
        recorder.record(shot(-30, 0.3), 0)
    fill_folder(tmp_path, [shot(9, 0.3)])
    fill_folder(tmp_path, [make_keyframe(time=datetime.now(UTC) + timedelta(400))], camera="fast clock")
    page = get(tmp_path)
    assert grid(page) == ["2"]
    assert "Its video is of Saturday, 2 May 2026" in words(page)
    assert "camera=clip&amp;day=2026-05-02" in page.text


def test_cameras_of_one_name_in_two_folders_stay_apart(tmp_path):
    for name in ("north", "south"):
        fill_folder(tmp_path / name, [shot(9, 0.3, (1, "person"))])
    text = words(create_app([tmp_path / "north", tmp_path / "south"]).test_client().get("/"))
    assert all(phrase in text for phrase in ("2 people", "gate north", "gate south"))
    assert "Same person" not in text


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("day=2026-05-04&hours=22:00-06:00", ["1", "3"]),
        ("day=2026-05-04&hours=22:45-23:00", []),
        ("day=2026-05-05&hours=00:00-06:00", ["3"]),
        ("day=2026-05-05", []),
        ("day=2026-05-05&span=week&hours=22:10-22:20", ["1"]),
    ],
)
def test_the_hours_go_by_the_stay(tmp_path, query, expected):
    stays = {1: (21 + 55 / 60, 22 + 40 / 60), 2: (21.95, 21.99), 3: (23.9, 24.5)}
    series = fill_folder(
        tmp_path, [shot(came, 0.3, (number, "person")) for number, (came, _) in stays.items()]
    )
    visits = [
        Visit(id=key, kind="person", arrived=at(came), left=at(left)) for key, (came, left) in stays.items()
    ]
    report_visits(tmp_path, series, *visits)
    assert grid(get(tmp_path, f"/?{query}")) == expected


def test_a_subject_whose_kind_changed_counts_once_as_its_last(tmp_path):
    fill_folder(tmp_path, [shot(9, 0.3, (1, "other")), shot(9.01, 0.3, (1, "person"))])
    assert "1 person" in (text := words(get(tmp_path))) and "1 other" not in text
    assert [grid(get(tmp_path, f"/?kind={kind}")) for kind in ("person", "other")] == [["1", "2"], []]


def test_a_kind_may_be_named_as_the_page_names_it_and_an_unknown_one_is_said_to_be_so(site):
    assert {tuple(grid(get(site, f"{DAY}&kind={kind}"))) for kind in ("person", "people", "Persons")} == {
        ("8", "4", "6", "5")
    }
    assert "The kinds are person, vehicle, animal, other." in words(get(site, f"{DAY}&kind=cars"))


def test_any_text_is_a_zone_and_each_chosen_one_is_shown(tmp_path):
    zones = ["Anna's door", "Door #2", "a, b", "[x] & <y>", "द्वार", "Süd"]
    fill_folder(tmp_path, [shot(9 + place, 0.3, (place, "person", zone)) for place, zone in enumerate(zones)])
    for place, zone in enumerate(zones[1:], 2):
        page = get(tmp_path, "/?" + urlencode({"zone": [zones[0], unicodedata.normalize("NFD", zone)]}, True))
        chosen = re.findall(
            r'data-focus="zone-\d" class="button" href="([^"]*)" aria-current="true">([^<]*)', page.text
        )
        assert (grid(page), [unescape(text) for _, text in chosen]) == (["1", str(place)], [zones[0], zone])
        assert grid(get(tmp_path, unescape(chosen[0][0]))) == [str(place)]


def test_what_two_folders_both_hold_counts_once_and_no_digest_has_a_frame_twice(tmp_path):
    shots = [
        shot(9, 0.3, (1, "person"), (2, "animal")),
        shot(9, 0.4, (2, "animal"), (1, "person")),
        shot(10, 0.3),
    ]
    fill_folder(tmp_path / "state", shots)
    folders = [tmp_path / "state", shutil.copytree(tmp_path / "state", tmp_path / "received")]
    page = create_app(folders).test_client().get("/")
    assert len(grid(page)) == 3 and "1 person 1 animal" in words(page)
    CliRunner().invoke(cli, ["digest", *map(str, folders), "--out", str(tmp_path / "day.html")])
    assert "The day in 2 pictures" in (tmp_path / "day.html").read_text()


def test_bookmarks_outlast_another_camera_being_added(tmp_path):
    for name in ("drive", "gate", "yard"):
        fill_folder(tmp_path / name, [shot(9, 0.3, (1, "person"))], camera=name)
    before = create_app([tmp_path / "gate", tmp_path / "yard"]).test_client()
    after = create_app(sorted(tmp_path.iterdir())).test_client()
    links = re.findall(r'href="([^"]*camera=gate[^"]*|/keyframe/0/[^"]*)"', before.get("/").text)
    assert len(set(links)) == 2
    for link in [*map(unescape, links), "/?folder=0&camera=gate"]:
        assert "<title>gate · " in after.get(link).text


def test_pictures_of_one_second_are_saved_under_different_names(tmp_path):
    fill_folder(tmp_path, [shot(9 + place / 36000, 0.3) for place in range(3)], withheld=[1])
    assert (
        len({get(tmp_path, f"/picture/0/{each}.jpg").headers["Content-Disposition"] for each in (1, 2, 3)})
        == 3
    )
