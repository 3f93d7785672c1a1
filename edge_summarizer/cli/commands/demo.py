from pathlib import Path
from typing import get_args

import click

from edge_summarizer.config.schema import Backbone


@click.command()
@click.argument("source", metavar="[VIDEO_OR_URL]", required=False)
@click.option(
    "--out", type=Path, metavar="DIR", default="demo", show_default=True, help="Each run gets a folder in it."
)
@click.option(
    "--seconds", type=click.IntRange(min=1), default=60, show_default=True, help="How long to watch."
)
@click.option("--backbone", type=click.Choice(get_args(Backbone)), default="resnet50", show_default=True)
def demo(source: str | None, out: Path, seconds: int, backbone: Backbone) -> None:
    """Watch a drawn yard, or your own video or camera, for a minute.

    Runs the real daemon and a real subscriber, shows keyframes as they arrive, and leaves a contact sheet.
    """
    from edge_summarizer.apps.demo import run_demo

    run_demo(source, out, seconds, backbone)
