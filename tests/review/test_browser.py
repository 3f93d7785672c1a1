"""The real command in a real browser. The tests share one Chromium, which is costly to start."""

from urllib.parse import urlsplit

import pytest
from selenium.webdriver import ActionChains, Keys

from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.review.pages import PAGE_SIZE
from tests.review.reading import at
from tests.support.browser import chromium, set_screen, viewing
from tests.support.keyframes import fill_folder, make_config, make_jpeg, make_keyframe, wait_for

HOSTILE = "<img src=x onerror=alert(1)>\"'&{{7*7}}#?/"
GATE = "?camera=gate"
COUNT = PAGE_SIZE + 30
PLACES = "[scrollY, ...[...document.querySelectorAll('.tile')].map(each => each.id + each.offsetTop)]"


class Page:
    def __init__(self, session):
        self.session = session

    def __call__(self, expression):
        return self.session.execute_script(f"return {expression}")

    def open(self, address, width=1280):
        set_screen(self.session, width, 800, is_phone=width < 600)
        self.session.get(address)

    def find(self, selector):
        return self.session.find_element("css selector", selector)

    def press(self, *keys):
        ActionChains(self.session).send_keys(*keys).perform()

    def tap(self, box):
        point = {"x": box["left"] + box["width"] / 2, "y": box["top"] + box["height"] / 2}
        for kind, points in (("touchStart", [point]), ("touchEnd", [])):
            self.session.execute_cdp_cmd("Input.dispatchTouchEvent", {"type": kind, "touchPoints": points})

    def box(self, selector):
        return self(f"document.querySelector('{selector}').getBoundingClientRect()")

    def wait_until(self, expression):
        wait_for(lambda: self(f"document.readyState == 'complete' && Boolean({expression})"))

    def wait_for_text(self, text):
        wait_for(lambda: text in self("document.readyState == 'complete' ? document.body.innerText : ''"))

    def wait_for_large(self, tile):
        self.wait_until(
            f"document.querySelector('dialog[open] img[src*=\"/{tile[1:].replace('-', '/')}.jpg\"]')"
        )


def shot(place, **changes):
    """Ten an hour from 06:00. Every third is of an animal."""
    upright = {"jpeg": make_jpeg(place, (300, 400)), "width": 300, "height": 400}
    subject = {"kinds": ["person" if place % 3 else "animal"], "first_id": place, "score": 0.3}
    return make_keyframe(place, **upright | subject | {"time": at(6 + place / 10)} | changes)


@pytest.fixture(scope="module")
def page():
    with chromium() as session:
        yield Page(session)


@pytest.fixture(scope="module")
def site(page, tmp_path_factory):
    """The address, without its token, in a browser that has followed the printed link."""
    folder = tmp_path_factory.mktemp("site")
    fill_folder(folder, map(shot, range(COUNT)))
    for name in (HOSTILE, *(f"Loading bay {number}" for number in range(5))):
        fill_folder(folder, [shot(0)], camera=name)
    with viewing(folder) as link:
        page.open(link)
        yield page.session.current_url


@pytest.fixture(autouse=True)
def no_script_fails(page):
    yield
    log = page.session.get_log("browser")
    assert [each for each in log if each["level"] == "SEVERE" and each["source"] != "network"] == []


@pytest.mark.parametrize("means", ["mouse", "touch", "keyboard"])
def test_the_timeline_lands_on_its_pictures_and_marks_them(page, site, means):
    page.open(site + GATE, 360 if means == "touch" else 1280)
    bar = "#chart a:nth-of-type(3) .bar"
    if means == "mouse":
        ActionChains(page.session).click(page.find(bar)).perform()
    elif means == "touch":
        page.tap(page.box(bar))
    else:
        page.press("t", Keys.RIGHT, Keys.RIGHT, Keys.ENTER)
    page.wait_until("document.activeElement.matches('.marked')")
    marked = page("[...document.querySelectorAll('.marked time')].map(each => each.textContent)")
    assert marked == [f"07:{minute:02d}:00" for minute in range(0, 30, 6)]
    assert 0 <= page.box(".marked")["top"] < page.box(".marked")["bottom"] <= 800


