"""Runs one of our own commands for the page, so that both always do the same."""

import subprocess
import sys

from edge_summarizer.errors import UserError


class CommandFailed(UserError):
    """Its message is the command's own."""


def run_command(*arguments: object) -> str:
    """Returns what it printed."""
    # With -P, a package of our name in the working directory is not imported.
    command = [sys.executable, "-P", "-m", "edge_summarizer", *map(str, arguments)]
    if any("\0" in each for each in command):
        raise CommandFailed("A value holds a null character.")
    result = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, text=True, errors="replace"
    )
    if result.returncode:
        raise CommandFailed(
            (result.stderr.strip().splitlines() or ["It failed."])[-1].removeprefix("Error: ")
        )
    return result.stdout
