"""Whether a camera learns to pass over a drawn nuisance: it learns on the start of a day, and then goes on.

    python -m benchmarks.tuning SCRATCH [--nuisance flag] [--seeds 3]

SCRATCH keeps what was watched, so empty it after a change.
"""

import argparse
from dataclasses import replace
from pathlib import Path

from benchmarks.drawn import judge
from benchmarks.watched import Watched, kept, tuned_on
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import load_models
from edge_summarizer.select.routine import Routine
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.tools.scene import Scene
from edge_summarizer.tools.scene.scripts import recurring_day
from edge_summarizer.watcher import Watcher

TAUGHT_SECONDS, SECONDS, SCENE_SEED = 2400, 3600, 42


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("scratch", type=Path)
    parser.add_argument("--nuisance", default="flag", choices=["flag", "sign", "web"])
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    scene = Scene(recurring_day(SECONDS, arguments.nuisance, SCENE_SEED), SCENE_SEED)
    models = load_models(ModelConfig(backbone="resnet50"))

    def watched(name, start, end, routine=None):
        def watch():
            watcher, found = Watcher(*models), Watched()
            watcher.visit_filter.routine = routine or Routine([])
            for sample in scene.samples(640, 360):
                if start <= sample.time < end:
                    found.push(watcher, sample)
            return found.finish(watcher)

        return kept(arguments.scratch / arguments.nuisance / name, watch)

    def report(name, later, policy):
        picks = [each for each in later.picks(policy) if each.reason == "activity"]
        judged, arrivals = judge(scene, picks, TAUGHT_SECONDS), later.results.passages
        arrived = sum(each.event == "arrived" for each in arrivals)
        missed = f"{len(judged.missed)} of {judged.events}"
        print(f"| {name} | {len(judged.false_times)} | {arrived} | {missed} |", flush=True)

    tuned = [tuned_on([watched("taught", 0, TAUGHT_SECONDS)], seed) for seed in range(arguments.seeds)]
    routine = tuned[0].routine
    new = watched("new", TAUGHT_SECONDS, SECONDS)
    filtered = watched("filtered", TAUGHT_SECONDS, SECONDS, routine)
    print("| Camera | False pictures | Arrivals announced | Subjects missed |\n|---|---|---|---|")
    report("New", new, factory_policy())
    report("With its history", filtered, replace(factory_policy(), routine=routine))
    for seed, policy in enumerate(tuned):
        report(f"Tuned too, seed {seed}{'' if policy.version else ', not adopted'}", filtered, policy)
        report("Tuned, but with no filter", new, policy)


if __name__ == "__main__":
    main()
