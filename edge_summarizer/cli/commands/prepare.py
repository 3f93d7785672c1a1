from pathlib import Path
from typing import Any

import click

from edge_summarizer.cli.options import chosen_model, model_options


@click.command()
@click.argument("config", required=False, type=Path)
@model_options("backbone", "weights", "detector", "device", "precision", "cache-dir")
@click.option(
    "--triton", metavar="DIR", type=Path, help="Write a model repository for a Triton server instead."
)
def prepare(config: Path | None, triton: Path | None, **options: Any) -> None:
    """Build both ONNX models, so that the daemon starts quickly and offline.

    Options take the place of the keys in CONFIG's model section.
    """
    from edge_summarizer.models.cache import cache_root
    from edge_summarizer.models.loading import load_detector, load_encoder
    from edge_summarizer.models.repository import write_repository

    model = chosen_model(config, options)
    if triton:
        for line in write_repository(model, triton):
            click.echo(line)
        click.echo(f"The model repository is {triton}. If its server is running, restart it")
        return
    for load in (load_encoder, load_detector):
        network = load(model)
        click.echo(f"{network.identity} is ready, and runs on {network.provider} in {network.precision}")
        if verdict := network.metadata.get("int8"):
            click.echo(f"int8 was {verdict}")
    click.echo(f"Prepared models are kept in {cache_root(model.cache_dir)}")
