import logging
from importlib.util import find_spec
from pathlib import Path

import click
from click.core import ParameterSource

from edge_summarizer.errors import UserError
from edge_summarizer.review.words import KINDS

log = logging.getLogger(__name__)


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option("--out", required=True, type=Path, metavar="FILE", help="A .jpg, .png, .html or .mp4 to write.")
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
@click.option(
    "--seconds", default=60, show_default=True, type=click.IntRange(1, 3600), help="How long an .mp4 is."
)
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
    seconds: int,
) -> None:
    """Write a day or a week in short: as one picture, one self-contained HTML file, or a film."""
    from edge_summarizer.review.cameras import find_cameras
    from edge_summarizer.review.digest import last_keyframe_day, write_digest
    from edge_summarizer.review.search import Hours, Search, parse_day

    is_film = out.suffix.lower() == ".mp4"
    unused = "count" if is_film else "seconds"
    if click.get_current_context().get_parameter_source(unused) != ParameterSource.DEFAULT:
        raise UserError(f"--{unused} does not go with {out.name}. An .mp4 takes --seconds, the rest --count.")
    if is_film and not find_spec("av"):
        raise UserError("An office install has no video library. Write a .jpg, .png or .html file.")
    named_day, part_of_day = parse_day(day) if day else None, Hours.parse(hours) if hours else None
    cameras = find_cameras(folders, camera)
    choice = Search(named_day or last_keyframe_day(cameras), week, kinds, zones, part_of_day, sort == "score")
    if is_film:
        from edge_summarizer.review.film import write_film

        title = write_film(cameras, choice, seconds, out)
    else:
        title = write_digest(cameras, choice, count, out)
    log.info("Wrote %s: %s", out, title)
