"""A visit's own page."""

import re
import shlex
from html import unescape

import pytest

from edge_summarizer.arrays import unit_length
from edge_summarizer.messages.message import Visit
from edge_summarizer.review.app import create_app
from tests.clips.rig import numbers_in
from tests.review.reading import at, film_a_visit, forget, get, grid, report_visits, shot, words
from tests.support.keyframes import fill_folder, make_embedding

NAME = "Anna's <door> & co"


@pytest.fixture
def series(tmp_path):
    shots = [
        shot(9, 0.3, (1, "person", "drive"), why="first picture"),
        shot(9.01, 0.3, (2, "vehicle"), (1, "person", "door"), why="close by"),
        shot(9.02, 0.3, (2, "vehicle")),
    ]
    series = fill_folder(tmp_path, shots, camera=NAME)
    crossed = [{"line": "In/Out", "direction": "in"}, {"line": "In/Out", "direction": "out"}]
    stay = Visit(
        id=1, kind="person", zones=["drive", "door"], crossed=crossed, arrived=at(8.99), left=at(9.04)
    )
    report_visits(tmp_path, series, stay, Visit(id=3, kind="animal", arrived=at(10)))
    return series


def test_it_has_the_times_zones_crossings_and_every_picture_with_its_reason(tmp_path, series):
    page = get(tmp_path, f"/visit/{series}/1")
    assert grid(page) == ["1", "2"] and "<door>" not in page.text
    for phrase in (
        "Subject 1: person",
        "Came 08:59:24 Left 09:02:24 Stayed 3 min Zones drive , door Crossings In/Out in, then In/Out out",
        "09:00:00 person first picture",
        "Picked for subject 2: close by",
    ):
        assert phrase in words(page)


def test_a_visit_may_lack_its_report_or_its_pictures(tmp_path, series):
    assert "Seen from 09:00:36 for 36 s" in words(get(tmp_path, f"/visit/{series}/2"))
    assert (
        "not seen to leave" in (text := words(get(tmp_path, f"/visit/{series}/3"))) and "No picture" in text
    )
    assert [get(tmp_path, each).status_code for each in (f"/visit/{series}/4", "/visit/other/1")] == [404] * 2


def test_each_box_shows_its_id_and_leads_to_its_visit(tmp_path, series):
    boxes = re.findall(
        r'<a href="([^"]+)"[^>]*>\s*<rect.*?>(\d+)</text>', get(tmp_path, "/keyframe/0/2").text, re.S
    )
    assert boxes == [(f"/visit/{series}/2", "2"), (f"/visit/{series}/1", "1")]


def test_what_the_page_calls_the_subject_is_enough_for_forget(tmp_path, series):
    fill_folder(tmp_path, [shot(11, 0.3, (1, "person"))], camera=NAME)
    client = create_app([tmp_path]).test_client()
    (arguments,) = re.findall(r'id="arguments">([^<]*)', client.get(f"/visit/{series}/1").text)
    forget(*shlex.split(unescape(arguments)))
    assert grid(client.get("/")) == ["3", "4"]
    assert client.get(f"/visit/{series}/1").status_code == 404


def test_its_video_is_served_in_ranges_until_it_is_erased(tmp_path, monkeypatch):
    folder = tmp_path / "state"
    series = film_a_visit(folder, monkeypatch)
    client = create_app([folder]).test_client()
    (address,) = re.findall(r'<video[^>]* src="([^"]+)"', client.get(f"/visit/{series}/1").text)
    whole = client.get(address)
    (tmp_path / "visit.mp4").write_bytes(whole.data)
    assert set(numbers_in(tmp_path / "visit.mp4")) >= set(range(50, 70))
    assert client.get(address, headers={"Range": "bytes=10-19"}).data == whole.data[10:20]
    assert whole.headers["Cache-Control"] == "no-store"
    for segment in folder.rglob("*.mp4"):
        segment.unlink()
    assert client.get(address).status_code == 404
    assert "There is no video of subject 1" in words(client.get(f"/visit/{series}/1"))


def test_similar_visits_come_best_first_from_a_page_of_their_own(tmp_path, series):
    def look(number, share):
        embedding = unit_length(make_embedding(7) + share * make_embedding(number))
        return shot(number, 0.3, (number, "person"), embedding=embedding, feature_kind="resnet18-stripes")

    other = fill_folder(tmp_path / "yard", [look(1, 0), look(2, 3), look(3, 0.1), look(4, 1)], camera=NAME)
    client = create_app([tmp_path, tmp_path / "yard"]).test_client()
    page = client.get(f"/visit/{other}/1")
    assert not grid(page, prefix="s") and f'href="/visit/{other}/1/similar"' in page.text
    page = client.get(f"/visit/{other}/1/similar")
    assert grid(page, prefix="s") == ["3", "4", "2"] and "<door>" not in page.text
    assert "There is no picture of a subject 3" in words(client.get(f"/visit/{series}/3/similar"))


def test_a_left_thing_has_the_box_and_not_whoever_left_it(tmp_path):
    thing = {"reason": "scene", "change": "left", "box": (0.25, 0.5, 0.5, 0.75)}
    series = fill_folder(tmp_path, [shot(9, 1, (1, "person"), **thing)])
    page = get(tmp_path, "/keyframe/0/1").text
    assert re.findall(r'<rect class="box" x="([\d.]+)" y="([\d.]+)"', page) == [("16.0", "18.0")]
    assert 'class="id"' not in page and f'href="/visit/{series}/1"' in page
