"""False keyframes and missed subjects in a drawn hour that holds every nuisance."""

import argparse

from benchmarks.drawn import judge
from benchmarks.watched import watch
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import load_models
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.tools.scene import Scene
from edge_summarizer.tools.scene.scripts import hard_nuisances, nuisance_hour


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("seeds", nargs="+", type=int)
    parser.add_argument("--backbone", default="resnet50")
    parser.add_argument(
        "--hard", action="store_true", help="20 minutes of drops, insects, headlights and the like"
    )
    arguments = parser.parse_args()
    models = load_models(ModelConfig(backbone=arguments.backbone))
    for seed in arguments.seeds:
        scene = Scene((hard_nuisances if arguments.hard else nuisance_hour)(seed), seed)
        result = judge(scene, watch(scene.samples(640, 360), models).picks(factory_policy()))
        print(
            f"seed {seed}: caught {result.events - len(result.missed)} of {result.events}, "
            f"{result.pictures} keyframes, {len(result.false_times)} false, {result.repeats} repeats",
            flush=True,
        )
        for time in result.false_times:
            print(f"  false at {time:.1f} s: {nuisances_at(scene, time)}")
        for event in result.missed:
            print(f"  missed a {event.visit.kind} at {event.start:.0f} s: {nuisances_at(scene, event.start)}")


def nuisances_at(scene: Scene, time: float) -> str:
    return (
        ", ".join(each.kind for each in scene.script.nuisances if each.start <= time <= each.end + 10)
        or "calm"
    )


if __name__ == "__main__":
    main()
