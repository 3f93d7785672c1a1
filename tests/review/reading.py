"""Fills folders, and reads the review page without a browser."""

import re
from contextlib import closing
from datetime import UTC, datetime, timedelta

from click.testing import CliRunner

from edge_summarizer.cli import cli
from edge_summarizer.messages.message import ListedSubject
from edge_summarizer.review.app import create_app
from edge_summarizer.store.store import Store
from edge_summarizer.store.visits import add_visits
from tests.clips.rig import RecordingCamera, numbered
from tests.support.clips import write_clip
from tests.support.keyframes import make_keyframe


def at(hour):
    """That hour of 4 May in Berlin."""
    return datetime(2026, 5, 3, 22, tzinfo=UTC) + timedelta(hours=hour)


def shot(hour, score, *subjects, **changes):
    """Each subject is its id, its kind and its zones."""
    listed = [
        ListedSubject(id=number, kind=kind, confidence=0.9, box=(0, 0, 1, 1), zones=zones)
        for number, kind, *zones in subjects
    ]
    return make_keyframe(time=at(hour), score=score, subjects=listed, **changes)


def report_visits(folder, series, *visits):
    with closing(Store(folder, "subscribe")) as store, store.transaction() as index:
        add_visits(index, series, 1, visits)


def film_a_visit(folder, monkeypatch, keyframe=None):
    """Subject 1 stays from frame 50 to frame 70. Returns the series."""
    with RecordingCamera(folder, monkeypatch) as camera:
        camera.expect((10, 14))
        if keyframe:
            camera.plan(15, lambda: camera.store.record(keyframe, camera.store.clock.now_seconds()))
        camera.play(write_clip(folder / "source.ts", numbered(30), fps=5, gop=5))
        camera.wait_until(60)
    return camera.store.series


def forget(*arguments):
    CliRunner().invoke(cli, ["forget", "--yes", *map(str, arguments)], catch_exceptions=False)


def get(folder, address="/"):
    return create_app([folder]).test_client().get(address)


def words(response):
    return " ".join(re.sub(r"<[^>]*>", " ", response.text).split())


def grid(response, style="", prefix="k"):
    """The row ids in the list of all keyframes, or in another."""
    return re.findall(rf'{style}" id="{prefix}\d+-(\d+)"', response.text)
