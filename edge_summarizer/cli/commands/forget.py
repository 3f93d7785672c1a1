import sqlite3
import unicodedata
from collections.abc import Iterator
from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING

import click

from edge_summarizer.errors import UserError
from edge_summarizer.review.words import counted

if TYPE_CHECKING:
    from edge_summarizer.store.erasure import Erasure, Unwanted

MOST_LISTED = 10
IN_VIEW = (
    "Someone whom this erased is still in view. Their visit stays erased, but new pictures of them are kept: "
    "run `forget` again when they have left."
)
ELSEWHERE = (
    "Copies elsewhere are not erased. Run `forget` on each subscriber's folder and on the camera's own, and "
    "delete any backups, digests, snapshots and notifications."
)


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option("--camera", metavar="NAME", help="Only this camera's.")
@click.option(
    "--since", "--from", metavar="TIME", help='From this local time or day, like "2026-05-04 14:30".'
)
@click.option("--until", "--to", metavar="TIME", help="Up to and including this one.")
@click.option("--subject", type=click.IntRange(min=0), metavar="ID", help="Only pictures that list this id.")
@click.option("--series", metavar="ID", help="Only this series. Each counts its subjects anew.")
@click.option("--yes", "-y", is_flag=True, help="Do not ask.")
def forget(
    folders: tuple[Path, ...],
    camera: str | None,
    since: str | None,
    until: str | None,
    subject: int | None,
    series: str | None,
    yes: bool,
) -> None:
    """Erase pictures, and what was noted and learned about them. It shows what will go, and asks first.

    A DIR is a state folder, or one written with --out. Its daemon or subscriber may keep running.
    """
    from edge_summarizer.review.times import parse_stretch
    from edge_summarizer.store.erasure import Erasure, Unwanted

    if not (camera or since or until or series) and subject is None:
        raise UserError("Say what to forget, with --camera, --since, --until or --subject.")
    unwanted = Unwanted(
        camera and unicodedata.normalize("NFC", camera),
        series,
        subject,
        *parse_stretch(since, until),
    )
    with ExitStack() as stack:
        erasures = [stack.enter_context(closing(Erasure(folder, unwanted))) for folder in folders]
        _check_choice(erasures, unwanted)
        plans = {each.folder: lines for each in erasures if (lines := list(_describe(each)))}
        for folder, lines in plans.items():
            click.echo("\n  ".join([f"From {folder} will go:", *lines]))
        if plans and not yes:
            click.confirm("Erase this for good?", abort=True)
        # Even a folder in which nothing matches may hold remains of what was pruned or never finished.
        for erasure in erasures:
            _carry_out(erasure)
    count = sum(each.picture_count for each in erasures)
    click.echo(f"Erased {counted(count, 'picture')}." if plans else "Nothing here matches.", nl=False)
    click.echo(f" {ELSEWHERE}")
    if any(loss.is_in_view for each in erasures for loss in each.losses.values()):
        click.echo(IN_VIEW)


def _check_choice(erasures: list["Erasure"], unwanted: "Unwanted") -> None:
    known = sorted({pair for each in erasures for pair in each.cameras.items()})
    if (unwanted.camera or unwanted.series) and not any(unwanted.covers(name, key) for key, name in known):
        raise UserError(f"There is no such camera or series. There are: {_name_series(known) or 'none'}.")
    hit = {key for each in erasures for key in each.losses}
    if unwanted.subject is not None and len(hit) > 1:
        choices = _name_series([pair for pair in known if pair[0] in hit])
        raise UserError(
            f"Several series have a subject {unwanted.subject}: {choices}. Add --camera or --series."
        )


def _carry_out(erasure: "Erasure") -> None:
    """Each step runs even if another fails. The pictures go last, so that a failed run can be repeated."""
    from edge_summarizer.clips.segments import erase_segments
    from edge_summarizer.delivery import early
    from edge_summarizer.notify import erasure as alerts

    folder, unwanted = erasure.folder, erasure.unwanted
    with ExitStack() as last_first:
        last_first.callback(erasure.carry_out)
        last_first.callback(erase_segments, erasure, unwanted)
        if times := erasure.learned_times:
            last_first.callback(_unlearn, folder, *times)
        last_first.callback(early.erase, folder, unwanted)
        last_first.callback(alerts.erase, folder, unwanted)
        erasure.announce()


def _unlearn(folder: Path, since: datetime, until: datetime) -> None:
    # Only a camera's host has learned anything, and only it has the libraries for this.
    from edge_summarizer.tuning import history

    try:
        history.forget(folder, since, until)
    except sqlite3.Error as error:
        raise UserError(
            f"Not all was erased from {folder}: {error}. Stop its daemon, and delete {folder / 'learning'}."
        ) from None


def _name_series(pairs: list[tuple[str, str]]) -> str:
    return ", ".join(f"{camera!r} ({series})" for series, camera in pairs)


def _describe(erasure: "Erasure") -> Iterator[str]:
    from edge_summarizer.clips.segments import unwanted_segments
    from edge_summarizer.delivery import early
    from edge_summarizer.notify import erasure as alerts

    for series, loss in erasure.losses.items():
        if listed := erasure.pictures(series, MOST_LISTED):
            first, last = (_local(each[0][0]) for each in (listed, erasure.pictures(series, 1, "DESC")))
            amount = counted(loss.pictures, "picture")
            yield f"{amount} of {loss.camera!r}, from {first} to {last}, each with its row and feature"
        for captured, caption, path in listed:
            yield f"  {_local(captured)}  {caption}  {path}"
        if loss.pictures > MOST_LISTED:
            yield f"  and {loss.pictures - MOST_LISTED} more"
    if visits := sum(loss.visits for loss in erasure.losses.values()):
        yield f"the record of {counted(visits, 'visit')}"
    if pieces := sum(1 for _ in unwanted_segments(erasure, erasure.unwanted)):
        yield f"{counted(pieces, 'piece')} of video"
    yield from early.describe(erasure.folder, erasure.unwanted)
    yield from alerts.describe(erasure.folder, erasure.unwanted)
    if erasure.learned_times:
        yield "what learning kept of every visit at that time"
    for each in erasure.whole_files:
        yield f"{each.name}, all of it"


def _local(moment: datetime) -> str:
    return f"{moment.astimezone():%Y-%m-%d %H:%M:%S}"
