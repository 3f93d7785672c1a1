"""Whether tuning silences a drawn nuisance: learn on the start of a day, and judge on the rest.

    python -m benchmarks.tuning SCRATCH [--nuisance flag] [--seeds 3]

SCRATCH keeps what was watched, so empty it after a change.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.drawn import judge
from benchmarks.watched import kept, tuned_on, watch
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import load_models
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.tools.scene import Scene
from edge_summarizer.tools.scene.scripts import recurring_day

TAUGHT_SECONDS, SECONDS, SCENE_SEED = 1500, 2700, 41


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--nuisance", default="flag", choices=["flag", "sign", "web"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    scene = Scene(recurring_day(SECONDS, arguments.nuisance, SCENE_SEED), SCENE_SEED)
    day = kept(
        arguments.scratch / arguments.nuisance,
        lambda: watch(scene.samples(640, 360), load_models(ModelConfig(backbone="resnet50"))),
    )
    trails = [each for each in day.results.trails if each.time < TAUGHT_SECONDS]
    taught = replace(day, results=replace(day.results, trails=trails))

    def report(name, policy):
        later = judge(scene, day.picks(policy), TAUGHT_SECONDS)
        missed = f"{len(later.missed)} of {later.events}"
        print(f"| {name} | {len(later.false_times)} | {missed} | {later.pictures} |", flush=True)

    print("| Policy | False pictures | Subjects missed | Pictures |\n|---|---|---|---|")
    report("A new camera", factory_policy())
    tuned = [tuned_on([taught], seed) for seed in range(arguments.seeds)]
    report("With the history, but no tuning", replace(factory_policy(), routine=tuned[0].routine))
    for seed, policy in enumerate(tuned):
        report(f"Tuned, seed {seed}{'' if policy.version else ', not adopted'}", policy)


if __name__ == "__main__":
    main()
