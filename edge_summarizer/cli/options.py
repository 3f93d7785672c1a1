"""The options that several commands share. Nothing heavy is imported, so `--help` is quick."""

from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

if TYPE_CHECKING:
    from edge_summarizer.config.schema import Config, ModelConfig


def _time(context: click.Context, parameter: click.Parameter, text: str | None) -> datetime | None:
    try:
        time = datetime.fromisoformat(text.strip()).astimezone(UTC) if text else None
        if time is None or 1970 < time.year < 3000:
            return time
    except (ValueError, OverflowError):
        pass
    raise click.BadParameter('write a time after 1970 with the year first, like "2026-05-04 17:30"')


start_option = click.option(
    "--start", metavar="TIME", callback=_time, help='When the first file starts, like "2026-05-04 17:30".'
)


def _choice(*names: str) -> "click.Choice[str]":
    return click.Choice(names, case_sensitive=False)


_OPTIONS = {
    "backbone": {"type": _choice("resnet152", "resnet50", "resnet18"), "help": "By default resnet152."},
    "weights": {
        "type": Path,
        "metavar": "FILE",
        "help": "A .safetensors or .pth file, in place of the hub's.",
    },
    "detector": {"type": Path, "metavar": "FILE", "help": "An ONNX detector, in place of DETR."},
    "device": {"type": _choice("auto", "cuda", "cpu"), "help": "By default a GPU if there is one."},
    "precision": {"type": _choice("auto", "float"), "help": "On a CPU, auto takes int8 if it is faithful."},
    "threads": {"type": click.IntRange(min=1), "help": "CPU threads for each network. By default 1."},
    "cache-dir": {"type": Path, "metavar": "DIR", "help": "Where prepared models are kept."},
}


def model_options(*names: str) -> Callable[[Callable[..., None]], Callable[..., None]]:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for name in reversed(names):
            details: Any = _OPTIONS[name]
            command = click.option(f"--{name}", **details)(command)
        return command

    return decorate


def with_model_options(settings: "Config", **options: Any) -> "Config":
    """Those that were given take the place of the keys in its `model` section."""
    given = {name: value for name, value in options.items() if value is not None}
    return settings.model_copy(update={"model": settings.model.model_copy(update=given)})


def chosen_model(config: Path | None, options: dict[str, Any]) -> "ModelConfig":
    from edge_summarizer.config.loading import load_settings

    return with_model_options(load_settings(config), **options).model
