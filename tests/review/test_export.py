"""`export`, as its user runs it."""

import csv
import hashlib
import io
import re
import shutil
import zipfile
from html import unescape
from pathlib import Path
from urllib.parse import unquote

import pytest
from click.testing import CliRunner

from edge_summarizer.cli import cli
from edge_summarizer.clips.segments import new_segment
from edge_summarizer.errors import UserError
from edge_summarizer.files import write_whole
from edge_summarizer.messages.message import Visit
from tests.review.reading import at, forget, report_visits, shot
from tests.support.keyframes import fill_folder, make_jpeg

NAME = "=cmd|' /C calc'!A0 <b>द्वार"
HOUR = ("--since", "2026-05-04 09:00", "--until", "2026-05-04 09:59")


def export(out, *arguments):
    CliRunner().invoke(cli, ["export", *map(str, arguments), "--out", str(out)], catch_exceptions=False)
    with zipfile.ZipFile(out) as archive:
        assert archive.testzip() is None and len(set(archive.namelist())) == len(archive.namelist())
        return {name: archive.read(name) for name in archive.namelist()}


def text_of(files):
    return " ".join(
        unescape(re.sub(r"<[^>]*>", " ", files["index.html"].decode().partition("<body>")[2])).split()
    )


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "state"
    times = {8.9: 1, 9.5: 2, 9.5001: 2, 9.1: 3, 10: 4}
    shots = [shot(hour, 0.3, (number, "person"), jpeg=make_jpeg(hour)) for hour, number in times.items()]
    spans = [("quiet", at(0), at(9.25)), ("down", at(9.25), at(9.4)), ("quiet", at(9.4), at(24))]
    series = fill_folder(folder, shots, spans, camera=NAME, withheld=[3])
    crossed = [{"line": "+gate", "direction": "in"}]
    report_visits(
        folder,
        series,
        Visit(id=1, kind="person", arrived=at(8.9), left=at(9.05)),
        Visit(id=2, kind="person", zones=["a, b", " @x"], crossed=crossed, arrived=at(9.5), left=at(9.51)),
        Visit(id=4, kind="person", arrived=at(10), left=at(10.1)),
    )
    for hour in (8, 9.5):
        segment = new_segment(folder, series, at(hour).timestamp(), at(hour).timestamp() + 10, 0)
        write_whole(segment.path, f"video of {hour}".encode())
    return folder


def test_it_holds_the_originals_byte_for_byte_and_a_checksum_of_each_file(folder, tmp_path):
    files = export(tmp_path / "out.zip", folder, shutil.copytree(folder, tmp_path / "received"), *HOUR)
    originals = [content for name, content in files.items() if name.startswith(("pictures/", "clips/"))]
    assert originals == [make_jpeg(9.1), make_jpeg(9.5), make_jpeg(9.5001), b"video of 9.5"]
    sums = dict(line.split("  ")[::-1] for line in files.pop("SHA256SUMS").decode().splitlines())
    assert sums == {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    assert not (tmp_path / "out.zip").stat().st_mode & 0o007


def test_the_page_shows_them_in_order_loads_nothing_and_says_what_is_missing(folder, tmp_path, caplog):
    files = export(tmp_path / "out.zip", folder, *HOUR)
    page, text = files["index.html"].decode(), text_of(files)
    assert re.findall(r"\d\d:\d\d:\d\d(?= person)", text) == ["09:06:00", "09:30:00", "09:30:00"]
    assert [each[:15] for each in re.findall(r'src="([^"]*)"', page)] == ["data:image/jpeg"] * 3
    assert {unquote(each) for each in re.findall(r'href="([^"]*)"', page)} == files.keys() - {
        "index.html",
        "SHA256SUMS",
    }
    assert NAME in text and "<b>" not in page and "<script" not in page
    assert "Watched for 51 min of 1 h. 1 picture withheld by the budget." in text
    assert "Camera down from 2026-05-04 09:15:00 to 2026-05-04 09:24:00" in text
    assert "Watched for 51 min of 1 h" in caplog.text


def test_the_table_has_each_visit_of_that_time_and_no_formula(folder, tmp_path):
    table = export(tmp_path / "out.zip", folder, *HOUR)["visits.csv"].decode("utf-8-sig")
    rows = {row["subject"]: row for row in csv.DictReader(io.StringIO(table))}
    assert sorted(rows) == ["1", "2", "3"]
    assert (rows["2"]["arrived"], rows["2"]["stayed_seconds"]) == ("2026-05-04 09:30:00.000+02:00", "36.0")
    assert (rows["2"]["camera"], rows["2"]["zones"], rows["2"]["crossed"]) == (
        f"'{NAME}",
        "a, b;'  @x",
        "'+gate in",
    )
    assert (rows["1"]["pictures"], rows["2"]["pictures"].count(".jpg")) == ("", 2)


def test_a_damaged_picture_is_named_and_not_handed_over(folder, tmp_path):
    next(folder.glob("pictures/*/000002.jpg")).write_bytes(make_jpeg(9.5).replace(b"JFIF", b"JFIG"))
    files = export(tmp_path / "out.zip", folder, *HOUR)
    assert sum(name.endswith(".jpg") for name in files) == 2
    assert "2 pictures, 1 clip, 3 visits, and 1 missing or damaged" in text_of(files)


@pytest.mark.parametrize(
    ("since", "until", "name", "cause"),
    [
        ("2026-05-04 09:16", "2026-05-04 09:20", "out.zip", "The camera was down"),
        ("2026-05-04 12:00", "2026-05-04 13:00", "out.zip", "Nothing happened"),
        ("2026-05-04 10:00", "2026-05-04 10:30", "out.zip", "The pictures were erased"),
        ("2026-05-01", "2026-05-01", "out.zip", "No word from this camera"),
        ("2026-05-05", "2026-05-04", "out.zip", "later than"),
        ("noon", "2026-05-04", "out.zip", "not a time"),
        ("2026-05-04", "2026-05-04", "out.tar", "must end in .zip"),
        ("2026-05-04", "2026-05-04", "state/lock/out.zip", "Name another file"),
    ],
)
def test_an_empty_stretch_or_a_mistake_gets_one_line_and_no_file(folder, tmp_path, since, until, name, cause):
    forget(folder, "--subject", 4)
    with pytest.raises(UserError, match=cause) as error:
        export(tmp_path / name, folder, "--since", since, "--until", until)
    assert "\n" not in str(error.value) and list(tmp_path.iterdir()) == [folder]


@pytest.mark.parametrize("name", ["state", "bad8f5d/state", "bad8f5d/older-received"])
def test_a_released_folder_is_exported_whole(tmp_path, name):
    folder = shutil.copytree(Path(__file__).parents[1] / "released" / name, tmp_path / "old")
    files = export(tmp_path / "out.zip", folder, "--since", "2020-01-01", "--until", "2100-01-01")
    exported = sorted(content for name, content in files.items() if name.endswith(".jpg"))
    assert exported == sorted(path.read_bytes() for path in folder.rglob("*.jpg"))
