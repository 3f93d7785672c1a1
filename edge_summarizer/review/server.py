"""Serves the review page."""

import logging
import os
from collections.abc import Sequence
from pathlib import Path

from waitress.server import create_server

from edge_summarizer.addresses import HostPort, is_loopback
from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import read_cameras
from edge_summarizer.review.pages import create_app

log = logging.getLogger(__name__)


def serve(folders: Sequence[Path], listen: str, password_file: Path | None) -> None:
    try:
        host, port = HostPort.parse(listen)
    except ValueError:
        raise UserError(f"{listen!r} is not an address. Write it like 127.0.0.1:8550.") from None
    password = _read_password(password_file) if password_file else None
    if not (password or is_loopback(host)):
        raise UserError(f"{listen} would show the pictures to the whole network. Add --password-file FILE.")
    # A shell's * may match files that lie beside the state folders.
    folders = [folder for folder in folders if not folder.is_file()] or folders
    _check_folders(folders)
    app = create_app(list(dict.fromkeys(folder.resolve() for folder in folders)), password)
    # A grid of thumbnails always queues up; that is nothing to warn about.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = create_server(app, listen=f"{host}:{port}", max_request_body_size=1024)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot listen on {listen}: {error}. Choose another with --listen.") from None
    log.info(
        "Open http://%s:%s/ in a browser. Stop with Ctrl-C.", host, getattr(server, "effective_port", port)
    )
    server.run()


def _check_folders(folders: Sequence[Path]) -> None:
    """One that cannot be read yet, such as that of a camera that never ran, does not hide the others."""
    problems = []
    for folder in folders:
        try:
            read_cameras(folder)
        except UserError as error:
            problems.append(error)
            if not os.path.exists(folder):  # noqa: PTH110  (Path.exists raises for a closed parent)
                raise UserError(f"Cannot find {folder}. Check its name, and that you may enter it.") from None
    if len(problems) == len(folders):
        raise problems[0]
    for problem in problems:
        log.warning("%s", problem)


def _read_password(path: Path) -> str:
    try:
        password = path.read_text(encoding="utf-8-sig").strip("\r\n")
    except OSError as error:
        raise UserError(f"Cannot read the password file {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise UserError(f"{path} is not UTF-8 text. Save it again as UTF-8.") from None
    if not password.strip():
        raise UserError(f"{path} is empty. Write the password into it.")
    return password
