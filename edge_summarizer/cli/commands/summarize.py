import logging
from pathlib import Path

import click


@click.command()
@click.argument("video")
@click.option("--out", required=True, metavar="DIR", type=Path, help="Folder for the keyframes.")
@click.option("--config", metavar="FILE", type=Path, help="A camera's config file. It needs no camera.url.")
@click.option(
    "--backbone",
    type=click.Choice(["resnet152", "resnet50", "resnet18"], case_sensitive=False),
    help="In place of the config's model.backbone, which is resnet152 by default.",
)
@click.option(
    "--fps",
    type=click.FloatRange(0.001, 1000),
    metavar="N",
    help="The true frame rate, where the file's is wrong: 1 for a time-lapse of one frame a second.",
)
@click.option("--track", type=click.IntRange(1), metavar="N", help="Which of several video tracks to read.")
@click.option("--json", "as_json", is_flag=True, help="Print each keyframe's header as a line of JSON.")
@click.option("--plot", is_flag=True, help="Also plot activity, scores and picks over time.")
@click.option(
    "--explain", is_flag=True, help="Say of each track what it was taken for, and why it was or was not sent."
)
@click.option(
    "--state", metavar="DIR", type=Path, help="Use this camera's tuned policy, and change nothing there."
)
def summarize(
    video: str,
    out: Path,
    config: Path | None,
    backbone: str | None,
    as_json: bool,
    plot: bool,
    explain: bool,
    state: Path | None,
    **camera: float | None,
) -> None:
    """Pick a video file's keyframes, and write them with a contact sheet."""
    from edge_summarizer.apps.summarize import summarize_file
    from edge_summarizer.config.loading import load_settings
    from edge_summarizer.errors import UserError
    from edge_summarizer.messages.message import Header

    def show(header: Header) -> None:
        if as_json:
            click.echo(header.to_json())

    if "://" in video:
        raise UserError("summarize takes a file. For a camera, use `edge-summarizer run` or `demo`")
    settings = load_settings(config, Path(video))
    if explain:
        logging.getLogger("edge_summarizer.pipeline").setLevel(logging.DEBUG)
    given = {key: value for key, value in camera.items() if value is not None}
    settings = settings.model_copy(update={"camera": settings.camera.model_copy(update=given)})
    if backbone:
        settings = settings.model_copy(
            update={"model": settings.model.model_copy(update={"backbone": backbone})}
        )
    summarize_file(settings, out, show, plot, state)
