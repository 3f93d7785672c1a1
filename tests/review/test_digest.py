import re
import stat
from datetime import UTC, date, datetime, timedelta

import numpy as np
import pytest
from click.testing import CliRunner
from PIL import Image, ImageChops, ImageDraw

from edge_summarizer.arrays import unit_length
from edge_summarizer.cli import cli
from edge_summarizer.config.schema import BudgetConfig
from edge_summarizer.review import digest
from edge_summarizer.review.cameras import read_cameras
from edge_summarizer.review.matches import Matches
from edge_summarizer.review.search import Search
from edge_summarizer.review.sheet import write_contact_sheet
from edge_summarizer.store.recorder import Recorder
from edge_summarizer.tools.paper.rewards import diversity, representativeness
from tests.support.keyframes import fill_folder, make_embedding, make_keyframe

NOON = datetime(2026, 5, 4, 10, tzinfo=UTC)
# One subject returns again and again; three others come once each.
SUBJECTS = [0] * 9 + [1] + [0] * 7 + [2, 0, 0, 3] + [0] * 5


@pytest.fixture
def folder(tmp_path):
    keyframes = [
        make_keyframe(
            place,
            time=NOON + timedelta(minutes=place),
            embedding=unit_length(make_embedding(subject) + 0.3 * make_embedding(100 + place)),
        )
        for place, subject in enumerate(SUBJECTS)
    ]
    fill_folder(tmp_path / "inbox", keyframes, camera="<b>Süd</b>")
    return tmp_path / "inbox"


def places_in_digest(folder, count):
    matches = Matches(read_cameras(folder), Search(date(2026, 5, 4)))
    return [int(each.picture.header.media_time) for each in digest.digest_of(matches, count)]


def run_digest(*arguments):
    return CliRunner().invoke(cli, ["digest", *map(str, arguments)])


@pytest.mark.parametrize("seed", range(3))
def test_among_equals_each_pick_is_the_best_by_the_papers_reward(seed):
    embeddings = unit_length(np.random.default_rng(seed).normal(0.4, 1, (30, 8)).astype(np.float32))

    def reward(picks):
        return diversity(embeddings[picks]) + representativeness(embeddings, np.isin(range(30), picks))

    picks = digest.choose(embeddings, np.zeros(30), np.zeros((30, 1), bool), 8)
    assert len(set(picks)) == 8
    for size in range(8):
        rivals = [reward([*picks[:size], other]) for other in range(30) if other not in picks[:size]]
        assert reward(picks[: size + 1]) == pytest.approx(max(rivals), abs=1e-4)


def test_every_subject_appears_before_any_is_repeated(folder):
    assert sorted(SUBJECTS[place] for place in places_in_digest(folder, 4)) == [0, 1, 2, 3]


@pytest.mark.parametrize("count", [1, 7, 12, 26, 500])
@pytest.mark.parametrize("candidates", [10, 800])
def test_any_count_works_and_keeps_the_order_of_the_day(folder, monkeypatch, count, candidates):
    monkeypatch.setattr(digest, "MAX_CANDIDATES", candidates)
    places = places_in_digest(folder, count)
    assert places == sorted(set(places))
    assert len(places) == min(count, len(SUBJECTS))


@pytest.mark.parametrize("candidates", [10, 800])
def test_the_unusual_and_each_kind_come_before_routine_and_views(tmp_path, monkeypatch, candidates):
    monkeypatch.setattr(digest, "MAX_CANDIDATES", candidates)
    monkeypatch.setattr(digest, "BEST_OF_EACH_KIND", 2)
    special = {13: {"score": 0.8}, 27: {"score": 0.7}, 41: {"kinds": ["animal"], "score": 0.15}}
    special |= {place: {"reason": "scene", "kinds": [], "score": 1} for place in range(0, 60, 12)}
    routine = {"kinds": ["person"], "score": 0.3}
    keyframes = [
        make_keyframe(
            place, time=NOON + timedelta(minutes=place), first_id=place, **routine | special.get(place, {})
        )
        for place in range(60)
    ]
    fill_folder(tmp_path, keyframes)
    places = places_in_digest(tmp_path, 6)
    assert {13, 27, 41} <= set(places)
    assert sum(place % 12 == 0 for place in places) == 1


def test_features_of_different_kinds_are_never_taken_for_alike(tmp_path):
    keyframes = [
        make_keyframe(
            place, time=NOON + timedelta(minutes=place), embedding=make_embedding(0), feature_kind=kind
        )
        for place, kind in enumerate([""] * 4 + ["another"] + [""] * 3)
    ]
    fill_folder(tmp_path, keyframes)
    assert 4 in places_in_digest(tmp_path, 2)


def test_a_subject_appears_once_with_its_best_picture_however_its_look_changes(tmp_path):
    keyframes = [
        make_keyframe(
            place, time=NOON + timedelta(minutes=place), kinds=["person"], first_id=subject, score=score
        )
        for place, (subject, score) in enumerate([(1, 0.8), (1, 0.9), (1, 0.8), (2, 0.2), (3, 0.2)])
    ]
    fill_folder(tmp_path, keyframes)
    assert places_in_digest(tmp_path, 3) == [1, 3, 4]


