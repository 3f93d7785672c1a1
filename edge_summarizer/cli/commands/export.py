import logging
from pathlib import Path

import click

log = logging.getLogger(__name__)


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option(
    "--since", required=True, metavar="TIME", help='From this local time or day, like "2026-05-04 14:30".'
)
@click.option("--until", required=True, metavar="TIME", help="Up to and including this one.")
@click.option("--camera", metavar="NAME", help="Only this camera.  [default: all]")
@click.option("--out", required=True, type=Path, metavar="FILE", help="The .zip file to write.")
def export(folders: tuple[Path, ...], since: str, until: str, camera: str | None, out: Path) -> None:
    """Write one incident's original pictures and video into a ZIP file, with a page and checksums."""
    from edge_summarizer.review.cameras import find_cameras
    from edge_summarizer.review.export import write_export
    from edge_summarizer.review.times import parse_stretch

    stretch = parse_stretch(since, until)
    incident = write_export(find_cameras(folders, camera), *stretch, out)
    log.info("Wrote %s: %s", out, incident.amounts_in_words)
    for coverage in incident.coverages:
        if notes := [coverage.watched_in_words] * coverage.has_gaps + coverage.losses_in_words:
            log.warning("%r: %s.", coverage.camera.name, ". ".join(notes))
