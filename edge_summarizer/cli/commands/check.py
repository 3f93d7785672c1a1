from pathlib import Path

import click


@click.command()
@click.argument("config", type=click.Path(path_type=Path, readable=False))
@click.option("--snapshot", metavar="FILE", type=Path, help="Where to save it.  [default: NAME-snapshot.jpg]")
@click.option(
    "--seconds", type=click.FloatRange(1, 600), default=6, show_default=True, help="How long to watch."
)
def check(config: Path, snapshot: Path | None, seconds: float) -> None:
    """Validate a config file, probe its camera, and save a snapshot with a grid."""
    from edge_summarizer.apps.check import check_camera
    from edge_summarizer.config.loading import load_config

    settings = load_config(config)
    snapshot = snapshot or Path(f"{settings.camera.name}-snapshot.jpg").absolute()
    for label, text in check_camera(settings, snapshot, seconds):
        click.echo(f"{label + ':':<12}{text}")
