import logging
import os
from pathlib import Path

import click


@click.command()
@click.argument("config", type=click.Path(path_type=Path, readable=False))
def run(config: Path) -> None:
    """Watch one camera, and publish its keyframes until stopped.

    SIGUSR1 makes it read its zones, lines, ignored and hidden areas again.
    """
    from edge_summarizer.config.loading import load_config
    from edge_summarizer.daemon.reloading import Reloads

    reloads = Reloads(config.absolute())
    settings = load_config(config)
    logging.getLogger("edge_summarizer").setLevel(settings.log_level.upper())

    from edge_summarizer.daemon.service import run_camera

    run_camera(settings, reloads)
    # All is saved and closed. A reader may still wait in FFmpeg, which calls into Python ten times a second
    # and would crash an interpreter that has been torn down.
    os._exit(0)
