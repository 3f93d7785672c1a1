"""One table of finished `paper train` runs, beside the baselines that give their figures a meaning.

python -m benchmarks.paper_table tvsum.h5 tvsum_splits.json runs/dr-dsn runs/paper runs/priced
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d

from edge_summarizer.tools.paper.dataset import read_videos
from edge_summarizer.tools.paper.json_files import read_scores, read_splits
from edge_summarizer.tools.paper.model import PaperModel, distances
from edge_summarizer.tools.paper.report import deviation
from edge_summarizer.tools.paper.scoring import evaluate, evaluate_people, mean_result
from edge_summarizer.tools.paper.settings import Settings

RANDOM_DRAWS = 5


def print_row(name, folds):
    """`folds` holds each fold's results. Settings were chosen on all videos but the first fold's."""
    means = [mean_result(fold) for fold in folds]
    mean, spread, first = mean_result(means), deviation(means), means[0]
    print(
        f"| {name} | {mean.f:.1f} ± {spread.f:.1f} | {mean.tau:.3f} ± {spread.tau:.3f} "
        f"| {mean.rho:.3f} ± {spread.rho:.3f} | {first.f:.1f} | {first.tau:.3f} | {first.rho:.3f} "
        f"| {', '.join(f'{fold.tau:.3f}' for fold in means)} |",
        flush=True,
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("data", type=Path, help="TVSum from `paper features`, with user_scores")
    parser.add_argument("splits", type=Path)
    parser.add_argument("runs", type=Path, nargs="*", help="folders from `paper train` with these splits")
    arguments = parser.parse_args()
    videos = read_videos(arguments.data, needs=("features", "user_summary"))
    tested = [[videos[key] for key in fold.test] for fold in read_splits(arguments.splits, videos)]
    rng = np.random.default_rng(0)

    def baseline(name, predict, draws=1):
        print_row(name, [[evaluate(v, predict(v), "mean") for v in fold * draws] for fold in tested])

    def untrained(video):
        torch.manual_seed(Settings().seed)
        return PaperModel(Settings(), video.features.shape[1], None).scores(video.features)

    print(
        "| Scores | F | tau | rho | Fold 1: F | tau | rho | tau by fold |\n|---|---|---|---|---|---|---|---|"
    )
    baseline(f"Random, {RANDOM_DRAWS} draws", lambda video: rng.random(len(video.picks)), RANDOM_DRAWS)
    baseline("Constant", lambda video: np.ones(len(video.picks)))
    baseline("The paper's network, untrained", untrained)
    baseline("No network: mean distance", lambda v: gaussian_filter1d(distances(v.features).mean(1), 6) + 2)
    print_row("People", [[evaluate_people(video, "mean") for video in fold] for fold in tested])
    for run in arguments.runs:
        files = [run / f"fold-{number}.scores.json" for number in range(1, len(tested) + 1)]
        folds = [read_scores(path, videos) for path in files if path.exists()]
        name = run.name if len(folds) == len(tested) else f"{run.name}, {len(folds)} of {len(tested)} folds"
        print_row(name, [[evaluate(videos[key], fold[key], "mean") for key in fold] for fold in folds])


if __name__ == "__main__":
    main()
