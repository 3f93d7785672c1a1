import logging
from pathlib import Path

import click

from edge_summarizer.review.words import KINDS

log = logging.getLogger(__name__)


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option("--out", required=True, type=Path, metavar="FILE", help="A .jpg, .png or .html file to write.")
@click.option(
    "--day", metavar="DAY", help="YYYY-MM-DD, today or yesterday.  [default: the last with a keyframe]"
)
@click.option("--week", is_flag=True, help="The seven days that end on that day.")
@click.option("--camera", metavar="NAME", help="Only this camera.  [default: all]")
@click.option(
    "--kind",
    "kinds",
    multiple=True,
    type=click.Choice(list(KINDS), case_sensitive=False),
    help="Only these subjects. May be repeated.",
)
@click.option("--zone", "zones", multiple=True, metavar="NAME", help="Only subjects in it. May be repeated.")
@click.option("--hours", metavar="FROM-TO", help="Only this part of each day, such as 22:00-06:00.")
@click.option(
    "--sort",
    default="time",
    show_default=True,
    type=click.Choice(["time", "score"]),
    help="The pictures' order.",
)
@click.option("--count", default=12, show_default=True, type=click.IntRange(min=1), help="How many pictures.")
def digest(
    folders: tuple[Path, ...],
    out: Path,
    day: str | None,
    week: bool,
    camera: str | None,
    kinds: tuple[str, ...],
    zones: tuple[str, ...],
    hours: str | None,
    sort: str,
    count: int,
) -> None:
    """Write a day or a week in a few pictures, as one picture or one self-contained HTML file."""
    from edge_summarizer.review.cameras import find_cameras
    from edge_summarizer.review.choice import Choice, Hours, parse_day
    from edge_summarizer.review.digest import last_keyframe_day, write_digest

    named_day, part_of_day = parse_day(day) if day else None, Hours.parse(hours) if hours else None
    cameras = find_cameras(folders, camera)
    choice = Choice(named_day or last_keyframe_day(cameras), week, kinds, zones, part_of_day, sort == "score")
    log.info("Wrote %s: %s", out, write_digest(cameras, choice, count, out))
