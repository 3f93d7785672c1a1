"""Reads a camera's password from its file, or from the credential that systemd hands over."""

import os
from pathlib import Path

from edge_summarizer.errors import ConfigError


def stored_password(path: Path | None) -> str:
    credentials = os.environ.get("CREDENTIALS_DIRECTORY")
    credential = Path(credentials, "password") if credentials else None
    handed_over = _read_password(credential) if credential and credential.exists() else ""
    # systemd reads the file as root so that the service need not, and a config may well name it too.
    if path is None or (handed_over and path.suffix == ".password" and _is_closed_to_us(path)):
        return handed_over
    return _read_password(path)


def _is_closed_to_us(path: Path) -> bool:
    return os.access(path, os.F_OK) and not os.access(path, os.R_OK, effective_ids=True)


def _read_password(path: Path) -> str:
    try:
        return path.read_text(encoding="utf-8-sig").strip("\r\n")
    except PermissionError:
        reason = (
            "permission denied. Let this user read it, or under systemd save the password as "
            "/etc/edge-summarizer/NAME.password and remove camera.password_file"
        )
    except OSError as error:
        reason = str(error.strerror)
    except UnicodeDecodeError:
        reason = "it is not saved as UTF-8"
    # Its name stays out of the message, in case the password itself was typed there.
    raise ConfigError(f"Cannot read the password file that camera.password_file names: {reason}")
