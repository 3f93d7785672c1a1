"""A subscriber's folder: its retention, and cameras of one name."""

import shutil
from contextlib import ExitStack
from datetime import timedelta
from pathlib import Path

import pytest
from click.testing import CliRunner

from edge_summarizer.cli import cli
from edge_summarizer.delivery.outbox import Outbox
from edge_summarizer.delivery.subscriber import Keyframe, Subscriber
from edge_summarizer.errors import UserError
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.store.clock import HOST_CLOCKS, Clocks
from tests.support.keyframes import SimulatedClocks, make_config, make_keyframe, wait_for
from tests.support.links import send, take


def kept(folder):
    with read_catalog(folder) as catalog:
        pictures = catalog.pictures(catalog.ids_of_series(None))
    assert {each.path for each in pictures} == set(folder.glob("pictures/*/*"))
    assert {each.path.stem for each in pictures} >= {path.stem for path in folder.glob("headers/*/*")}
    return [each.header for each in pictures]


@pytest.mark.parametrize(
    ("limits", "expected"),
    [({}, [1, 2, 3, 4]), ({"keep_days": 30}, [3, 4]), ({"keep_bytes": 5500}, [2, 3, 4])],
)
def test_retention_goes_by_arrival_and_fetches_nothing_again(tmp_path, monkeypatch, limits, expected):
    state, inbox, now = tmp_path / "state", tmp_path / "inbox", HOST_CLOCKS.monotonic_seconds()
    with Outbox(make_config(state), Clocks()) as outbox:
        for days, numbers in ((0, [1, 2]), (20, [3]), (31, [4])):
            monkeypatch.setattr(HOST_CLOCKS, "monotonic_seconds", lambda days=days: now + days * 86400)
            for number in numbers:
                outbox.send(make_keyframe(number, time="1970-01-02T00:00:00Z"))
            with Subscriber([state], folder=inbox, **limits) as subscriber:
                assert take(subscriber, len(numbers)) == numbers
                subscriber.receive(0)
    assert [header.sequence for header in kept(inbox)] == expected


@pytest.mark.parametrize(("days", "count"), [(36500, 3), (30, 0)])
def test_what_the_release_received_is_as_old_as_its_capture(tmp_path, monkeypatch, days, count):
    inbox = shutil.copytree(Path(__file__).parents[1] / "released/received", tmp_path / "inbox")
    clocks = SimulatedClocks(kept(inbox)[-1].time + timedelta(days=100))
    clocks.synchronised = True
    for name in ("monotonic_seconds", "wall_ns", "is_synchronised"):
        monkeypatch.setattr(HOST_CLOCKS, name, getattr(clocks, name))
    with Subscriber([], folder=inbox, keep_days=days) as subscriber:
        for clocks.passed_seconds in (0, 700):
            subscriber.receive(0)
    assert len(kept(inbox)) == count


def test_an_ambiguous_size_is_refused(tmp_path):
    with pytest.raises(UserError, match="no comma"):
        arguments = ["subscribe", str(tmp_path), "--out", str(tmp_path), "--keep-size", "1,5 GB"]
        CliRunner().invoke(cli, arguments, catch_exceptions=False)


def test_two_cameras_of_one_name_stay_apart_also_after_a_wipe(tmp_path, caplog):
    folders, inbox = [tmp_path / "a", tmp_path / "b"], tmp_path / "inbox"
    for order in ([0, 1], [1, 0]):
        with Subscriber(folders, folder=inbox) as subscriber, ExitStack() as stack:
            for place in order:
                send(stack.enter_context(Outbox(make_config(folders[place]))), [place])
                wait_for(lambda: isinstance(subscriber.receive(0.1), Keyframe))
        for folder in folders:
            shutil.rmtree(folder)
    assert {(each.media_time, each.camera) for each in kept(inbox)} == {(0, "gate"), (1, "gate (2)")}
    assert "like another source" in caplog.text


def test_a_camera_keeps_its_name_at_a_new_address(tmp_path, caplog):
    config, inbox = make_config(tmp_path / "state"), tmp_path / "inbox"
    for sources in ([config.publish.endpoint], [config.state_dir]):
        with Outbox(config) as outbox, Subscriber(sources, folder=inbox) as subscriber:
            send(outbox, [1])
            assert take(subscriber, 1) == [1]
        shutil.rmtree(config.state_dir)
    assert [each.camera for each in kept(inbox)] == ["gate"] * 2
    assert "like another source" not in caplog.text
