"""What the page may change, and who may ask it to."""

import io
import re
import shutil
import zipfile

import pytest

from edge_summarizer.review.pages import create_app
from tests.review.reading import grid, shot, words
from tests.support.keyframes import fill_folder

STRETCH = {"since": "2026-05-04T09:00:00", "until": "2026-05-04T09:30:00"}


@pytest.fixture
def series(tmp_path):
    series = fill_folder(tmp_path / "state", [shot(9, 0.3, (1, "person")), shot(10, 0.3, (2, "person"))])
    shutil.copytree(tmp_path / "state", tmp_path / "received")
    return series


def open_page(tmp_path, allow_changes):
    """Returns a client, and the key that the page's forms carry, if it has any."""
    client = create_app([tmp_path / "state", tmp_path / "received"], allow_changes).test_client()
    return client, "".join(re.findall(r'name="key" value="([^"]*)"', client.get("/").text))


def test_it_forgets_a_visit_in_every_folder_that_it_shows(tmp_path, series):
    client, key = open_page(tmp_path, True)
    assert "Erased 2 pictures. Copies elsewhere" in words(
        client.post(f"/forget/{series}/1", data={"key": key})
    )
    assert grid(client.get("/")) == ["2"] and len(list(tmp_path.rglob("*.jpg"))) == 2


def test_a_forget_that_fails_says_why(tmp_path, series):
    client, key = open_page(tmp_path, True)
    picture = next(tmp_path.glob("state/pictures/*/000001.jpg"))
    picture.unlink()
    picture.mkdir()
    page = client.post(f"/forget/{series}/1", data={"key": key})
    assert page.status_code == 409 and "Not all was erased" in words(page)


def test_it_exports_a_stretch_or_says_why_not(tmp_path, series):
    client, key = open_page(tmp_path, True)
    reply = client.post("/export", data=STRETCH | {"key": key, "camera": "gate"}, buffered=True)
    assert sum(name.endswith(".jpg") for name in zipfile.ZipFile(io.BytesIO(reply.data)).namelist()) == 1
    for change, cause in (
        ({"since": "2026-05-04T09:10"}, "nothing to export"),
        ({"until": ""}, "not a time"),
    ):
        reply = client.post("/export", data=STRETCH | {"key": key} | change)
        assert reply.status_code == 400 and cause in words(reply)


@pytest.mark.parametrize("allow_changes", [False, True])
def test_nothing_happens_without_the_option_and_a_post_from_the_page_itself(tmp_path, series, allow_changes):
    (client, key), (_, earlier_key) = open_page(tmp_path, allow_changes), open_page(tmp_path, True)
    assert bool(key) == ("Forget" in client.get(f"/visit/{series}/1").text) == allow_changes
    for address in (f"/forget/{series}/1", "/export"):
        assert client.get(address, query_string=STRETCH | {"key": key}).status_code == 405
        for guess in ("", "None", "ü", earlier_key):
            assert client.post(address, data=STRETCH | {"key": guess}).status_code == 403
    assert len(list(tmp_path.rglob("*.jpg"))) == 4
