from pathlib import Path
from typing import Any

import click

from edge_summarizer.cli.options import chosen_model, model_options


@click.command()
@click.argument("config", required=False, type=Path)
@model_options("backbone", "weights", "device", "precision", "cache-dir")
def prepare(config: Path | None, **options: Any) -> None:
    """Build the ONNX model, so that the daemon starts quickly and offline.

    Options take the place of the keys in CONFIG's model section.
    """
    from edge_summarizer.backbone.cache import cache_root
    from edge_summarizer.backbone.loading import load_encoder
    from edge_summarizer.errors import UserError

    model = chosen_model(config, options)
    encoder = load_encoder(model)
    if not encoder.facts["suits_head"]:
        raise UserError(
            f"With {encoder.identity}, only {encoder.facts['named']:.0%} of the test subjects were "
            "named right. The weights must be trained on ImageNet's 1000 classes. "
            "Leave model.weights out, or choose another model.backbone"
        )
    click.echo(f"{encoder.identity} is ready in {cache_root(model.cache_dir)}")
    click.echo(f"It runs on {encoder.provider} in {encoder.precision}")
    click.echo(f"It named {encoder.facts['named']:.0%} of the test subjects right")
    if verdict := encoder.facts.get("int8"):
        click.echo(f"int8 was {verdict}")
