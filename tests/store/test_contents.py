import sqlite3
from contextlib import closing

from edge_summarizer.store import schema
from edge_summarizer.store.index import read_index
from edge_summarizer.store.store import Store
from tests.support.keyframes import fill_folder, make_keyframe

KEYFRAMES = [
    make_keyframe(kinds=["person", "animal"], first_id=7, score=0.5),
    make_keyframe(reason="scene"),
    make_keyframe(score=0.25),
    make_keyframe(),
]
EXPECTED = [
    (1, 0, 0.5, 7, '["person",["gate"]]'),
    (1, 1, 0.5, 8, '["animal",["gate"]]'),
    (2, 0, None, None, "[null,null]"),
    (3, 0, 0.25, None, "[null,null]"),
]


def contents(folder, columns="keyframe, place, score, subject, label"):
    with read_index(folder) as index:
        return list(map(tuple, index.execute(f"SELECT {columns} FROM contents ORDER BY keyframe, place")))


def test_contents_follow_the_keyframes(tmp_path):
    series = fill_folder(tmp_path, KEYFRAMES)
    with closing(Store(tmp_path, "subscribe")) as store:
        with store.transaction() as index:
            index.execute("DELETE FROM keyframes WHERE id = 4")
        assert contents(tmp_path) == EXPECTED
        with store.transaction() as index:
            index.execute("UPDATE keyframes SET series = 'other' WHERE id > 1")
    assert contents(tmp_path, "series") == [(series,), (series,), ("other",), ("other",)]


def test_an_older_index_with_a_damaged_header_reads_the_same_before_and_after_migration(tmp_path):
    fill_folder(tmp_path / "new", KEYFRAMES)
    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as index:
        index.executescript(f"{schema.MIGRATIONS[0]}; PRAGMA user_version = 1")
        index.execute("ATTACH ? AS new", (str(tmp_path / "new/index.sqlite"),))
        index.executescript(
            "INSERT INTO keyframes SELECT id, camera, series, sequence, time, clock_s, size, path, header"
            " FROM new.keyframes; UPDATE main.keyframes SET header = substr(header, 2) WHERE id = 4"
        )
    assert contents(tmp_path) == EXPECTED
    with closing(sqlite3.connect(tmp_path / "index.sqlite")) as index:
        schema.migrate(index, 1)
    assert contents(tmp_path) == EXPECTED
