"""The real command in a real browser. The tests share one Chromium, which is costly to start."""

import io
import zipfile
from contextlib import closing
from datetime import UTC, datetime
from urllib.parse import urlsplit

import pytest
from PIL import Image
from selenium.webdriver import ActionChains, Keys
from selenium.webdriver.support.select import Select

from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.messages.message import Span
from edge_summarizer.review.routes.listing import PAGE_SIZE
from edge_summarizer.store.store import Store
from tests.review.reading import at, film_a_visit, forget
from tests.support.browser import chromium, set_screen, viewing
from tests.support.keyframes import fill_folder, make_config, make_jpeg, make_keyframe, make_subject, wait_for

HOSTILE = "<img src=x onerror=alert(1)>\"'&{{7*7}}#?/"
GATE = "?camera=gate"
COUNT = PAGE_SIZE + 30
PLACES = "[scrollY, ...[...document.querySelectorAll('.tile')].map(each => each.id + each.offsetTop)]"


class Page:
    def __init__(self, session):
        self.session = session

    def __call__(self, expression):
        return self.session.execute_script(f"return {expression}")

    def open(self, address, width=1280, height=800):
        set_screen(self.session, width, height, is_phone=min(width, height) < 600)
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
    bar, hours, count = (
        (".coarse a:nth-of-type(2)", (8, 10), 20)
        if means == "touch"
        else (".fine a:nth-of-type(3)", (7, 7.5), 5)
    )
    bar += " .bar"
    assert page.box(bar)["width"] >= 20
    if means == "mouse":
        ActionChains(page.session).click(page.find(bar)).perform()
    elif means == "touch":
        page.tap(page.box(bar))
    else:
        page.press("t", Keys.RIGHT, Keys.RIGHT, Keys.ENTER)
    page.wait_until("document.activeElement.matches('.marked')")
    marked = page("[...document.querySelectorAll('.marked time')].map(each => each.textContent)")
    assert marked == [f"{at(hours[0] + place / 10).astimezone():%H:%M:%S}" for place in range(count)]
    since, until = (f"{at(hour).astimezone():%H:%M}" for hour in hours)
    assert page.find(".chosen").text == f"Marked: {count} keyframes from {since} to {until}"
    assert 0 <= page.box(".chosen")["top"] < page.box(".chosen")["bottom"] <= page.box(".marked")["top"]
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
    saved = tmp_path / f"gate_2026-05-04_{shot(place).header.time.astimezone():%H-%M-%S}_{place + 1:06d}.jpg"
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
    page.find("#day").send_keys("03")
    page.session.execute_async_script("setTimeout(arguments[0], 1500)")
    assert "day=2026-05-04" in page("location.search")
    page.press("03", Keys.ENTER)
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
            page.press(Keys.ENTER)
            page.wait_for_large("k0-15")
        page.wait_for_text("lost its server")
        # Nothing outside a modal dialog can be hit, so this goes by what is drawn.
        drawn = Image.open(io.BytesIO(page.session.get_screenshot_as_png())).convert("RGB")
        assert drawn.getpixel((5, 5)) == (0xC6, 0x2F, 0x2F)
    password.write_text("changed")
    with viewing(*arguments, listen=urlsplit(address).netloc):
        page.wait_for_text("The password has changed")


def test_a_phone_says_at_the_top_which_camera_is_not_watching(page, site):
    page.open(site, 360)
    assert "gate: no word" in page.find("#attention").text and page.box("#attention")["top"] < 200


def test_sideways_the_large_picture_fills_the_height(page, site):
    page.open(site + GATE, 780, 360)
    page("document.querySelector('#keyframes .tile').click()")
    page.wait_for_large("k0-31")
    frame, close = page.box("dialog .frame"), page.box("dialog [data-key=Escape]")
    assert frame["height"] > 340 and frame["bottom"] <= 360 and close["bottom"] <= 360


def test_a_keyboard_keeps_its_place_and_a_mouse_leaves_no_menu_in_its_way(page, site):
    def use(selector, address):
        page(f"document.querySelector('{selector}').focus()")
        page.press(Keys.ENTER)
        page.wait_until(
            f"location.search.includes('{address}') && document.activeElement.matches('{selector}')"
        )

    page.open(f"{site}{GATE}&from=0")
    use("[data-focus=kind-person]", "kind=person")
    use("[data-focus=day-after]", "2026-05-05")
    page.open(f"{site}?from=0&span=week")
    use("[data-focus=by-score]", "sort=score")
    page.open(f"{site}?from=0")
    page("document.querySelector('.end [rel=next]').focus()")
    page.press(Keys.ENTER)
    page.wait_until(
        "location.search.includes('from=120') && document.activeElement.matches('[data-focus=pager]')"
    )
    page.open(site + GATE)
    page.find("#keyframes .tile").click()
    page.wait_for_large("k0-31")
    page("document.querySelector('[data-step=\"1\"]').focus()")
    for tile in ("k0-32", "k0-33"):
        page.press(Keys.ENTER)
        page.wait_for_large(tile)
    page.open(site + GATE)
    page.find("#since").click()
    Select(page.find("#since")).select_by_value("20:00")
    page.wait_for_text("10 keyframes")
    page.press("]")
    page.wait_for_text("Tuesday, 5 May")


