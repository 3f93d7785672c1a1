import sys
from pathlib import Path

import click


@click.command()
@click.argument("config", type=click.Path(path_type=Path, readable=False))
@click.option("--test", "is_test", is_flag=True, help="Send one picture to each address, report, and end.")
def notify(config: Path, is_test: bool) -> None:
    """Tell phones, webhooks and an MQTT broker what a site's cameras see."""
    from edge_summarizer.notify.config import load_notify_config
    from edge_summarizer.notify.service import run_notify
    from edge_summarizer.notify.trial import try_everything

    settings = load_notify_config(config)
    if not is_test:
        run_notify(settings)
        return
    has_failed = False
    for is_good, text in try_everything(settings):
        click.echo(text if is_good else f"FAILED {text}")
        has_failed |= not is_good
    sys.exit(has_failed)
