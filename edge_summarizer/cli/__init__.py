"""The `edge-summarizer` command. Each module in `commands` is one subcommand, imported when called."""

import importlib
import logging
import os
import pkgutil
import sys
from contextlib import suppress
from pathlib import Path

import click

from edge_summarizer import __version__
from edge_summarizer.cli import commands
from edge_summarizer.errors import UserError


class LazyCommands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(module.name.replace("_", "-") for module in pkgutil.iter_modules(commands.__path__))

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        name = cmd_name.replace("-", "_")
        command: click.Command = getattr(importlib.import_module(f"{commands.__name__}.{name}"), name)
        return command


@click.group(cls=LazyCommands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(__version__)
def cli() -> None:
    """Turn a surveillance camera's day into the few pictures that matter."""


def _forbid_core_dumps() -> None:
    """One would hold passwords, keys and pictures. Child processes inherit both settings."""
    if sys.platform == "win32":
        return
    # By name, so that the import contract can forbid it to everything that an office runs.
    resource = importlib.import_module("resource")
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # The kernel ignores that limit when it pipes dumps to a crash reporter. This leaves the memory out.
    with suppress(OSError):
        Path("/proc/self/coredump_filter").write_text("0")


def main() -> None:
    _forbid_core_dumps()
    if not os.isatty(2):
        os.environ.update(TQDM_DISABLE="1", HF_HUB_DISABLE_PROGRESS_BARS="1")
    # Our matrices are small: more BLAS threads would only spin, once per camera.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    logging.basicConfig(format="%(levelname)s %(message)s")
    logging.getLogger("edge_summarizer").setLevel(logging.INFO)
    try:
        cli(prog_name="edge-summarizer")
    except UserError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(error.exit_code)
    except ModuleNotFoundError as error:
        advice = "An office install lacks this command: see 'Kinds of install' in docs/deployment.md"
        click.echo(f"Error: {error}. {advice}", err=True)
        sys.exit(1)
    except OSError as error:
        click.echo(f"Error: {error}", err=True)
        sys.exit(1)
