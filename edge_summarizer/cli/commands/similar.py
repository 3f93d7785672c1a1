import json
import unicodedata
from pathlib import Path

import click


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option("--subject", required=True, type=click.IntRange(0, 2**52), metavar="ID", help="Whose like.")
@click.option("--camera", metavar="NAME", help="The subject's camera. All cameras are searched.")
@click.option("--series", metavar="ID", help="The subject's series. Each counts its subjects anew.")
@click.option(
    "--count", type=click.IntRange(1), default=10, show_default=True, help="How many visits to list."
)
@click.option("--json", "as_json", is_flag=True, help="Print one JSON object for each visit.")
def similar(
    folders: tuple[Path, ...], subject: int, camera: str | None, series: str | None, count: int, as_json: bool
) -> None:
    """List the visits that look most like a subject, best first. They need not be the same one.

    A DIR is a state folder, or one written with --out.
    """
    from edge_summarizer.review.similarity import look_alikes, own_pictures

    own = own_pictures(folders, subject, camera and unicodedata.normalize("NFC", camera), series)
    found = look_alikes(folders, own, count)
    for likeness, picture in found:
        header, leader = picture.header, picture.header.subjects[0]
        if as_json:
            facts = header.model_dump(mode="json", include={"camera", "series", "time", "media_time"})
            facts |= {"subject": leader.id, "kind": leader.kind, "likeness": round(likeness, 3)}
            click.echo(json.dumps(facts | {"path": str(picture.path)}))
        else:
            where = f"{picture.local_time:%Y-%m-%d %H:%M:%S}  {header.camera!r}  subject {leader.id}"
            click.echo(f"{likeness:.2f}  {where}  {picture.caption}  {picture.path}")
    if not found:
        click.echo("There is no other visit whose look can be compared with it.", err=True)
