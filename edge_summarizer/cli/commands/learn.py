from datetime import datetime
from pathlib import Path
from typing import Any

import click

from edge_summarizer.cli.options import model_options, start_option, with_model_options


@click.command()
@click.argument(
    "videos", nargs=-1, required=True, metavar="VIDEO...", type=click.Path(exists=True, path_type=Path)
)
@click.option("--state", required=True, metavar="DIR", type=Path, help="The camera's state folder.")
@click.option("--config", metavar="FILE", type=Path, help="The camera's config file. It needs no camera.url.")
@start_option
@model_options("backbone")
def learn(
    videos: tuple[Path, ...], state: Path, config: Path | None, start: datetime | None, backbone: Any
) -> None:
    """Teach a camera its routine from recordings, or folders of them. Stop its daemon first."""
    from edge_summarizer.apps.learn import learn
    from edge_summarizer.config.loading import load_settings
    from edge_summarizer.tuning.folder import LearningFolder
    from edge_summarizer.tuning.habits import habits_in
    from edge_summarizer.tuning.recall import read_past

    settings = with_model_options(load_settings(config), backbone=backbone)
    entry = learn(settings, videos, state, start)
    if entry is None:
        click.echo("The policy stays as it was, since these recordings show no visit that is new to it")
        return
    lines = [*habits_in(read_past(LearningFolder(state))), entry.sentence]
    click.echo(
        "\n".join(
            lines + ([f"In use: policy {entry.version}", *entry.report.sentences()] if entry.report else [])
        )
    )
