"""Whether tuning singles out the unusual on a real camera: learn on half the clips, and judge on the rest."""

import argparse
import runpy
from pathlib import Path

from benchmarks.rules import by_nearest_neighbours
from benchmarks.watched import headers, kept, tuned_on, watch
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import load_models
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.video.files import read_samples


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routine", type=Path, help="holds ucsd_ped1/ and score.py")
    parser.add_argument("scratch", type=Path, help="keeps what was watched; empty it after a change")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--backbone", default="resnet50")
    arguments = parser.parse_args()
    models = load_models(ModelConfig(backbone=arguments.backbone))
    videos = sorted(arguments.routine.glob("ucsd_ped1/*.mp4"))
    file = arguments.scratch / f"routine-{arguments.backbone}"
    clips = kept(file, lambda: {video.stem: watch(read_samples(video), models) for video in videos})
    odd, even = (dict(list(clips.items())[first::2]) for first in (0, 1))
    halves = [(list(odd.values()), even), (list(even.values()), odd)]
    score = runpy.run_path(str(arguments.routine / "score.py"))["score"]

    def report(name, picks, adopted=""):
        auc, in_best, in_any = score({clip: headers(its) for clip, its in picks.items()})
        print(f"| {name} | {auc:.2f} | {in_best} | {in_any} | {adopted} |", flush=True)

    print(
        "| Score | AUC | Unusual things in the best 24 | In any picture | Runs adopted |\n" + "|---" * 5 + "|"
    )
    factory = {clip: watched.picks(factory_policy()) for clip, watched in clips.items()}
    report("Factory policy", factory)
    report(
        "15 nearest in place and velocity",
        {
            clip: by_nearest_neighbours(taught, clips[clip], factory[clip])
            for taught, half in halves
            for clip in half
        },
    )
    for seed in range(arguments.seeds):
        tuned = [(tuned_on(taught, seed), half) for taught, half in halves]
        picks = {clip: watched.picks(policy) for policy, half in tuned for clip, watched in half.items()}
        report(f"Tuned, seed {seed}", picks, f"{sum(policy.version for policy, _ in tuned)} of 2")


if __name__ == "__main__":
    main()
