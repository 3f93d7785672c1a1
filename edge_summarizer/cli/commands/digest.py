import logging
from pathlib import Path

import click

log = logging.getLogger(__name__)


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
@click.option("--out", required=True, type=Path, metavar="FILE", help="A .jpg, .png or .html file to write.")
@click.option(
    "--day", metavar="DAY", help="YYYY-MM-DD, today or yesterday.  [default: the last with a keyframe]"
)
@click.option("--camera", metavar="NAME", help="Needed if DIR holds several.")
@click.option("--count", default=12, show_default=True, type=click.IntRange(min=1), help="How many pictures.")
def digest(folder: Path, out: Path, day: str | None, camera: str | None, count: int) -> None:
    """Write a camera's day in a few pictures, as one picture or one self-contained HTML file."""
    from edge_summarizer.review.day import parse_day
    from edge_summarizer.review.digest import write_digest

    log.info("Wrote %s: %s", out, write_digest(folder, out, camera, parse_day(day) if day else None, count))
