"""Sets the load that `check` estimates beside that of the daemon, on the same looped stream.

python -m benchmarks.check_estimate QUIET_VIDEO BUSY_VIDEO

Both are H.264 files with no B-frames, of one size and rate. It fails if an estimate is off by more than
half of the measured load plus 0.03 cores, or if `check` is wrong about keeping up.
"""

import re
import tempfile
import time
from pathlib import Path

import click
import psutil

from edge_summarizer.config.schema import Backbone, ModelConfig
from tests.support.daemons import Daemon, run_command, write_config
from tests.support.rtsp import MediaMtx, Publisher

SETTLING_SECONDS = 10
ALLOWED_SHARE, ALLOWED_CORES = 0.5, 0.03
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


@click.command(help=__doc__)
@click.argument("videos", nargs=2, type=click.Path(exists=True, path_type=Path))
@click.option("--backbone", default="resnet50")
@click.option("--weights", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.option("--seconds", default=60.0)
def main(videos: tuple[Path, Path], backbone: Backbone, weights: Path | None, seconds: float) -> None:
    print(
        "| Scene | Estimated cores | Measured cores | Keeps up, by `check` | Dropped |\n" + "|---" * 5 + "|"
    )
    wrong = []
    for scene, video in zip(("quiet", "busy"), videos, strict=True):
        with (
            tempfile.TemporaryDirectory() as name,
            MediaMtx(Path(name)) as server,
            Publisher(video, server.url()),
        ):
            config = write_config(
                Path(name), {"url": server.url()}, ModelConfig(backbone=backbone, weights=weights)
            )
            report = run_command("check", config, "--snapshot", Path(name, "view.jpg"), check=True).stdout
            measured, lost = run_daemon(config, seconds)
        estimated = float(re.search(rf"([\d.]+) (of a core )?when {scene}", report)[1])
        keeps_up = scene == "quiet" or "only when quiet" not in report
        print(f"| {scene} | {estimated:.2f} | {measured:.2f} | {'yes' if keeps_up else 'no'} | {lost:.0%} |")
        is_close = abs(estimated - measured) <= ALLOWED_SHARE * measured + ALLOWED_CORES
        if not is_close or keeps_up != (lost <= TOLERATED_LOSS):
            wrong.append(scene)
    if wrong:
        raise click.ClickException(f"the estimate is wrong for: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
