import logging
import math
import signal
import threading
from pathlib import Path

import click

from edge_summarizer.errors import UserError

log = logging.getLogger(__name__)


@click.command()
@click.argument("names", metavar="SOURCE...", nargs=-1, required=True)
@click.option(
    "--out", required=True, type=Path, metavar="DIR", help="Keep keyframes here; a later run resumes."
)
@click.option("--json", "as_json", is_flag=True, help="Print each keyframe's header as a line of JSON.")
@click.option("--from-now", is_flag=True, help="For cameras new to DIR, leave out what they have stored.")
@click.option(
    "--keep-days",
    type=click.FloatRange(min=0, min_open=True),
    default=math.inf,
    metavar="DAYS",
    help="Delete pictures this long after they came. By default none is deleted.",
)
@click.option("--keep-size", metavar="SIZE", help="Delete the oldest pictures beyond this, such as 20GB.")
@click.option("--key", type=Path, metavar="FILE", help="Your secret key, made by `keys`.")
@click.option(
    "--server-key",
    "server_keys",
    multiple=True,
    metavar="KEY",
    help="A camera's public key. Give one for all endpoints, or one for each, in order.",
)
@click.option("--password-file", type=Path, metavar="FILE", help="Holds the password of mqtt://USER@HOST.")
@click.option("--ca-file", type=Path, metavar="FILE", help="For mqtts://, if the system does not trust it.")
def subscribe(
    names: tuple[str, ...],
    out: Path,
    as_json: bool,
    from_now: bool,
    keep_days: float,
    keep_size: str | None,
    key: Path | None,
    server_keys: tuple[str, ...],
    password_file: Path | None,
    ca_file: Path | None,
) -> None:
    """Receive every keyframe of one or more cameras into a folder.

    A SOURCE is the state folder of a camera on this host, or a camera's publish.endpoint, like
    tcp://192.0.2.20:5555. If its catch-up socket is not on the next port, add that after a comma.
    mqtt://HOST is every camera whose `notify` uses that broker, and mqtt://HOST/SITE those of one site.
    """
    from edge_summarizer.config.schema import RetentionConfig
    from edge_summarizer.delivery.broker import Broker, is_broker
    from edge_summarizer.delivery.subscriber import Gap, Keyframe, Source, Subscriber
    from edge_summarizer.messages.message import caption
    from edge_summarizer.store.store import picture_path

    try:
        keep_bytes = RetentionConfig.model_validate({"size": keep_size}).size if keep_size else math.inf
    except ValueError:
        raise UserError("--keep-size should be a size such as 500MB or 1.5GB, with no comma.") from None
    if math.isnan(keep_days):
        raise UserError("--keep-days should be a number of days.")
    password = password_file.read_text("utf-8-sig", "replace").strip("\r\n") if password_file else None
    brokers = [Broker.parse(name, None, password, ca_file) for name in names if is_broker(name)]
    names = tuple(name for name in names if not is_broker(name))
    endpoints = [name for name in names if not Source(name).folder]
    if len(server_keys) not in (0, 1, len(endpoints)):
        raise UserError(f"Give one --server-key for all, or one for each of the {len(endpoints)} endpoints.")
    sources = [Source(name) for name in names if name not in endpoints]
    for place, endpoint in enumerate(endpoints):
        live, _, catch_up = endpoint.partition(",")
        sources.append(Source(live, catch_up, server_keys[place % len(server_keys)] if server_keys else None))

    # A flag rather than an exception, so a keyframe is never stored without being printed.
    stop = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with Subscriber(
        [*sources, *brokers],
        folder=out,
        from_now=from_now,
        secret_key_file=key,
        keep_days=keep_days,
        keep_bytes=keep_bytes,
    ) as subscriber:
        log.info("Receiving into %s. Stop with Ctrl-C.", out)
        while not stop.is_set():
            match subscriber.receive(timeout_s=0.5):
                case Keyframe(header) if as_json:
                    click.echo(header.to_json())
                case Keyframe(header):
                    log.info("%s: %s, score %.2f", out / picture_path(header), caption(header), header.score)
                case Gap(camera, _, first, last):
                    log.warning("Gap: %r no longer has keyframes %d to %d.", camera, first, last)
