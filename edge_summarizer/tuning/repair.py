"""Examines a camera's history of visits, and writes it anew with what is sound if any of it is not."""

import sqlite3
from contextlib import closing

from edge_summarizer.files import is_lost
from edge_summarizer.store.damage import note_damage
from edge_summarizer.store.index import SQLITE_FAILURES, is_damage
from edge_summarizer.store.repair import check_pages, schema_of
from edge_summarizer.store.salvage import readable_rows
from edge_summarizer.tuning.folder import LearningFolder, TuningRun
from edge_summarizer.tuning.history_file import ADD_DATES, SCHEMA, connect, is_sound_view, is_sound_visit


def repair_history(folder: LearningFolder) -> None:
    path = folder.visits_file
    files = [path.with_name(path.name + ending) for ending in ("-wal", "-shm", "")]
    if not any(map(is_lost, files)) and _is_sound(folder):
        return
    views = [tuple(row) for row in readable_rows(folder.path, "views", path.name) if is_sound_view(row)]
    ids = {row[0] for row in views}
    rows = readable_rows(folder.path, "memories", path.name)
    memories = {tuple(row) for row in rows if is_sound_visit(row) and row[1] in ids}
    # A lost view's id is given out again, and its policy would then serve another.
    if (tuned := folder.run_log().tuned) and tuned.view not in ids:
        folder.record(TuningRun(outcome="reset"))
    for file in files:
        file.unlink(missing_ok=True)
    with closing(connect(path)) as db, db:
        db.execute("BEGIN")
        for table, saved in (("views", views), ("memories", memories)):
            width = len(db.execute(f"SELECT * FROM {table}").description)
            for row in saved:
                # A history that was damaged before its migration has fewer columns.
                padded = (*row, *[None] * width)[:width]
                db.execute(f"REPLACE INTO {table} VALUES ({', '.join('?' * width)})", padded)
    note_damage(folder.path.parent, f"learning/{path.name}, of which {len(memories)} records were saved")


def _is_sound(folder: LearningFolder) -> bool:
    try:
        with closing(connect(folder.visits_file)) as db, closing(sqlite3.connect(":memory:")) as model:
            check_pages(db)
            model.executescript(SCHEMA + ADD_DATES + "COMMIT;")
            return (
                schema_of(model) <= schema_of(db)
                and all(map(is_sound_view, db.execute("SELECT * FROM views")))
                and all(map(is_sound_visit, db.execute("SELECT * FROM memories")))
            )
    except SQLITE_FAILURES as error:
        if is_damage(error):
            return False
        raise
