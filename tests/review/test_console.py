"""Drawing on a snapshot, and playing the film, in a real browser."""

import threading
from contextlib import contextmanager
from datetime import UTC, datetime

import av
import numpy as np
import pytest
from selenium.webdriver import Keys
from selenium.webdriver.support.select import Select

from edge_summarizer.config.loading import load_settings
from edge_summarizer.config.schema import Config
from edge_summarizer.daemon.snapshots import Snapshots
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.video.frame import Frame
from tests.review.reading import forget, shot
from tests.review.test_browser import HOSTILE, Page
from tests.support.browser import chromium, viewing
from tests.support.clips import sliding_block
from tests.support.keyframes import fill_folder
from tests.tuning.test_hours import days, taught

DRIVE = [(0.05, 0.55), (0.45, 0.5), (0.3, 0.95)]
NAME = "no: #1\u2028Süd\u00a0\\ 🚗"


@pytest.fixture(scope="module")
def page():
    with chromium() as session:
        yield Page(session)


@contextmanager
def giving_snapshots(folder):
    config = Config(camera={"url": "", "name": "gate"}, state_dir=folder, select={"zones": {HOSTILE: DRIVE}})
    picture = av.VideoFrame.from_ndarray(next(sliding_block(1, size=(1280, 720))), "rgb24")
    snapshots, done = Snapshots(folder), threading.Event()

    def serve():
        while not done.wait(0.05):
            snapshots.tick(camera_up=True)
            snapshots.answer(Frame(picture, 0, 0, datetime.now(UTC), 0), config)
        snapshots.close()

    with Outbox(config) as outbox:
        outbox.report(camera_up=True, frozen=False, activity=False)
        (thread := threading.Thread(target=serve)).start()
        try:
            yield
        finally:
            done.set()
            thread.join()


def draw(page, kind, points, name=""):
    Select(page.find("[name=kind]")).select_by_value(kind)
    page("scrollTo(0, 0)")
    box = page.box("#board img")
    for x, y in points:
        count = page("document.querySelectorAll('.corner').length")
        page.tap(
            {
                "left": box["left"] + x * box["width"],
                "top": box["top"] + y * box["height"],
                "width": 0,
                "height": 0,
            }
        )
        page.wait_until(f"document.querySelectorAll('.corner').length > {count}")
    page.session.execute_script("document.forms.pen.elements.label.value = arguments[0]", name)
    page.find("#pen button").click()


def test_what_is_drawn_on_a_phone_or_by_keyboard_loads_as_a_config(page, tmp_path):
    with giving_snapshots(tmp_path / "gate"), viewing(tmp_path / "gate", "--allow-changes") as link:
        page.open(link, 390, 844)
        page.find("form[action^='/snapshot'] button").click()
        page.wait_for_text("For the config")
        assert page("document.querySelector('#board img').naturalWidth") == 1280
        draw(page, "lines", [(0.5, 0.7), (0.9, 0.7)])
        page.wait_for_text("Give the line a name")
        draw(page, "lines", [], NAME)
        draw(page, "hide", [(0.01, 0.01), (0.4, 0.01)])
        page.wait_for_text("at least three corners")
        draw(page, "hide", [(0.01, 0.3)])
        assert page("document.documentElement.scrollWidth") <= 390
        Select(page.find("[name=kind]")).select_by_value("ignore")
        page("document.getElementById('board').focus()")
        page.press(Keys.ENTER, *[Keys.RIGHT] * 4, Keys.ENTER, Keys.UP, Keys.ENTER, Keys.BACKSPACE)
        page.press(*[Keys.DOWN] * 5, Keys.ENTER, Keys.TAB, Keys.TAB, Keys.ENTER)
        (tmp_path / "a.yaml").write_text(page("document.getElementById('yaml').textContent"))
        config = load_settings(tmp_path / "a.yaml")
        assert config.select.zones == {HOSTILE: DRIVE} and list(config.select.lines) == [NAME]
        assert np.allclose(config.select.lines[NAME], [(0.5, 0.7), (0.9, 0.7)], atol=0.01)
        assert np.allclose(config.picture.hide, [[(0, 0), (0.4, 0), (0, 0.3)]], atol=0.01)
        assert np.allclose(config.select.ignore, [[(0, 0.3), (0.1, 0.3), (0.1, 0.4)]], atol=0.01)
        # Leaving asks first, until the drawing has been copied.
        leaving_asks = "!dispatchEvent(new Event('beforeunload', {cancelable: true}))"
        assert page(leaving_asks)
        page.find("#copy").click()
        assert not page(leaving_asks)
        page.find("#shapes button").click()
        assert "zones: {}" in page.find("#yaml").text
    assert not [each for each in page.session.get_log("browser") if each["source"] != "network"]


def test_the_film_plays_or_says_why_not(page, tmp_path):
    fill_folder(tmp_path, [shot(9, 0.3, (1, "person"))])
    with viewing(tmp_path, "--allow-changes") as link:
        page.open(link, 390, 844)
        page.find("#film summary").click()
        page("void Object.assign(document.querySelector('#film video'), {muted: true}).play()")
        page.wait_until("document.querySelector('#film video').currentTime > 0.2")
        assert page("document.querySelector('#film video').duration") == pytest.approx(4, abs=0.1)
        page("void (document.querySelector('#film video').attributes.src.value += '&kind=animal')")
        page("void document.querySelector('#film video').play().catch(() => {})")
        page.wait_for_text("There is no picture to make a film of")


def test_similar_visits_appear_after_the_visit_and_go_when_they_are_erased(page, tmp_path):
    shots = [shot(9 + n, 0.3, (n, "person"), seed=n, feature_kind="resnet18-stripes") for n in range(3)]
    series = fill_folder(tmp_path, shots)
    with viewing(tmp_path) as link:
        page.open(link.replace("/?", f"/visit/{series}/0?"), 390, 844)
        page.wait_until("document.querySelectorAll('#similar .tile[href]').length == 2")
        assert page("document.documentElement.scrollWidth") <= 390
        page.find("#similar .tile").click()
        page.wait_until("document.querySelector('dialog[open] img')")
        page.press(Keys.ESCAPE)
        forget(tmp_path, "--subject", 2)
        page.wait_until("document.querySelectorAll('#similar .tile[href]').length == 1")


def test_it_shows_what_a_camera_has_learned_and_its_usual_paths(page, tmp_path):
    with giving_snapshots(tmp_path):
        taught(tmp_path, days(2))
    with viewing(tmp_path) as link:
        page.open(link, 390, 844)
        page.find("a[href^='/learned']").click()
        page.wait_for_text("Routine here: people (60)")
        assert page("document.querySelector('.paths').naturalWidth") > 0
        assert page("document.documentElement.scrollWidth") <= 390
