import time
from pathlib import Path

import click

from edge_summarizer.errors import UserError


@click.command()
@click.argument("mode", required=False)
@click.option("--config", type=Path, metavar="NOTIFY_FILE", help="The file that `notify` reads.")
@click.option("--state-dir", type=Path, metavar="DIR", help="The folder of `notify`, in place of its file.")
@click.option("--for", "length", metavar="TIME", help="Only for this long, such as 45m or 2h.")
def arm(mode: str | None, config: Path | None, state_dir: Path | None, length: str | None) -> None:
    """Set a site's MODE to away, home or off. With no MODE, print it.

    It works whether `notify` is running or not.
    """
    from edge_summarizer.notify.config import load_notify_config
    from edge_summarizer.notify.modes import Modes, describe, parse_duration, parse_mode
    from edge_summarizer.review.modes import is_of_notify

    if length is not None and mode is None:
        raise UserError("--for needs a mode, as in `arm off --for 2h`.")
    if config and not state_dir:
        folder = load_notify_config(config).state_dir
    elif config or not state_dir:
        raise UserError("Name the site with either --config or --state-dir.")
    elif not is_of_notify(folder := state_dir):
        raise UserError(f"{folder} is not the folder of a `notify` that has run, or you may not read it.")
    modes = Modes(folder)
    try:
        modes.read()
        if mode is not None:
            modes.set(parse_mode(mode), None if length is None else parse_duration(length), "arm")
            modes.save()
    except OSError as error:
        raise UserError(
            f"Cannot use {folder}: {error.strerror}. Check its disk, and run `arm` as its owner or as root."
        ) from None
    last = modes.history.changes[-1] if modes.history.changes else None
    is_running_out = last and last.until and last.time <= time.time() < last.until
    click.echo(describe(last) if last and is_running_out else modes.current)
