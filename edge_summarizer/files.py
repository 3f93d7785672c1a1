"""Files that are whole or absent, and folders that have one writer. This works on any operating system."""

import errno
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from itertools import count
from pathlib import Path
from typing import IO

from filelock import FileLock, Timeout

from edge_summarizer.errors import UserError

# The owner writes, the group reads, and others get nothing.
FOLDER_MODE = 0o750
FILE_MODE = 0o640
# For what holds no picture, and may be written by one user for another.
PUBLIC_MODE = 0o644
# These say nothing about the file, so it must not be given up.
PASSING_ERRORS = (errno.EMFILE, errno.ENFILE, errno.ENOMEM)


class FolderInUse(UserError):
    """Another process holds the folder's lock."""


def write_whole(path: Path, content: bytes, mode: int = FILE_MODE) -> None:
    with writing_whole(path, mode) as file:
        file.write(content)


@contextmanager
def writing_whole(path: Path, mode: int = FILE_MODE) -> Iterator[IO[bytes]]:
    """After a crash or a power cut, the file is either as it was or complete. Missing folders are made."""
    _make_folder(path.parent)
    with (
        drafting(path) as draft,
        open(draft, "wb", opener=lambda name, flags: os.open(name, flags, mode)) as file,
    ):
        if mode == PUBLIC_MODE:
            draft.chmod(mode)  # Whatever the umask.
        yield file
        file.flush()
        os.fsync(file.fileno())
    sync_folder(path.parent)


@contextmanager
def drafting(path: Path) -> Iterator[Path]:
    """Yields another name to write under. The file takes its own only if the block ends well."""
    draft = path.with_name(f".{path.name}.partial")
    try:
        yield draft
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def append_line(path: Path, line: bytes) -> None:
    """The line break goes first, so that a line which a crash cut short spoils no other."""
    _make_folder(path.parent)
    with open(path, "ab", opener=lambda name, flags: os.open(name, flags, FILE_MODE)) as file:
        file.write(b"\n" + line)


def identity(path: Path) -> tuple[int, int] | None:
    """Tells a file that is held open from one that took its name. None if there is none."""
    try:
        found = path.stat()
    except OSError:
        return None
    return found.st_dev, found.st_ino


def is_disk_fault(error: OSError) -> bool:
    """Whether a file could not be read because the disk has spoilt it."""
    is_ordinary = isinstance(error, FileNotFoundError | NotADirectoryError | PermissionError)
    return not is_ordinary and error.errno not in PASSING_ERRORS


def is_lost(path: Path) -> bool:
    """Whether its name is taken by a file that cannot even be looked at. `Path.exists` raises for one."""
    try:
        path.stat()
    except OSError as error:
        return is_disk_fault(error)
    return False


def free_name(path: Path) -> Path:
    """plot.png, or else the first of plot-2.png, plot-3.png and so on that does not exist."""
    names = (path.with_stem(f"{path.stem}-{number}") if number > 1 else path for number in count(1))
    return next(name for name in names if not name.exists())


@contextmanager
def locked(folder: Path, wait: bool = False, mode: int = FILE_MODE) -> Iterator[None]:
    """Makes the folder if need be, and holds its file `lock`, which the end of the process also frees.

    Only a user whom `mode` lets write can take the lock. Any thread may leave the block.
    """
    _make_folder(folder)
    if is_lost(folder / "lock"):
        (folder / "lock").unlink()
    with _acquire(FileLock(folder / "lock", mode=mode, thread_local=False), folder, wait):
        yield


def _acquire(lock: FileLock, folder: Path, wait: bool) -> AbstractContextManager[object]:
    try:
        return lock.acquire(blocking=wait)
    except Timeout:
        raise FolderInUse(
            f"{folder} is in use by another edge-summarizer process. Stop it, or choose another folder."
        ) from None


def _make_folder(folder: Path) -> None:
    if not folder.is_dir():
        _make_folder(folder.parent)
        folder.mkdir(FOLDER_MODE, exist_ok=True)
        sync_folder(folder.parent)


def sync_folder(folder: Path) -> None:
    if os.name == "nt":  # Windows cannot open a folder.
        return
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)
