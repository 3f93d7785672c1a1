"""The real command in a real browser. It is one test, because Chromium is costly to start."""

from datetime import UTC, datetime, timedelta

import pytest
from selenium.webdriver import ActionChains, Keys

from edge_summarizer.delivery.outbox import Outbox
from tests.support.browser import chromium, set_screen, viewing
from tests.support.keyframes import fill_folder, make_config, make_jpeg, make_keyframe, wait_for

NOON = datetime(2026, 5, 4, 10, tzinfo=UTC)
HOSTILE = "<img src=x onerror=alert(1)>\"'&{{7*7}}#?/"


class Page:
    def __init__(self, session):
        self.session = session

    def __call__(self, expression):
        return self.session.execute_script(f"return {expression}")

    def press(self, *keys):
        ActionChains(self.session).send_keys(*keys).perform()

    def wait_until(self, expression):
        wait_for(lambda: self(f"document.readyState == 'complete' && ({expression})"))

    def wait_for_text(self, text):
        wait_for(lambda: text in self("document.readyState == 'complete' ? document.body.innerText : ''"))


def shot(place):
    return make_keyframe(
        place, time=NOON + timedelta(minutes=place), jpeg=make_jpeg(place, (300, 400)), width=300, height=400
    )


def check_keys(page):
    page.press(Keys.RIGHT, Keys.RIGHT)
    assert page("document.activeElement.id") == "d2"
    page.press(Keys.DOWN)
    assert page("document.activeElement.id") == "d6"
    page.press(Keys.ENTER)
    page.wait_for_text("Score")
    page.press(Keys.LEFT)
    page.wait_until("location.pathname == '/keyframe/0/5' && document.images[0].naturalWidth == 300")
    # The upright picture is centred in a wide frame, and the box must follow it.
    frame, box = (
        page(f"document.querySelector('{name}').getBoundingClientRect()") for name in (".frame", ".box")
    )
    assert box["right"] == pytest.approx(frame["left"] + frame["width"] / 2, abs=3)
    assert box["width"] == pytest.approx(frame["height"] * 3 / 4 / 4, abs=4)
    page.press("b")
    assert page("getComputedStyle(document.querySelector('.box')).display") == "none"
    page.press(Keys.ESCAPE)
    page.wait_until("document.activeElement.id == 'k5'")


def check_layout(page, address):
    for width in (360, 1280):
        set_screen(page.session, width, 800, is_phone=width < 600)
        assert page("document.documentElement.scrollWidth") <= width
    loaded = page("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert any("thumbnail" in name for name in loaded)
    assert all(name.startswith(address) for name in loaded)


def test_the_review_page(tmp_path):
    fill_folder(tmp_path / "inbox", [shot(0)], camera=HOSTILE)
    (tmp_path / "password").write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    with chromium() as session, Outbox(make_config(tmp_path / "state")) as outbox:
        page = Page(session)
        for place in range(8):
            outbox.send(shot(place))
        with viewing(
            tmp_path / "state", tmp_path / "inbox", "--password-file", tmp_path / "password"
        ) as address:
            set_screen(session, 1280, 800)
            session.get(address.replace("//", "//owner:s3cret@"))
            session.get(address)
            page.wait_for_text("The day in 8 pictures")
            check_keys(page)

            page("window.isSamePage = true")
            outbox.send(shot(8))
            page.wait_until("document.querySelector('#k9')")
            assert page("window.isSamePage && document.activeElement.id") == "k5"
            check_layout(page, address)

            page.press("c")
            page.wait_for_text("The day in 1 picture")
            assert page("document.querySelector('.present bdi').textContent") == HOSTILE
            check_layout(page, address)
            page.press("[")
            page.wait_for_text("No word from this camera")
            assert HOSTILE in session.title
            assert [entry for entry in session.get_log("browser") if entry["level"] == "SEVERE"] == []
        page.wait_for_text("lost its server")
