from pathlib import Path

import click

IMAGE_FORMATS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}
LISTED_RUNS = 5


@click.command()
@click.argument("camera", metavar="CONFIG_OR_STATE_DIR", type=click.Path(path_type=Path))
@click.option(
    "--reset", is_flag=True, help="Return to the factory weights. A running daemon follows at once."
)
@click.option("--paths", type=Path, metavar="FILE.jpg", help="Draw the usual paths over the camera's view.")
def policy(camera: Path, reset: bool, paths: Path | None) -> None:
    """Say what a camera has learned, or return it to the factory weights."""
    from edge_summarizer.apps.marking import list_marks
    from edge_summarizer.apps.usual_paths import draw_paths
    from edge_summarizer.config.loading import load_config
    from edge_summarizer.errors import UserError
    from edge_summarizer.tuning.folder import LearningFolder, TuningRun
    from edge_summarizer.tuning.habits import habits_in, progress_of
    from edge_summarizer.tuning.recall import read_past

    config = None if camera.is_dir() else load_config(camera)
    state_dir = config.state_dir if config else camera
    if not state_dir.is_dir():
        raise UserError(
            f"No state folder at {state_dir}. For a camera that runs as a service, name its state folder"
        )
    folder = LearningFolder(state_dir)
    if paths and not (paths.suffix.lower() in IMAGE_FORMATS and paths.parent.is_dir()):
        raise UserError(f"Cannot write {paths}. Give --paths a .jpg or .png file in a folder that exists")
    if reset and folder.path.is_dir():
        folder.record(TuningRun(outcome="reset"))
    runs, past = folder.run_log(), read_past(folder)
    lines = progress_of(past)
    if config and not config.finetune.enabled:
        lines.append(
            "It records no visits and learns no more, because its config has finetune.enabled: false."
        )
    elif not (config or folder.visits_file.exists()):
        lines.append(
            "It has recorded nothing. A camera records only while it runs with finetune.enabled: true."
        )
    lines += [*habits_in(past), *(f"Marked {each}" for each in list_marks(state_dir))]
    lines += [
        f"{each.time.astimezone():%Y-%m-%d %H:%M}  {each.sentence}" for each in runs.entries[-LISTED_RUNS:]
    ]
    if paths:
        paths.write_bytes(draw_paths(state_dir, past.visits, IMAGE_FORMATS[paths.suffix.lower()]))
        lines.append(f"The usual paths are drawn in {paths}")
    tuned = runs.tuned
    if tuned and folder.policy(tuned.backbone).version:
        lines.append(
            f"In use: policy {tuned.version}, as long as the view stays and the backbone is {tuned.backbone}"
        )
        lines += tuned.report.sentences() if tuned.report else []
    else:
        lines.append("In use: factory policy")
    click.echo("\n".join(lines))
