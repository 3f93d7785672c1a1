import sys
from pathlib import Path

import click

from edge_summarizer.cli.options import model_options


@click.command()
@click.argument("name")
@click.argument("url")
@click.argument("picture_url", required=False)
@click.option("--username", metavar="USER", help="The camera's, unless the URL has it.")
@click.option("--fingerprint", metavar="SHA256", help="Of the camera's certificate, if it made its own.")
@model_options("backbone")
@click.option("--dir", "folder", type=Path, default=Path(), metavar="DIR", help="Where configs are kept.")
@click.option("--targets", type=Path, metavar="DIR", help="For Prometheus.  [default: targets, in --dir]")
def add(name: str, url: str, folder: Path, targets: Path | None, **options: str | None) -> None:
    """Probe a new camera, and write NAME.yaml, NAME.password and a Prometheus target.

    A URL is like 'rtsp://viewer@192.0.2.10/stream1'. The password is asked for, or read from a pipe.
    With two, URL is the small stream that is watched, and keyframes come from PICTURE_URL.
    """
    from edge_summarizer.apps.add import NewCamera, add_camera

    for label, text in add_camera(
        NewCamera(name, url, folder, targets or folder / "targets", **options), _ask
    ):
        click.echo(f"{label + ':':<12}{text}")


def _ask(question: str, is_secret: bool) -> str:
    if sys.stdin.isatty():
        return str(click.prompt(question, default="", show_default=False, hide_input=is_secret, err=True))
    # A pipe holds the password alone, which must not be taken for a user name.
    return sys.stdin.readline().strip("\r\n") if is_secret else ""
