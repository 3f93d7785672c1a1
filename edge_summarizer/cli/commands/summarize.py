import logging
from datetime import datetime
from pathlib import Path

import click

from edge_summarizer.cli.options import start_option, with_model_options


@click.command()
@click.argument("videos", nargs=-1, required=True, metavar="VIDEO...")
@click.option("--out", required=True, metavar="DIR", type=Path, help="Folder for the keyframes.")
@click.option("--camera", metavar="NAME", help="The camera's name. Of several channels, the one to read.")
@start_option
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
@click.option("--cluster", metavar="ADDRESS", help="Read the files on the workers of this Dask scheduler.")
def summarize(
    videos: tuple[str, ...],
    out: Path,
    camera: str | None,
    start: datetime | None,
    config: Path | None,
    backbone: str | None,
    as_json: bool,
    plot: bool,
    explain: bool,
    state: Path | None,
    cluster: str | None,
    **reading: float | None,
) -> None:
    """Pick the keyframes of one camera's video files or folders, and write them with a contact sheet."""
    from edge_summarizer.apps.summarize import Job, summarize
    from edge_summarizer.config.loading import load_settings
    from edge_summarizer.config.values import checked_name
    from edge_summarizer.errors import UserError
    from edge_summarizer.messages.message import Header
    from edge_summarizer.video.listing import common_name, is_one_file, list_videos, one_channel
    from edge_summarizer.video.recordings import date_videos

    def show(header: Header) -> None:
        if as_json:
            click.echo(header.to_json())

    if any("://" in video for video in videos):
        raise UserError("summarize takes a file. For a camera, use `edge-summarizer run` or `demo`")
    try:
        camera = None if camera is None else checked_name(camera.strip())
    except ValueError as error:
        raise UserError(f"--camera {error}") from None
    if explain:
        for module in ("pipeline", "apps.watching"):
            logging.getLogger(f"edge_summarizer.{module}").setLevel(logging.DEBUG)
    given = {key: value for key, value in (reading | {"name": camera}).items() if value is not None}
    # A worker has another current folder.
    paths = [Path(video).absolute() if cluster else Path(video) for video in videos]
    is_alone = is_one_file(paths)
    files = one_channel(
        list_videos(paths, load_settings(config).camera.model_copy(update=given), out), camera
    )
    recordings = date_videos(files, start, refuses_doubt=not is_alone)
    settings = load_settings(config, paths[0], None if is_alone else common_name(files, paths))
    settings = settings.model_copy(update={"camera": settings.camera.model_copy(update=given)})
    settings = with_model_options(settings, backbone=backbone)
    job = Job(out, show, bool(camera) or not is_alone, plot, state, explain, cluster)
    summarize(settings, recordings, job)
