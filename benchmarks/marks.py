"""What three `--wrong` marks do to a drawn nuisance that keeps coming back, and to those who pass it."""

import argparse
from dataclasses import replace

from benchmarks.drawn import judge
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.messages.embedding import compact, expand
from edge_summarizer.models.loading import load_models
from edge_summarizer.select.owner_marks import OwnerMark, OwnerMarks
from edge_summarizer.select.routine import Routine
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summarizer import Summarizer
from edge_summarizer.tools.scene import Scene
from edge_summarizer.tools.scene.scripts import recurring_day
from edge_summarizer.watcher import Watcher

MARKS = 3


def picks_of(scene, models, marks=()):
    policy = replace(factory_policy(), routine=Routine([], marks=OwnerMarks(marks)))
    summarizer = Summarizer(Watcher(*models), policy)
    picks = [pick for sample in scene.samples(640, 360) for pick in summarizer.push(sample).picks]
    return [pick for pick in picks + summarizer.flush(is_end=True).picks if pick.reason == "activity"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--kind", default="flag", choices=["flag", "sign", "web"])
    parser.add_argument("--seconds", type=int, default=1200)
    parser.add_argument("--seed", type=int, default=41)
    arguments = parser.parse_args()
    scene = Scene(recurring_day(arguments.seconds, arguments.kind, arguments.seed), arguments.seed)
    models = load_models(ModelConfig(backbone="resnet50"))
    unmarked = picks_of(scene, models)
    false_times = judge(scene, unmarked).false_times
    wrong = [pick for pick in unmarked if pick.sample.time in false_times][:MARKS]
    if len(false_times) <= MARKS:
        raise SystemExit(f"The nuisance gave only {len(false_times)} pictures. Try more --seconds")
    marks = [
        OwnerMark("wrong", pick.subjects[0].kind, pick.box, expand([compact(pick.feature)])[0])
        for pick in wrong
    ]
    for name, picks in (("No marks", unmarked), ("Three marks", picks_of(scene, models, marks))):
        later = judge(scene, picks, since=wrong[-1].sample.time)
        missed = f"{len(later.missed)} of {later.events} subjects missed"
        print(f"{name}: {len(later.false_times)} false pictures, {missed}")


if __name__ == "__main__":
    main()
