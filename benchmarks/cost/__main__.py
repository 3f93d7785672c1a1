"""What a camera costs, beside other ways to watch it. docs/benchmarks.md has the results.

    python -m benchmarks.cost FOOTAGE SCRATCH [CASE...]

FOOTAGE holds the folders cdnet_office, cdnet_pedestrians and pets2009_s2l1, each with a file called video.*.
The case i-frames also reads each folder's events.json.
SCRATCH keeps the streams made from them. It needs the programs ffmpeg, mediamtx and motion, and takes in
DVR-Scan if it is installed. All cases together take about 20 minutes, on a host with nothing else to do.
"""

import os
import sys
from functools import partial
from pathlib import Path

import click

from benchmarks.cost import i_frames, live, offline
from benchmarks.cost.streams import CYCLE_SECONDS, Streams
from benchmarks.deepened import deepened_resnet152
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import load_models

CASES = {
    "quiet": partial(live.side_by_side, kind="quiet"),
    "active": partial(live.side_by_side, kind="5% active"),
    "busy": partial(live.side_by_side, kind="busy"),
    "twenty": live.many_cameras,
    "memory": live.memory,
    "restart": live.restart,
    "speed": offline.speed,
    "growth": offline.growth,
    "trainer": offline.trainer,
    "i-frames": i_frames.only_i_frames,
}


@click.command(help=__doc__)
@click.argument("footage", type=click.Path(exists=True, resolve_path=True, path_type=Path))
@click.argument("scratch", type=click.Path(resolve_path=True, path_type=Path))
@click.argument("cases", nargs=-1, type=click.Choice(list(CASES)))
@click.option(
    "--weights", type=click.Path(resolve_path=True, path_type=Path), help="Else ResNet-50, deepened."
)
@click.option("--backbone", default="resnet152")
@click.option("--precision", type=click.Choice(["auto", "float"]), default="auto")
@click.option("--seconds", default=CYCLE_SECONDS, help="How long each stream is watched.")
@click.option("--dvr-scan", default="dvr-scan", help="Install it in an environment of its own.")
def main(
    footage: Path,
    scratch: Path,
    cases: tuple,
    weights: Path | None,
    backbone: str,
    precision: str,
    seconds: int,
    dvr_scan: str,
) -> None:
    sys.stdout.reconfigure(line_buffering=True)
    scratch.mkdir(parents=True, exist_ok=True)
    streams = Streams(footage, scratch)
    weights = weights or (deepened_resnet152() if backbone == "resnet152" else None)
    model = ModelConfig(backbone=backbone, weights=weights, device="cpu", precision=precision)
    print(
        f"{backbone} with {weights or 'the weights from the hub'}, in {load_models(model).encoder.precision}"
    )
    setup = live.Setup(streams, model, seconds, dvr_scan)
    for name in cases or CASES:
        print(f"\n## {name}, from a load average of {os.getloadavg()[0]:.1f}\n")
        CASES[name](setup)


if __name__ == "__main__":
    main()
