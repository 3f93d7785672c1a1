"""The sockets in a state folder: where a daemon puts them, and how a subscriber on its host finds them."""

import hashlib
import os
import socket
import stat
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from edge_summarizer.errors import UserError
from edge_summarizer.files import identity, is_lost

LIVE_NAME = "socket"
CATCH_UP_NAME = "socket.catch-up"
# Connecting takes write permission.
SOCKET_MODE = 0o660
FALLBACK_ROOT = Path("/dev/shm")


def fallback_folder(folder: Path) -> Path:
    """Holds the sockets while the state folder cannot, as on a read-only disk or on FAT."""
    digest = hashlib.sha256(os.fsencode(os.path.realpath(folder))).hexdigest()
    return FALLBACK_ROOT / f"edge-summarizer-{digest[:16]}"


@contextmanager
def short_path(folder: Path) -> Iterator[Path]:
    """A short path to the folder, valid in the block. A socket's address holds only 107 bytes."""
    descriptor = os.open(folder, os.O_PATH | os.O_DIRECTORY)
    try:
        yield Path(f"/proc/self/fd/{descriptor}")
    finally:
        os.close(descriptor)


def is_served(path: Path | str) -> bool:
    """Whether a process listens there. Raises PermissionError if this user may not connect."""
    if is_lost(Path(path)):
        return False
    with socket.socket(socket.AF_UNIX) as probe:
        probe.setblocking(False)
        with suppress(FileNotFoundError, ConnectionRefusedError):
            with suppress(BlockingIOError):
                probe.connect(str(path))
            return True
    return False


def listen_for(folder: Path, name: str) -> tuple[socket.socket, Path]:
    """A listening socket that only the owner and the folder's group can use, and its file."""
    try:
        return _listen_in(folder, name, folder), folder / name
    except OSError:
        fallback = fallback_folder(folder)
        fallback.mkdir(0o700, exist_ok=True)
        if not _is_folder_of(fallback, {os.geteuid()}):
            raise UserError(f"{fallback} belongs to another user. Remove it.") from None
        listener = _listen_in(fallback, name, folder)
        if _give_to_group(fallback, folder):
            fallback.chmod(0o700 | folder.stat().st_mode & 0o050)
        return listener, fallback / name


class KeptListener:
    """A socket in the folder that never waits. One thread may close it while another uses it."""

    def __init__(self, folder: Path, name: str, beside: str | None = None) -> None:
        """It follows the socket named `beside` to and from the fallback folder."""
        self._folder, self._path, self._beside = folder, folder / name, beside or name
        self._listener: socket.socket | None = None
        self._made: tuple[int, int] | None = None
        self._lock, self._is_closed = threading.Lock(), False

    def stay(self) -> bool:
        """Makes it anew if it was deleted or left behind. Returns whether it listens."""
        with self._lock:
            is_there = self._listener and identity(self._path) == self._made
            if not (self._is_closed or (is_there and identity(self._path.with_name(self._beside)))):
                self._remove()
                with suppress(UserError, OSError):
                    self._listener, self._path = listen_for(self._folder, self._path.name)
                    self._listener.setblocking(False)
                    self._made = identity(self._path)
            return self._listener is not None

    def accept(self) -> socket.socket | None:
        with self._lock, suppress(OSError):
            if self._listener:
                return self._listener.accept()[0]
        return None

    def close(self) -> None:
        with self._lock:
            self._is_closed = True
            self._remove()

    def _remove(self) -> None:
        if self._listener:
            self._listener.close()
            self._listener = None
            if identity(self._path) == self._made:
                with suppress(OSError):
                    self._path.unlink()


def find_sockets(folder: Path) -> Path | None:
    """The folder in which the state folder's daemon listens, or None while it does not run."""
    owners = {0, os.geteuid()}
    try:
        with suppress(FileNotFoundError), short_path(folder) as short:
            owners.add(short.stat().st_uid)
            if is_served(short / CATCH_UP_NAME):
                return folder
    except PermissionError:
        # A daemon that cannot write to its folder cannot replace a dead socket there either.
        if not os.access(folder, os.X_OK) or not fallback_folder(folder).exists():
            raise
    # Anyone can make a folder there, and could then pose as the camera.
    fallback = fallback_folder(folder)
    return fallback if _is_folder_of(fallback, owners) and is_served(fallback / CATCH_UP_NAME) else None


def _listen_in(place: Path, name: str, folder: Path) -> socket.socket:
    with short_path(place) as short:
        path = short / name
        with suppress(PermissionError):
            if is_served(path):
                raise UserError(f"{folder} is in use by another edge-summarizer process. Stop it first.")
        path.unlink(missing_ok=True)
        listener = socket.socket(socket.AF_UNIX)
        try:
            listener.bind(str(path))
            path.chmod(SOCKET_MODE if _give_to_group(path, folder) else 0o600)
            # It listens only now, so that nobody can connect before the file has its mode.
            listener.listen()
        except OSError:
            listener.close()
            raise
    return listener


def _give_to_group(path: Path, folder: Path) -> bool:
    with suppress(OSError):
        # The shipped unit forbids every chown, also one that would change nothing.
        if path.stat().st_gid != (group := folder.stat().st_gid):
            os.chown(path, -1, group)
        return True
    return False


def _is_folder_of(path: Path, owners: set[int]) -> bool:
    with suppress(FileNotFoundError):
        found = path.lstat()
        return stat.S_ISDIR(found.st_mode) and found.st_uid in owners
    return False
