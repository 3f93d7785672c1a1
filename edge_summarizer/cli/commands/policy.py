from pathlib import Path

import click


@click.command()
@click.argument("camera", metavar="CONFIG_OR_STATE_DIR", type=click.Path(path_type=Path))
@click.option(
    "--reset", is_flag=True, help="Return to the factory weights. A running daemon follows at once."
)
def policy(camera: Path, reset: bool) -> None:
    """Say what a camera has learned, or return it to the factory weights."""
    from edge_summarizer.config.loading import load_config
    from edge_summarizer.errors import UserError
    from edge_summarizer.tuning.folder import Entry, LearningFolder

    state_dir = camera if camera.is_dir() else load_config(camera).state_dir
    if not state_dir.is_dir():
        raise UserError(
            f"No state folder at {state_dir}. For a camera that runs as a service, name its state folder"
        )
    folder = LearningFolder(state_dir)
    if reset and folder.path.is_dir():
        folder.record(Entry(outcome="reset"))
    runs = folder.run_log()
    for entry in runs.entries:
        click.echo(f"{entry.time.astimezone():%Y-%m-%d %H:%M}  {entry.describe()}")
    tuned = runs.tuned
    if tuned and folder.policy(tuned.backbone).version:
        click.echo(
            f"In use: policy {tuned.version}, as long as the view stays and the backbone is {tuned.backbone}"
        )
        for sentence in tuned.report.sentences() if tuned.report else ():
            click.echo(sentence)
    else:
        click.echo("In use: factory policy")
