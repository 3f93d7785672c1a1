from pathlib import Path
from typing import Any

import click

from edge_summarizer.cli.options import chosen_model, model_options


@click.command("check-gpu")
@click.argument("config", required=False, type=Path)
@model_options("backbone", "weights", "cache-dir")
def check_gpu(config: Path | None, **options: Any) -> None:
    """Measure both networks on this host's GPU: provider, fp16 results, speed and memory.

    Run it while the card is otherwise idle. It exits with 1 if the card cannot be used, or fp16 is
    not faithful.
    """
    from edge_summarizer.errors import UserError
    from edge_summarizer.models.cuda import GpuError, require_gpu

    model = chosen_model(config, options)
    try:
        require_gpu()
    except GpuError as error:
        raise UserError(f"There is no GPU to check: {error}") from None
    from edge_summarizer.apps import gpu_check

    findings, passed = gpu_check.check_gpu(model)
    for name, finding in findings.items():
        click.echo(f"{name:<24}{finding}")
    click.get_current_context().exit(0 if passed else 1)
