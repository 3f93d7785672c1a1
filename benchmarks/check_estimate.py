"""Sets the load that `check` estimates beside that of the daemon, on the same looped stream.

python -m benchmarks.check_estimate FOOTAGE SCRATCH

The streams are those of `benchmarks.cost`. It fails if an estimate is off by more than a fifth of the
measured load, or if `check` is wrong about keeping up.
"""

import re
import tempfile
import time
from itertools import product
from pathlib import Path

import click
import psutil

from benchmarks.cost.live import served
from benchmarks.cost.streams import Streams
from edge_summarizer.config.schema import Backbone, ModelConfig
from tests.support.daemons import Daemon, run_command, write_config

SETTLING_SECONDS = 10
ALLOWED_SHARE = 0.2
# A daemon that keeps up on the whole still drops a few samples in a burst.
TOLERATED_LOSS = 0.05


def run_daemon(config: Path, seconds: float) -> tuple[float, float]:
    """Its cores, and the share of its samples that it dropped."""
    with Daemon(config) as daemon:
        daemon.wait_for(lambda: daemon.metric("camera_up"))
        time.sleep(SETTLING_SECONDS)
        process = psutil.Process(daemon.process.pid)
        process.cpu_percent()
        time.sleep(seconds)
        cores = process.cpu_percent() / 100
        return cores, daemon.metric("frames_dropped_total") / daemon.metric("frames_sampled_total")


def compare(streams: Streams, scene: str, has_two: bool, model: ModelConfig, seconds: float) -> bool:
    """Prints one row, and says whether `check` was right."""
    with tempfile.TemporaryDirectory() as name, served(streams, scene) as (main, sub, _):
        camera = {"url": sub, "picture_url": main} if has_two else {"url": main}
        config = write_config(Path(name), camera, model)
        report = run_command("check", config, "--snapshot", Path(name, "view.jpg"), check=True).stdout
        measured, lost = run_daemon(config, seconds)
    estimated = float(re.search(rf"([\d.]+) (of a core )?when {scene}", report)[1])
    keeps_up = scene == "quiet" or "only when quiet" not in report
    cells = f"{estimated:.2f} | {measured:.3f} | {'yes' if keeps_up else 'no'} | {lost:.0%}"
    print(f"| {scene} | {1 + has_two} | {cells} |", flush=True)
    return abs(estimated - measured) <= ALLOWED_SHARE * measured and keeps_up == (lost <= TOLERATED_LOSS)


@click.command(help=__doc__)
@click.argument("footage", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("scratch", type=click.Path(resolve_path=True, path_type=Path))
@click.option("--backbone", default="resnet50")
@click.option("--weights", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--seconds", default=40.0)
def main(footage: Path, scratch: Path, backbone: Backbone, weights: Path | None, seconds: float) -> None:
    scratch.mkdir(parents=True, exist_ok=True)
    streams, model = Streams(footage, scratch), ModelConfig(backbone=backbone, weights=weights)
    print(
        "| Scene | Streams | Estimated cores | Measured | Keeps up, by `check` | Dropped |\n"
        + "|---" * 6
        + "|"
    )
    cases = product(("quiet", "busy"), (False, True))
    if wrong := sum(not compare(streams, *case, model, seconds) for case in cases):
        raise click.ClickException(f"{wrong} of the estimates are wrong")


if __name__ == "__main__":
    main()
