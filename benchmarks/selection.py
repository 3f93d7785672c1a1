"""Event F on labelled footage: `summarize` itself, beside simpler selectors and other programs."""

import argparse
import json
import subprocess
import sys
import tempfile
from dataclasses import dataclass, replace
from itertools import groupby
from pathlib import Path
from statistics import mean

import numpy as np

from benchmarks.footage import TRAINED_ON, Footage, Picks
from benchmarks.rules import GreedyOptimum, PeakRule
from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summary.moments import Moment
from edge_summarizer.summary.watcher import Watcher
from edge_summarizer.training.rollout import mean_greedy_reward, mean_reward, roll_out, watch
from edge_summarizer.video.files import read_samples

PEERS = {"Motion": "motion", "DVR-Scan": "dvr-scan", "ffmpeg scene filter": "ffmpeg-scene"}


@dataclass(frozen=True)
class Row:
    name: str
    f: float
    unseen_f: float
    caught: float
    pictures: float
    empty: float
    reward_share: float | None = None

    def __str__(self) -> str:
        reward = "" if self.reward_share is None else f"{self.reward_share:.2f}"
        counts = " | ".join(f"{count:.0f}" for count in (self.caught, self.pictures, self.empty))
        return f"| {self.name} | {self.f:.3f} | {self.unseen_f:.3f} | {counts} | {reward} |"


def scored(name: str, footage: Footage, *runs: Picks) -> Row:
    """The mean over `runs`."""
    scores = [item for picks in runs for item in footage.scores(picks).items()]
    totals = (
        sum(getattr(s, field) for _, s in scores) / len(runs) for field in ("caught", "pictures", "empty")
    )
    unseen = mean(score.f for scene, score in scores if scene not in TRAINED_ON)
    return Row(name, mean(score.f for _, score in scores), unseen, *totals)


def summarize(footage: Footage, backbone: str) -> Picks:
    picks = {}
    for scene in footage.labels:
        with tempfile.TemporaryDirectory() as out:
            command = [sys.executable, "-m", "edge_summarizer", "summarize", footage.video(scene), "--json"]
            done = subprocess.run(
                [*command, "--backbone", backbone, "--out", out], capture_output=True, check=True
            )
        picks[scene] = [json.loads(line)["media_time"] for line in done.stdout.splitlines()]
    return picks


def other_selectors(footage: Footage, backbone: str) -> list[Row]:
    encoder = load_encoder(ModelConfig(backbone=backbone))
    watched = {scene: watch(Watcher(encoder), read_samples(footage.video(scene))) for scene in footage.labels}
    policies = {"GRU, in this process": factory_policy(), "Greedy optimum of the reward": GreedyOptimum()}
    policies |= {f"Peak rule, within {radius / 5} s": PeakRule(radius) for radius in (3, 5, 7, 10)}
    rows = []
    for name, policy in policies.items():
        steps = {scene: roll_out(policy, seen) for scene, seen in watched.items()}
        picks = {scene: [pick.sample.media_time for pick in step.picks] for scene, step in steps.items()}
        windows = [each for step in steps.values() for each in step.experiences]
        share = mean_reward(policy, windows) / mean_greedy_reward(windows)
        rows.append(replace(scored(name, footage, picks), reward_share=share))
    gate_picks = {scene: largest_of_each_spell(seen) for scene, seen in watched.items()}
    rows.append(scored("Gate alone, one picture per spell of activity", footage, gate_picks))
    rows += [uniform(footage, interval) for interval in (2, 5, 10, 20)]
    for name, file in PEERS.items():
        rows.append(
            scored(name, footage, json.loads((footage.folder / "peers" / f"{file}.json").read_text()))
        )
    return rows


def largest_of_each_spell(watched: list) -> list[float]:
    moments = [seen for seen in watched if isinstance(seen, Moment)]
    spells = (spell for is_active, spell in groupby(moments, lambda m: bool(m.sightings)) if is_active)
    return [
        max(spell, key=lambda m: sum(each.share for each in m.sightings)).sample.media_time
        for spell in spells
    ]


def uniform(footage: Footage, interval: int) -> Row:
    runs = [
        {scene: np.arange(phase, labels["seconds"], interval) for scene, labels in footage.labels.items()}
        for phase in np.linspace(0, interval, 10, endpoint=False)
    ]
    return scored(f"Every {interval} s", footage, *runs)


def plot(rows: list[Row], file: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(8, 4.5), layout="constrained")
    axes = figure.subplots()
    for prefix, label in (("Every", "Uniform, every 20 to 2 s"), ("Peak", "Peak rule, within 2 to 0.6 s")):
        line = [row for row in rows if row.name.startswith(prefix)]
        axes.plot([row.pictures for row in line], [row.caught for row in line], ".-", label=label)
    single = [row for row in rows if row.name.startswith(("`summarize`", "Greedy", "Gate", *PEERS))]
    for row, marker in zip(single, "*xs^vD", strict=True):
        axes.plot(
            row.pictures,
            row.caught,
            marker,
            markersize=13 if marker == "*" else 7,
            label=row.name.replace("`", ""),
        )
    axes.set(xscale="log", xlabel="Pictures sent", ylabel="Events caught", ylim=(0, None))
    axes.xaxis.set_major_formatter("{x:.0f}")
    axes.grid(alpha=0.3)
    axes.legend(loc="lower right", fontsize=8)
    figure.savefig(file, dpi=100)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path)
    parser.add_argument("--backbone", default="resnet50")
    parser.add_argument("--quick", action="store_true", help="only summarize")
    parser.add_argument("--plot", type=Path, help="where to draw events caught against pictures sent")
    arguments = parser.parse_args()
    footage = Footage(arguments.footage)
    picks = summarize(footage, arguments.backbone)
    for scene, score in footage.scores(picks).items():
        print(f"{scene:26} F {score.f:.2f}  {score}")
    rows = [scored(f"`summarize` (GRU, {arguments.backbone})", footage, picks)]
    if not arguments.quick:
        rows += other_selectors(footage, arguments.backbone)
        if arguments.plot:
            plot(rows, arguments.plot)
    print(
        "\n| Selector | Event F | Untrained scenes | Caught | Pictures | Empty | Reward |\n"
        + "|---" * 7
        + "|"
    )
    print(*rows, sep="\n")


if __name__ == "__main__":
    main()
