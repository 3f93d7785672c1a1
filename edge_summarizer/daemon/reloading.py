"""Reads the config again for `systemctl reload`, and says which of its changes a running daemon takes up."""

import logging
import signal
from pathlib import Path

from edge_summarizer.config.loading import load_config
from edge_summarizer.config.schema import Config
from edge_summarizer.errors import UserError

log = logging.getLogger(__name__)


class Reloads:
    """SIGUSR1 asks for one, since SIGHUP is an orderly stop."""

    def __init__(self, path: Path) -> None:
        self._path, self._is_asked = path, False
        signal.signal(signal.SIGUSR1, self._ask)

    def take(self, config: Config) -> Config | None:
        """If one was asked for, and the file is sound: the config with the file's areas and lines."""
        if not self._is_asked:
            return None
        self._is_asked = False
        try:
            wanted = load_config(self._path)
        except (UserError, OSError) as error:
            log.error("Not reloaded, so all stays as it was: %s", error)
            return None
        select = wanted.select.model_copy(update={"sensitivity": config.select.sensitivity})
        picture = config.picture.model_copy(update={"hide": wanted.picture.hide})
        config = config.model_copy(update={"select": select, "picture": picture})
        counts = map(len, (select.zones, select.lines, select.ignore, picture.hide))
        log.info("Reloaded. Zones: %d, lines: %d, ignored areas: %d, hidden areas: %d", *counts)
        if others := [name for name, section in wanted if section != getattr(config, name)]:
            log.warning("The other changes under %s need a restart", ", ".join(others))
        return config

    def _ask(self, *_: object) -> None:
        self._is_asked = True
