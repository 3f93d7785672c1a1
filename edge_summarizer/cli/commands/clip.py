import unicodedata
from contextlib import closing
from pathlib import Path

import click

from edge_summarizer.errors import UserError


@click.command()
@click.argument("source")
@click.option("--subject", required=True, type=click.IntRange(0, 2**52), metavar="ID", help="Whose visit.")
@click.option("--out", required=True, type=Path, metavar="FILE.mp4", help="The file to write.")
@click.option("--camera", metavar="NAME", help="Only this camera's subjects.")
@click.option("--series", metavar="ID", help="Only this series. Each counts its subjects anew.")
@click.option("--key", type=Path, metavar="FILE", help="Your secret key, made by `keys`.")
@click.option("--server-key", metavar="KEY", help="The camera's public key.")
@click.option("--password-file", type=Path, metavar="FILE", help="Holds the password of mqtt://USER@HOST.")
@click.option("--ca-file", type=Path, metavar="FILE", help="For mqtts://, if the system does not trust it.")
def clip(
    source: str,
    subject: int,
    out: Path,
    camera: str | None,
    series: str | None,
    key: Path | None,
    server_key: str | None,
    password_file: Path | None,
    ca_file: Path | None,
) -> None:
    """Write the video of one visit as an MP4 that any browser or phone plays.

    SOURCE is a camera's state folder, or a folder that `summarize` wrote. For a camera with clips.remote, it
    may also be an endpoint like tcp://192.0.2.20:5555, or a broker like mqtt://HOST/SITE.
    """
    from edge_summarizer.apps.clip_fetching import fetch_clip
    from edge_summarizer.apps.clip_links import BrokerClipLink, ClipLink, SocketClipLink
    from edge_summarizer.clips.cutting import cut_from_folder
    from edge_summarizer.clips.serving import VisitQuery
    from edge_summarizer.delivery.broker import Broker, is_broker
    from edge_summarizer.delivery.keys import KeyPair
    from edge_summarizer.delivery.link import Source

    camera = camera and unicodedata.normalize("NFC", camera)
    if out.is_dir():
        raise UserError(f"{out} is a folder. Give --out a file's name, like visit.mp4")
    if not out.parent.is_dir():
        raise UserError(f"Cannot write {out}: there is no folder {out.parent}")
    if folder := Source(source).folder:
        cut_from_folder(folder, subject, camera, series, out)
    else:
        try:
            query = VisitQuery(subject=subject, camera=camera, series=series)
        except ValueError:
            raise UserError("There can be no such camera or series. Check --camera and --series") from None
        link: ClipLink
        if is_broker(source):
            password = (
                password_file.read_text("utf-8-sig", "replace").strip("\r\n") if password_file else None
            )
            link = BrokerClipLink(Broker.parse(source, None, password, ca_file), camera)
        else:
            live, _, catch_up = source.partition(",")
            link = SocketClipLink(Source(live, catch_up, server_key), KeyPair.read(key) if key else None)
        with closing(link):
            fetch_clip(link, query, out)
    click.echo(f"Wrote {out}")
