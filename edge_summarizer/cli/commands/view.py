from pathlib import Path

import click


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option(
    "--listen", default="127.0.0.1:8550", show_default=True, metavar="HOST:PORT", help="Where to serve."
)
@click.option(
    "--password-file",
    type=Path,
    metavar="FILE",
    help="Ask for the password in FILE, not for a token. Needed beyond loopback.",
)
@click.option(
    "--allow-changes", is_flag=True, help="Let the page mark, forget, export, arm and take snapshots."
)
def view(folders: tuple[Path, ...], listen: str, password_file: Path | None, allow_changes: bool) -> None:
    """Look at keyframes in a browser.

    Each DIR is a daemon's state folder, or one written by `subscribe` or `summarize`. With that of `notify`,
    the page shows the site's mode. Without --allow-changes, all are only read.
    Open the link that is printed: its token keeps other accounts on this host out.
    """
    from edge_summarizer.review.server import serve

    serve(folders, listen, password_file, allow_changes)
