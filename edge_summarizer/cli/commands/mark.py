import unicodedata
from pathlib import Path

import click

from edge_summarizer.errors import UserError
from edge_summarizer.samples import KINDS, Kind


@click.command()
@click.argument("folder", metavar="DIR", type=Path)
@click.option("--subject", type=click.IntRange(0, 2**52), metavar="ID", help="The subject to mark.")
@click.option("--wrong", is_flag=True, help="It was nothing. Its like in that spot is no longer reported.")
@click.option("--kind", type=click.Choice(KINDS), help="It was of this kind, and so is its like.")
@click.option("--matters", is_flag=True, help="Its like is to score high, however often it comes.")
@click.option("--undo", is_flag=True, help="Take the subject's mark back.")
@click.option("--list", "lists", is_flag=True, help="List the marks, as it does with no option.")
@click.option("--camera", metavar="NAME", help="Only this camera's subjects.")
@click.option("--series", metavar="ID", help="Only this series. Each counts its subjects anew.")
def mark(
    folder: Path,
    subject: int | None,
    wrong: bool,
    kind: Kind | None,
    matters: bool,
    undo: bool,
    lists: bool,
    camera: str | None,
    series: str | None,
) -> None:
    """Teach a camera about one subject. DIR is its state folder, and its daemon may keep running."""
    from edge_summarizer.apps.marking import list_marks, mark_subject, unmark_subject

    chosen = sum(map(bool, (wrong, kind, matters, undo)))
    if not folder.is_dir():
        raise UserError(f"There is no folder {folder}")
    if subject is None and not chosen:
        click.echo("\n".join(list_marks(folder)) or "There are no marks.")
    elif subject is None or chosen != 1 or lists:
        raise UserError("Give --subject with one of --wrong, --kind, --matters and --undo")
    elif undo:
        click.echo(unmark_subject(folder, subject, series))
    else:
        camera = camera and unicodedata.normalize("NFC", camera)
        click.echo(mark_subject(folder, subject, kind or ("wrong" if wrong else "matters"), camera, series))
