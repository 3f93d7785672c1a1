"""The day as a film. Each test decodes what was written."""

import re
import shutil
import subprocess
import sys
from html import unescape
from itertools import groupby

import av
import numpy as np
import pytest
from PIL import Image

from edge_summarizer.clips.sources import SOURCES_NAME, SourceFile
from edge_summarizer.errors import UserError
from edge_summarizer.files import append_line
from edge_summarizer.review import film
from edge_summarizer.review.app import create_app
from edge_summarizer.review.cameras import read_site
from edge_summarizer.review.matches import Matches
from edge_summarizer.review.search import Search
from edge_summarizer.review.shots import choose_shots
from edge_summarizer.video.listing import fingerprint
from tests.clips.rig import BITS, command, decoded, numbered
from tests.review.reading import at, film_a_visit, forget, shot
from tests.support.clips import write_clip
from tests.support.keyframes import fill_folder, make_embedding

# Where a 16:9 picture lies on the small screen, when a warning stands above it.
LEFT, TOP, WIDTH, HEIGHT = 42, 24, 555, 312


def make_film(*arguments):
    command("digest", *arguments, "--out", out := arguments[0].parent / "day.mp4")
    return as_played(out)


def as_played(path):
    """What a player shows at each tick of the film's frame rate. The file leaves out repeated frames."""
    times, pictures = zip(*decoded(path), strict=True)
    with av.open(str(path)) as container:
        ticks = np.arange(round(container.duration / av.time_base * film.FPS)) + 0.5
    return [pictures[place - 1] for place in np.searchsorted(times, ticks / film.FPS)]


def number_in(pixels):
    """Of a frame of `numbered`."""
    row = pixels[TOP + HEIGHT // 16, LEFT + ((np.arange(BITS) + 0.5) * WIDTH / BITS).astype(int), 1]
    return int(((row > 128) << np.arange(BITS)).sum())


def chosen(folder, seconds, **choice):
    shots = choose_shots(Matches(read_site([folder])[0], Search(at(12).date(), **choice)), seconds)
    return [(each.match.subject, each.seconds) for each in shots]


@pytest.fixture
def labels(monkeypatch):
    """Each text that is drawn."""
    drawn, draw = [], film.ImageDraw.ImageDraw.text
    monkeypatch.setattr(
        film.ImageDraw.ImageDraw, "text", lambda *given: (drawn.append(given[2]), draw(*given))
    )
    return drawn


@pytest.fixture
def filmed(tmp_path, monkeypatch):
    film_a_visit(tmp_path / "state", monkeypatch, shot(12 + 12 / 3600, 0.5, (1, "person")))
    return tmp_path / "state"


def test_a_visit_plays_its_video_around_its_picture_with_camera_and_time(filmed, labels):
    frames = make_film(filmed, "--seconds", 4)
    numbers = [number for number, _ in groupby(map(number_in, frames))]
    assert len(frames) == 4 * film.FPS and numbers == list(range(numbers[0], numbers[-1] + 1))
    assert numbers[0] == pytest.approx(50, abs=1) and numbers[-1] == pytest.approx(69, abs=1)
    assert {"gate · person 1", "2026-05-04 12:00:10", "2026-05-04 12:00:13"} <= set(labels)
    assert any(each.startswith("Watched for") or "not watch" in each.lower() for each in labels)
    with av.open(str(filmed.parent / "day.mp4")) as container:
        assert container.streams.video[0].codec_context.name == "h264"
        assert container.duration / av.time_base == pytest.approx(4, abs=0.1)


def test_the_shot_of_a_picture_taken_on_arrival_shows_the_visit_and_not_the_time_before(
    tmp_path, monkeypatch
):
    film_a_visit(tmp_path / "state", monkeypatch, shot(12 + 10 / 3600, 0.5, (1, "person")))
    numbers = list(map(number_in, make_film(tmp_path / "state", "--seconds", 2)))
    assert (numbers[0], numbers[-1]) == pytest.approx((50, 59), abs=1)


def test_the_video_is_found_though_the_picture_comes_from_a_subscribers_folder(filmed):
    received = shutil.copytree(filmed, filmed.parent / "received", ignore=shutil.ignore_patterns("clips"))
    for folders in ((received, filmed), (filmed, received)):
        assert len(set(map(number_in, make_film(*folders, "--seconds", 1)))) >= 4


def test_a_still_stands_in_for_damaged_video(filmed, caplog):
    for segment in filmed.rglob("*.mp4"):
        segment.write_bytes(b"damaged")
    frames = make_film(filmed, "--seconds", 1)
    assert len(frames) == film.FPS and np.abs(frames[0].astype(int) - frames[-1]).mean() < 1
    assert "A still stands in" in caplog.text


def test_visits_without_video_appear_as_their_stills_in_order_and_by_the_filters(tmp_path):
    kinds = ["person", "animal", "person"]
    fill_folder(tmp_path / "in", [shot(9 + n, 0.3, (n, kind), seed=n) for n, kind in enumerate(kinds)])
    frames = make_film(tmp_path / "in", "--seconds", 5, "--kind", "person")
    stills = [np.asarray(Image.open(each))[18, 32] for each in sorted(tmp_path.rglob("*.jpg"))]
    shown = [np.abs(np.subtract(stills, each[180, 320], dtype=int)).sum(axis=1).argmin() for each in frames]
    assert shown == [0] * 3 * film.FPS + [2] * 2 * film.FPS


@pytest.mark.parametrize(("height", "size"), [(100, (360, 640)), (440, (432, 768)), (2160, (720, 1280))])
def test_the_film_is_no_larger_than_its_pictures_and_a_still_is_seldom_repeated(tmp_path, height, size):
    fill_folder(tmp_path / "in", [shot(9, 0.3, (1, "person"), height=height)])
    frames = make_film(tmp_path / "in", "--seconds", 3)
    assert (len(frames), frames[0].shape[:2]) == (3 * film.FPS, size)
    assert len(decoded(tmp_path / "day.mp4")) == 5


def test_it_prefers_high_scores_but_not_the_same_again(tmp_path):
    twins = [shot(9 + n / 10, 0.9 - n / 100, (n, "person"), embedding=make_embedding(0)) for n in range(5)]
    others = [shot(10 + n / 10, n / 10, (10 + n, "person"), seed=10 + n) for n in range(5)]
    animal = shot(11, 0.35, (20, "animal"), embedding=make_embedding(0))
    fill_folder(tmp_path, [shot(8, 1, reason="scene", seed=99), *twins, *others, animal])
    assert chosen(tmp_path, 6) == [(0, 2), (14, 2), (20, 2)]
    assert [subject for subject, _ in chosen(tmp_path, 8, is_by_score=True)] == [0, 14, 20, 13]


@pytest.mark.parametrize("seconds", [1, 3, 7, 60])
def test_the_shots_add_up_to_the_asked_length(filmed, seconds):
    fill_folder(filmed, [shot(13, 0.1, (4, "person"), seed=1), shot(14, 0.2, (5, "animal"), seed=2)])
    assert sum(length for _, length in chosen(filmed, seconds)) == seconds


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "a.mp4", "--day", "2026-05-01"], "nothing to film: gate · Friday, 1 May 2026"),
        (["--out", "a.mp4", "--kind", "animal"], "none has: animals"),
        (["--out", "a.mp4", "--count", 5], "--count does not go with a.mp4"),
        (["--out", "a.jpg", "--seconds", 5], "--seconds does not go with a.jpg"),
        (["--out", "absent/a.mp4"], "Cannot write absent/a.mp4"),
    ],
)
def test_mistakes_are_named_and_leave_no_file(tmp_path, monkeypatch, arguments, cause):
    fill_folder(tmp_path / "in", [shot(9, 0.3, (1, "person"))])
    monkeypatch.chdir(tmp_path)
    with pytest.raises(UserError, match=cause):
        command("digest", "in", *arguments)
    assert [each.name for each in tmp_path.iterdir()] == ["in"]


