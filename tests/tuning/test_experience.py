from dataclasses import replace

import numpy as np
import pytest

from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.training.rollout import roll_out
from edge_summarizer.tuning import experience
from edge_summarizer.tuning.experience import ExperienceStore, read_split
from tests.support.moments import passers_by


@pytest.fixture(scope="module")
def windows():
    """Two minutes of unbroken activity. Each window's state is overwritten with its start time."""
    found = roll_out(factory_policy(), passers_by(120, every_seconds=2)).experiences
    return [replace(each, state=np.full_like(each.state, each.time)) for each in found]


def test_windows_last_and_those_held_out_share_no_sample_with_the_rest(tmp_path, windows):
    store = ExperienceStore(tmp_path / "db", "resnet")
    assert all(store.add(each) for each in windows)
    store.close()
    assert ExperienceStore(tmp_path / "db", "resnet").new_windows == store.new_windows > 100
    training, held_out = read_split(tmp_path / "db")
    assert len(training) > len(held_out) >= 20
    assert min(abs(a.state[0, 0] - b.state[0, 0]) for a in training for b in held_out) >= 4
    assert training[0].window.features == pytest.approx(windows[0].window.features, abs=1e-3)
    assert (training[0].window.signals == windows[0].window.signals).all()


def test_the_store_is_bounded_and_stops_writing_until_its_material_is_used(tmp_path, windows, monkeypatch):
    monkeypatch.setattr(experience, "MOST_WINDOWS", 10)
    store = ExperienceStore(tmp_path / "db", "resnet")
    assert [store.add(each) for each in windows[:12]] == [True] * 10 + [False] * 2
    store.mark_used()
    assert store.add(windows[12])
    assert [each.state[0, 0] for each in read_split(tmp_path / "db")[0]] == [*range(1, 10), 12]


def test_another_backbones_windows_are_dropped(tmp_path, windows):
    ExperienceStore(tmp_path / "db", "resnet18").add(windows[0])
    assert ExperienceStore(tmp_path / "db", "resnet50").new_windows == 0
    assert read_split(tmp_path / "db") == ([], [])