def test_the_large_view_steps_through_its_list_and_keeps_the_place(page, site, tmp_path):
    page.open(f"{site}{GATE}&count=5")
    tiles = page("[...document.querySelectorAll('#digest .tile')].map(each => each.id)")
    page("scrollTo(0, 200)")
    before = page(PLACES)
    page.find(f"#{tiles[0]}").click()
    page.wait_for_large(tiles[0])
    page.press(Keys.RIGHT)
    page.wait_for_large(tiles[1])
    # The upright picture is centred in a wide frame, and the box must follow it.
    frame, box = page.box("dialog .frame"), page.box("dialog .box")
    assert box["left"] == pytest.approx(frame["left"] + (frame["width"] - frame["height"] * 3 / 4) / 2, abs=3)
    page.session.execute_cdp_cmd(
        "Browser.setDownloadBehavior", {"behavior": "allow", "downloadPath": str(tmp_path)}
    )
    page.press("s")
    place = int(tiles[1].split("-")[1]) - 1
    saved = tmp_path / f"gate_2026-05-04_{shot(place).header.time.astimezone():%H-%M-%S}.jpg"
    wait_for(lambda: saved.exists() and saved.read_bytes() == shot(place).jpeg)
    page.press(Keys.ESCAPE)
    page.wait_until(f"document.activeElement.id == '{tiles[1]}' && !location.hash")
    assert (len(tiles), page(PLACES)) == (5, before)

    # The day opens at its end, so the picture before the first is on another page.
    page.find("#keyframes .tile").click()
    page.wait_for_large("k0-31")
    page.press(Keys.LEFT)
    page.wait_for_large("k0-30")
    page.press("b", Keys.ESCAPE)
    page.wait_until("document.activeElement.id == 'k0-30'")
    assert page("getComputedStyle(document.querySelector('.box')).display") == "none"
    page.press("b", Keys.DOWN)
    assert page("document.activeElement.id") == "k0-35"


def test_filters_and_a_typed_date_go_into_the_address(page, site):
    page.open(site)
    page.session.find_element("partial link text", "animals").click()
    page.wait_for_text("56 keyframes")
    page.find("#since").send_keys("20")
    page.wait_for_text("3 keyframes")
    assert page("location.search") == "?kind=animal&day=2026-05-04&hours=20:00-24:00"
    assert page("document.activeElement.id") == "since"
    # Whether the field begins with the day or the month, this is the same date.
    page.find("#day").send_keys("0303")
    page.wait_for_text("Tuesday, 3 March 2026")
    assert "kind=animal" in page("location.search")


def test_a_phone_shows_every_camera_and_names_stay_text(page, site):
    assert "token" not in site
    for query, cameras in (("", "article"), (GATE, "nav a"), ("?span=week&kind=person", "article")):
        page.open(site + query, 360)
        edges = page(
            f"[...document.querySelectorAll('{cameras}')].map(each => each.getBoundingClientRect().right)"
        )
        assert len(edges) >= 7 and max(*edges, page("document.documentElement.scrollWidth")) <= 360
    page.press("c")
    page.wait_until("document.querySelector('.present bdi')")
    assert page("document.querySelector('.present bdi').textContent") == HOSTILE
    loaded = page("performance.getEntriesByType('resource').map(entry => entry.name)")
    assert loaded and all(name.startswith(site) for name in loaded)


def test_news_moves_nothing_until_asked_and_a_stale_page_says_so(page, tmp_path):
    password = tmp_path / "password"
    password.write_bytes(b"\xef\xbb\xbfs3cret\r\n")
    arguments = (tmp_path / "state", "--password-file", password)
    with Outbox(make_config(tmp_path / "state")) as outbox:
        for place in range(14):
            outbox.send(shot(place))
        with viewing(*arguments) as address:
            page.open(address.replace("//", "//owner:s3cret@"))
            page.open(address)
            page.find("[name=count]").send_keys(Keys.CONTROL, "a", Keys.NULL, "7", Keys.TAB)
            page("scrollTo(0, 200)")
            before = page(PLACES)
            outbox.send(shot(14, score=0.9))
            page.wait_for_text("1 new picture")
            outbox.send(shot(15, time=at(24.1)))
            page.wait_for_text("A new day has begun")
            assert (page(PLACES), page.find("[name=count]").get_property("value")) == (before, "7")
            page.find("#more").click()
            page.wait_until("document.activeElement.matches('.marked#k0-15')")
        page.wait_for_text("lost its server")
    password.write_text("changed")
    with viewing(*arguments, listen=urlsplit(address).netloc):
        page.wait_for_text("The password has changed")