def test_the_page_plays_one_film_until_something_in_it_is_erased(tmp_path):
    folder, zone = tmp_path / "in", "--week <a>"
    shots = [shot(9 + n, 0.3, (n, "person", zone if n else "door"), seed=n) for n in range(3)]
    series = fill_folder(folder, shots, camera="-gate")
    client = create_app([folder]).test_client()

    def seconds_of(reply):
        (tmp_path / "a.mp4").write_bytes(reply.data)
        return len(as_played(tmp_path / "a.mp4")) / film.FPS

    page = client.get("/", query_string={"zone": zone})
    address = unescape(re.search(r'<video[^>]* src="([^"]+)"', page.text)[1])
    assert seconds_of(whole := client.get(address)) == 8 and whole.headers["Cache-Control"] == "no-store"
    fill_folder(folder, [shot(13, 0.3, (7, "person", zone))], camera="-gate")
    assert client.get(address, headers={"Range": "bytes=100-"}).data == whole.data[100:]
    forget(folder, "--series", series)
    assert seconds_of(client.get(address)) == 4
    assert "<video" not in client.get("/?kind=animal").text
    assert client.get("/film.mp4?kind=animal").status_code == 404


def test_a_summarized_folder_is_filmed_from_its_files_with_their_hidden_areas(tmp_path, caplog):
    folder, video = tmp_path / "out", write_clip(tmp_path / "a.mp4", numbered(30), fps=5, gop=25)
    series = fill_folder(folder, [shot(12 + 12 / 3600, 0.5, (1, "person"))])
    lower_half = [(0, 0.5), (1, 0.5), (1, 1), (0, 1)]
    file = {"uri": video.as_uri(), "fingerprint": fingerprint(video), "start": at(12), "seconds": 30}
    append_line(
        folder / "clips" / series / SOURCES_NAME, SourceFile(**file, camera={}, hidden=[lower_half]).to_json()
    )
    frames = make_film(folder, "--seconds", 2)
    assert sorted(set(map(number_in, frames))) == list(range(55, 65))
    assert all(each[200:320, 60:580].mean() < 2 for each in frames)
    video.unlink()
    assert len(make_film(folder, "--seconds", 1)) == film.FPS and "is gone or has changed" in caplog.text


def test_an_office_install_offers_no_film_and_says_so(tmp_path):
    fill_folder(tmp_path, [shot(9, 0.3, (1, "person"))])
    script = """
import sys
sys.modules.update(av=None, cv2=None)
from pathlib import Path
from edge_summarizer.cli import main
from edge_summarizer.review.app import create_app
page = create_app([Path(sys.argv[2])]).test_client().get("/")
print(page.status_code, "as a film" in page.text)
main()
"""
    arguments = ["digest", tmp_path, "--out", tmp_path / "a.mp4"]
    result = subprocess.run([sys.executable, "-c", script, *arguments], capture_output=True, text=True)
    assert result.stdout == "200 False\n" and "An office install has no video library" in result.stderr
