"""Serves the review page."""

import gc
import logging
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from waitress.server import create_server

from edge_summarizer.addresses import HostPort, is_loopback
from edge_summarizer.errors import UserError
from edge_summarizer.review.access import Guard
from edge_summarizer.review.app import create_app
from edge_summarizer.review.cameras import latest, read_site, site_folders
from edge_summarizer.review.matches import Matches
from edge_summarizer.review.render import compile_templates
from edge_summarizer.review.search import Search

log = logging.getLogger(__name__)

# A request for a film or a snapshot holds one of them for a while.
THREADS = 8


def serve(
    folders: Sequence[Path], listen: str, password_file: Path | None, allow_changes: bool = False
) -> None:
    try:
        host, port = HostPort.parse(listen)
    except ValueError:
        raise UserError(f"{listen!r} is not an address. Write it like 127.0.0.1:8550.") from None
    password = _read_password(password_file) if password_file else None
    if not (password or is_loopback(host)):
        raise UserError(f"{listen} would show the pictures to the whole network. Add --password-file FILE.")
    folders = site_folders(folders)
    app = create_app(folders, allow_changes)
    guard = Guard(app, password)
    compile_templates()
    # A grid of thumbnails always queues up; that is nothing to warn about.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    try:
        server = create_server(app, listen=f"{host}:{port}", threads=THREADS, max_request_body_size=4096)
    except (OSError, ValueError) as error:
        raise UserError(f"Cannot listen on {listen}: {error}. Choose another with --listen.") from None
    _read_latest_week(folders)
    query = "" if password else f"?token={guard.token}"
    link = f"http://{host}:{getattr(server, 'effective_port', port)}/{query}"
    log.info("Open %s in a browser. Stop with Ctrl-C.", link)
    # Now and then the collector would walk through all that was imported, in the middle of a request.
    gc.freeze()
    server.run()


def _read_latest_week(folders: Sequence[Path]) -> None:
    """It fills the cache of days, or else the first visitor would wait for that."""
    if site := read_site(folders)[0]:
        with suppress(UserError):
            Matches(site, Search(latest([camera.latest_day for camera in site]), is_week=True))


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
