"""A page never shows what an earlier request left in memory, once the folder has changed."""

import shutil

from edge_summarizer.store import catalog
from edge_summarizer.store.catalog import Catalog
from tests.review.reading import forget, get, grid, shot, words
from tests.support.keyframes import fill_folder

WEEK = "/?day=2026-05-04&span=week"


def spy_on(monkeypatch, owner, name):
    calls, original = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *arguments: calls.append(arguments) or original(*arguments))
    return calls


def test_only_a_day_that_changed_is_read_again(tmp_path, monkeypatch):
    fill_folder(tmp_path, [shot(hour, 0.3, (n, "person")) for n, hour in enumerate((-30, 9, 10))])
    assert grid(get(tmp_path, WEEK)) == ["1", "2", "3"]
    reads, opens = spy_on(monkeypatch, Catalog, "contents"), spy_on(monkeypatch, catalog, "read_index")
    assert grid(get(tmp_path, WEEK)) == ["1", "2", "3"]
    assert (len(reads), len(opens)) == (0, 1)
    forget(tmp_path, "--subject", 1)
    assert "2 people" in words(get(tmp_path, WEEK)) and len(reads) == 1


def test_a_folder_that_is_filled_anew_with_the_same_ids_is_read_again(tmp_path):
    for kind in ("person", "animal"):
        fill_folder(tmp_path / "a", [shot(9, 0.3, (1, kind))])
        assert f"1 {kind}" in words(get(tmp_path / "a", WEEK))
        shutil.rmtree(tmp_path / "a")
