import os
import stat
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import ExitStack

import pytest

from edge_summarizer.files import PUBLIC_MODE, FolderInUse, locked, write_whole


def test_a_failed_write_leaves_the_file_as_it_was_and_no_draft(tmp_path):
    path = tmp_path / "new/file"
    write_whole(path, b"before")
    with pytest.raises(TypeError):
        write_whole(path, "not bytes")
    assert [each.read_bytes() for each in path.parent.iterdir()] == [b"before"]


def test_a_public_file_is_readable_whatever_the_umask(tmp_path):
    before = os.umask(0o077)
    try:
        write_whole(tmp_path / "file", b"", PUBLIC_MODE)
    finally:
        os.umask(before)
    assert stat.S_IMODE((tmp_path / "file").stat().st_mode) == 0o644


def test_a_lock_refuses_or_holds_up_a_second_taker_and_any_thread_may_free_it(tmp_path):
    first = ExitStack()
    first.enter_context(locked(tmp_path))
    with pytest.raises(FolderInUse), locked(tmp_path):
        pass
    with ThreadPoolExecutor() as threads, ExitStack() as second:
        waiting = threads.submit(second.enter_context, locked(tmp_path, wait=True))
        assert wait([waiting], timeout=0.1).not_done
        threads.submit(first.close)
        waiting.result(60)