def test_a_picture_can_hold_several_cameras_and_a_mistyped_zone_is_named(folder, tmp_path, caplog):
    caplog.set_level("INFO")
    fill_folder(tmp_path / "door", [make_keyframe(time=NOON - timedelta(2), kinds=["person"])], camera="door")
    arguments = [folder, tmp_path / "door", tmp_path / "not yet", "--week", "--out", tmp_path / "week.jpg"]
    assert run_digest(*arguments).exit_code == run_digest(*arguments, "--zone", "gaet").exit_code == 0
    assert "2 cameras · 28 April to 4 May 2026 · 12 of 27 keyframes" in caplog.text
    assert "has the zone 'gaet'. They have: 'gate'." in caplog.text


def test_the_html_file_holds_everything_it_shows(folder, tmp_path):
    assert run_digest(folder, "--out", tmp_path / "day.html", "--count", 5).exit_code == 0
    html = (tmp_path / "day.html").read_text()
    assert "The day in 5 pictures" in html
    assert [link[:15] for link in re.findall(r'(?:src|href)="([^"]*)"', html)] == ["data:image/jpeg"] * 5
    assert "<b>Süd" not in html
    assert not (tmp_path / "day.html").stat().st_mode & stat.S_IROTH


@pytest.mark.parametrize(("name", "kind"), [("day.JPG", "JPEG"), ("day.png", "PNG")])
def test_the_picture_is_of_the_kind_that_its_name_says(folder, tmp_path, name, kind):
    assert run_digest(folder, "--out", tmp_path / name, "--day", "2026-05-04").exit_code == 0
    with Image.open(tmp_path / name) as sheet:
        assert (sheet.format, sheet.width // 480, sheet.height // 300) == (kind, 4, 3)


def test_an_empty_day_still_gets_its_file(folder, tmp_path):
    for name in ("day.jpg", "day.html"):
        assert run_digest(folder, "--out", tmp_path / name, "--day", "2026-05-01").exit_code == 0
    assert "No word from this camera" in (tmp_path / "day.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--out", "day.pdf"], ".jpg, .png, .html or .mp4"),
        (["--out", "day.jpg", "--hours", "10pm"], "like 22:00-06:00"),
        (["--out", "day.jpg", "--camera", "dor"], "'<b>Süd</b>', 'door'"),
        (["--out", "day.jpg", "--day", "4.5.2026"], "not a day"),
        (["--out", "lock/day.jpg", "--camera", "door"], "Name another file with --out"),
    ],
)
def test_mistakes_are_named(folder, monkeypatch, arguments, cause):
    monkeypatch.chdir(folder)
    fill_folder(folder, camera="door")
    assert cause in str(run_digest(folder, *arguments).exception)


def test_a_contact_sheet_names_the_kinds(tmp_path):
    for kind in ("person", "animal"):
        fill_folder(tmp_path / kind, [make_keyframe(time=NOON, kinds=[kind])])
    sheets = [Image.open(write_contact_sheet(tmp_path / kind)) for kind in ("person", "animal")]
    _, top, _, _ = ImageChops.difference(*sheets).getbbox()
    assert top >= 320  # They differ, and only in the line below the picture.


def test_a_contact_sheet_shows_its_series_and_overwrites_no_other(tmp_path):
    sheets = []
    for seed in (1, 2):
        with Recorder(tmp_path, "clip", BudgetConfig()) as recorder:
            assert write_contact_sheet(tmp_path, recorder.series) is None
            recorder.record(make_keyframe(seed), 0)
        sheets.append(write_contact_sheet(tmp_path, recorder.series))
    assert [sheet.name for sheet in sheets] == ["contact-sheet.jpg", "contact-sheet-2.jpg"]
    for sheet, picture in zip(
        sheets, sorted(tmp_path.glob("pictures/*/*"), key=lambda p: p.stat().st_mtime_ns), strict=True
    ):
        with Image.open(sheet) as drawn, Image.open(picture) as original:
            assert drawn.getpixel((400, 100)) == pytest.approx(original.getpixel((0, 0)), abs=6)


def test_a_sheet_of_a_site_names_the_camera_even_if_only_one_is_on_it(folder, tmp_path, monkeypatch):
    fill_folder(tmp_path / "door", [make_keyframe(time=NOON, kinds=["animal"])], camera="door")
    text, written = ImageDraw.ImageDraw.text, []
    monkeypatch.setattr(ImageDraw.ImageDraw, "text", lambda *given: written.append(given[2]) or text(*given))
    run_digest(folder, tmp_path / "door", "--kind", "animal", "--out", tmp_path / "day.jpg")
    _title, note, label = written
    assert label.startswith("door") and "door missed 24 h" in note
