import json
from pathlib import Path
from typing import get_args

import click

from edge_summarizer.config.schema import Backbone, ModelConfig


@click.command()
@click.argument("videos", nargs=-1, type=click.Path(path_type=Path))
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default="policy.safetensors", show_default=True
)
@click.option("--backbone", type=click.Choice(get_args(Backbone)), default="resnet50", show_default=True)
@click.option(
    "--scenes", type=click.IntRange(0), default=8, show_default=True, help="Generated scenes of four minutes."
)
@click.option("--steps", type=click.IntRange(20), default=3000, show_default=True, help="Adam steps.")
@click.option("--seed", type=int, default=0, show_default=True)
def train(
    videos: tuple[Path, ...], out: Path, backbone: Backbone, scenes: int, steps: int, seed: int
) -> None:
    """Rebuild the factory policy from generated scenes and any VIDEOS, without labels."""
    from edge_summarizer.errors import UserError
    from edge_summarizer.models.cache import checksum
    from edge_summarizer.models.loading import Models, load_detector, load_encoder
    from edge_summarizer.shipped import checkpoints
    from edge_summarizer.training import factory

    if missing := [video for video in videos if not video.exists()]:
        raise UserError(f"No such file: {missing[0]}")
    if not (videos or scenes):
        raise UserError("There is nothing to train on. Give a video, or --scenes 1")
    if not out.parent.is_dir():
        raise UserError(f"No such folder: {out.parent}")
    model = ModelConfig(backbone=backbone)
    encoder, detector = load_encoder(model), load_detector(model)
    visits = factory.record(Models(encoder, detector), videos, scenes)
    if not visits:
        raise UserError("These videos show no subject, so there is nothing to train on")
    origin = {
        "videos": {f"{video.parent.name}/{video.name}": checksum(video) for video in videos},
        "networks": [encoder.identity, detector.identity],
        "options": f"--backbone {backbone} --scenes {scenes} --steps {steps} --seed {seed}",
    }
    out.write_bytes(checkpoints.pack(factory.train(visits, steps, seed).weights, json.dumps(origin)))
    click.echo(f"Wrote {out}", err=True)
