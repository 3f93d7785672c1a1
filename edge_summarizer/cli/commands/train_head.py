from pathlib import Path
from typing import get_args

import click

from edge_summarizer.config.schema import Backbone, ModelConfig

FOLDER = click.Path(exists=True, file_okay=False, path_type=Path)


@click.command()
@click.argument("scenes", nargs=-1, type=FOLDER)
@click.option(
    "--pictures", type=FOLDER, help="Square crops, in person/, vehicle/, animal/, other/ and nuisance/."
)
@click.option(
    "--out", type=click.Path(dir_okay=False, path_type=Path), default="head.safetensors", show_default=True
)
@click.option("--backbone", type=click.Choice(get_args(Backbone)), default="resnet50", show_default=True)
@click.option(
    "--drawn", type=click.IntRange(1), default=18, show_default=True, help="Generated scenes of four minutes."
)
def train_head(
    scenes: tuple[Path, ...], pictures: Path | None, out: Path, backbone: Backbone, drawn: int
) -> None:
    """Rebuild the head that names subjects. Each of the SCENES holds video.* and events.json."""
    from edge_summarizer.backbone.loading import load_encoder
    from edge_summarizer.errors import UserError
    from edge_summarizer.shipped.checkpoints import pack
    from edge_summarizer.training.examples import gather
    from edge_summarizer.training.head import fit_head

    if not out.parent.is_dir():
        raise UserError(f"No such folder: {out.parent}")
    labelled = [scene for scene in scenes if (scene / "events.json").exists() and any(scene.glob("video.*"))]
    for scene in sorted(set(scenes) - set(labelled)):
        click.echo(f"Leaving out {scene}, which lacks video.* or events.json", err=True)
    examples = gather(load_encoder(ModelConfig(backbone=backbone)), labelled, pictures, drawn)
    out.write_bytes(pack(fit_head(examples).weights))
    click.echo(f"Wrote {out}", err=True)