def test_a_box_leads_to_its_visit(page, site):
    page.open(site + GATE)
    page.find("#keyframes .tile").click()
    page.wait_for_large("k0-31")
    ActionChains(page.session).click(page.find("dialog .box")).perform()
    page.wait_for_text("Subject 30: animal")


def test_a_link_from_another_site_finds_the_browser_logged_in(page, site):
    page.open(f"data:text/html,<a href='{site}{GATE}'>alert</a>")
    page.find("a").click()
    page.wait_for_text("Monday, 4 May")


def test_an_open_page_follows_a_leaving_and_forget_and_back_shows_nothing_erased(page, tmp_path):
    def send(number):
        outbox.send(shot(number, time=datetime.now(UTC)))

    with Outbox(make_config(tmp_path)) as outbox:
        outbox.report(camera_up=True, frozen=False, activity=True)
        outbox.announce(make_subject("arrived", 1))
        for number in (1, 2, 3):
            send(number)
        with viewing(tmp_path) as link:
            page.open(link)
            site = page.session.current_url
            page.wait_for_text("still there")
            outbox.announce(make_subject("left", 1))
            page.wait_until("!document.body.innerText.includes('still there')")
            before = page(PLACES)
            forget(tmp_path, "--subject", 2)
            page.wait_for_text("no longer kept")
            assert page("document.querySelectorAll('img[src*=\"/0/2.jpg\"]').length") == 0
            assert page(PLACES) == before
            send(4)
            page.wait_for_text("1 new picture")

            page("document.getElementById('k0-3').click()")
            page.wait_for_large("k0-3")
            forget(tmp_path, "--subject", 3)
            page.wait_until(
                "document.querySelector('dialog .missing') && !document.querySelector('dialog img')"
            )

            page.open(f"{site}keyframe/0/4")
            page.session.find_element("partial link text", "300").click()
            page.wait_until("document.querySelector('.original img')?.width == 300")
            page.open(site)
            forget(tmp_path, "--subject", 4)
            page.session.back()
            assert page("document.images.length") == 0
            page.wait_for_text("no longer kept")


def test_an_open_page_tells_of_an_outage_that_begins_later(page, tmp_path):
    def span(number, state, start, end):
        with closing(Store(tmp_path, "subscribe")) as store:
            store.add_spans("gate", series, [Span(number=number, state=state, start=at(start), end=at(end))])

    series = fill_folder(tmp_path, [shot(0)], [("quiet", at(0), at(12))])
    with viewing(tmp_path) as link:
        page.open(link)
        page.wait_for_text("Watched for 12 h of 24 h")
        span(2, "down", 12, 15)
        span(3, "quiet", 15, 24)
        page.wait_for_text("Watched for 21 h of 24 h")
        page.wait_for_text("Camera down from 12:00 to 15:00")


def test_the_owner_plays_exports_and_forgets_a_visit_on_a_phone(page, tmp_path, monkeypatch):
    folder = tmp_path / "state"
    series = film_a_visit(folder, monkeypatch)
    downloads = {"behavior": "allow", "downloadPath": str(tmp_path)}
    with viewing(folder, "--allow-changes") as link:
        page.open(link.replace("/?", f"/visit/{series}/1?"), 360)
        assert page("document.documentElement.scrollWidth") <= 360
        page("Object.assign(document.querySelector('video'), {muted: true}).play() && 0")
        page.wait_until("document.querySelector('video').currentTime > 0.2")
        page.session.execute_cdp_cmd("Browser.setDownloadBehavior", downloads)
        page.find("#export button").click()
        with zipfile.ZipFile(wait_for(lambda: next(tmp_path.glob("export_*.zip"), None))) as archive:
            assert any(name.endswith(".mp4") for name in archive.namelist())
        page.find("#forget summary").click()
        page.find("#forget button").click()
        page.wait_for_text("Subject 1 is forgotten")
    assert list(folder.rglob("*.mp4")) == []
