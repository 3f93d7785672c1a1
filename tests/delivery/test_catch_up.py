"""The real store, answers and follower, joined by a link that loses, repeats and delays messages."""

import json
import shutil
import tempfile
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from edge_summarizer.config.schema import BudgetConfig
from edge_summarizer.delivery.catch_up import answer
from edge_summarizer.delivery.follower import Follower, Spans
from edge_summarizer.messages.message import Gap, Header, Keyframe, Status
from edge_summarizer.messages.protocol import Reply
from edge_summarizer.store.recorder import Recorder
from edge_summarizer.store.store import picture_path
from tests.support.keyframes import make_keyframe

START = datetime(2026, 5, 1, tzinfo=UTC)


class DaemonRecorder(Recorder):
    origin = "run"


class World:
    def __init__(self, folder):
        self.folder, self.second = folder, 0
        self.recorder = DaemonRecorder(folder, "gate", BudgetConfig())
        self.positions = {}
        self.follower = Follower(self.positions)
        self.live, self.replies, self.steps = [], [], []
        self.retained = {}

    def status(self):
        recorder = self.recorder
        fields = {"camera": "gate", "time": START, "camera_up": True, "frozen": False, "withheld": 0}
        return Status(
            series=recorder.series, sequence=recorder.newest, span=recorder.journal.current, **fields
        )

    def publish(self):
        picked = make_keyframe(len(self.steps) + self.recorder.newest)
        keyframe = Keyframe(self.recorder.record(picked, 0), picked.jpeg)
        self.retained[self.folder / picture_path(keyframe.header)] = keyframe
        self.live.append(keyframe)

    def report(self, states=("quiet", "down", "down")):
        self.second += 1
        state = states[self.second % len(states)]
        self.recorder.observe(state, START + timedelta(seconds=self.second), self.second)
        self.live.append(self.status())

    def lose_picture(self):
        if self.retained:
            path = list(self.retained)[self.second % len(self.retained)]
            path.unlink()
            del self.retained[path]

    def new_series(self):
        self.recorder.close()
        self.recorder = DaemonRecorder(self.folder, "gate", BudgetConfig())

    def wipe(self):
        self.recorder.close()
        shutil.rmtree(self.folder)
        self.retained.clear()
        self.recorder = DaemonRecorder(self.folder, "gate", BudgetConfig())

    def hear(self):
        if self.live:
            message = self.live.pop(0)
            handle = self.follower.on_keyframe if isinstance(message, Keyframe) else self.follower.on_status
            self.steps += handle(message)

    def drop_live(self):
        del self.live[:1]

    def ask(self):
        if request := self.follower.request():
            with self.recorder.store.transaction():
                self.replies.append(answer(request.to_json(), self.folder, lambda _: self.status()))

    def get_reply(self):
        if self.replies:
            reply, *rest = self.replies.pop(0)
            keyframe = Keyframe(Header.model_validate_json(rest[0]), rest[1]) if rest else None
            self.steps += self.follower.on_reply(Reply.model_validate_json(reply), keyframe)

    def round_trip(self):
        self.ask()
        self.get_reply()

    def drop_reply(self):
        del self.replies[:1]

    def restart_subscriber(self):
        self.follower, self.replies = Follower(self.positions), []

    def settle(self):
        while self.replies or self.live:
            self.get_reply()
            self.hear()
        self.steps += self.follower.on_status(self.status())
        for _ in range(500):
            if self.follower.request() is None:
                return
            self.round_trip()
        pytest.fail("the follower never stops asking")


COMMON = ["publish", "hear", "round_trip"] * 4 + ["report", "ask", "get_reply", "drop_live"] * 2
RARE = ["lose_picture", "new_series", "wipe", "drop_reply", "restart_subscriber"]


@settings(max_examples=30)
@given(st.lists(st.sampled_from(COMMON + RARE), min_size=30, max_size=90))
def test_every_number_arrives_once_and_in_order_or_is_a_true_gap(actions):
    with tempfile.TemporaryDirectory() as scratch:
        world = World(Path(scratch, "state"))
        for action in actions:
            getattr(world, action)()
        world.settle()
        world.recorder.close()
    numbers, spans = defaultdict(list), set()
    for step in world.steps:
        if isinstance(step, Keyframe):
            numbers[step.header.series].append(step.header.sequence)
        elif isinstance(step, Gap):
            numbers[step.series] += range(step.first, step.last + 1)
        elif isinstance(step, Spans) and step.series == world.recorder.series:
            spans |= {span.number for span in step.spans}
    assert all(seen == list(range(1, len(seen) + 1)) for seen in numbers.values())
    assert len(numbers[world.recorder.series]) == world.recorder.newest
    assert all(keyframe in world.steps for keyframe in world.retained.values())
    assert spans == set(range(1, world.recorder.journal.last_number + 1))


@pytest.fixture
def world(tmp_path):
    world = World(tmp_path)
    yield world
    world.recorder.close()


def test_a_subscriber_that_keeps_up_asks_for_nothing(world):
    world.settle()
    for _ in range(3):
        world.publish()
        world.hear()
        assert world.follower.request() is None
    assert sum(isinstance(step, Keyframe) for step in world.steps) == 3


def test_a_keyframe_that_came_live_fills_what_would_be_a_gap(world):
    for _ in range(3):
        world.publish()
        world.lose_picture()
    del world.live[0], world.live[1]
    world.settle()
    kinds = [type(step) for step in world.steps if not isinstance(step, Status)]
    assert kinds == [Gap, Keyframe, Gap]


def test_a_late_reply_does_not_cost_a_new_series_its_unstored_keyframe(world):
    world.ask()
    world.new_series()
    world.publish()
    world.lose_picture()
    world.hear()
    world.settle()
    assert [type(step) for step in world.steps if not isinstance(step, Status)] == [Keyframe]


def test_a_long_timeline_comes_in_several_replies(world):
    for _ in range(450):
        world.report(states=("quiet", "down"))
    world.live.clear()
    world.settle()
    batches = [step.spans for step in world.steps if isinstance(step, Spans)]
    assert len(batches) == 3
    assert {span.number for batch in batches for span in batch} == set(range(1, 451))


def test_a_state_folder_from_a_backup_is_named_as_the_cause(world, caplog):
    world.publish()
    world.settle()
    world.recorder.newest = 0
    world.restart_subscriber()
    world.settle()
    assert "restored from a backup" in caplog.text


@pytest.mark.parametrize(
    "body",
    [
        b"",
        b"\xff",
        b"[]",
        b'{"version": 2}',
        b'{"after": -1}',
        b'{"after": 1e99}',
        b'{"series": "../x"}',
        b"[" * 2000,
    ],
    ids=lambda body: repr(body[:20]),
)
def test_bad_requests_are_refused(world, body):
    (reply,) = answer(body, world.folder, lambda _: world.status())
    assert json.loads(reply)["error"].startswith("bad request")
