"""What three marks do to the subjects that come after them.

    python -m benchmarks.marks wrong [--nuisance flag] [--seconds 600]
    python -m benchmarks.marks kind FOOTAGE SCRATCH

`wrong` marks a drawn nuisance, which people walk past and stop at. `kind` renames subjects of real cameras.
Its SCRATCH may be that of benchmarks.selection.
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from benchmarks.drawn import judge
from benchmarks.footage import HELD_OUT, Footage
from benchmarks.watched import kept, watch
from edge_summarizer.arrays import projected
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.messages.embedding import COMPACT_WIDTH, compact, expand
from edge_summarizer.models.loading import load_models
from edge_summarizer.select.owner_marks import OwnerMark, OwnerMarks
from edge_summarizer.select.routine import Routine
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summarizer import Summarizer
from edge_summarizer.tools.scene import Scene
from edge_summarizer.tools.scene.scripts import recurring_day
from edge_summarizer.video.files import read_samples
from edge_summarizer.watcher import Watcher

MARKS = 3
MODEL = ModelConfig(backbone="resnet50")


def mark_on(pick, verdict):
    return OwnerMark(verdict, pick.subjects[0].kind, pick.box, expand([compact(pick.feature)])[0])


def wrong(arguments):
    """Two cameras watch the same day, and one is given a mark on each of the first three false pictures."""
    scene = Scene(recurring_day(arguments.seconds, arguments.nuisance, arguments.seed), arguments.seed)
    models, marks, since = load_models(MODEL), [], None
    unmarked, marked = (Summarizer(Watcher(*models), factory_policy()) for _ in range(2))
    picks = {unmarked: [], marked: []}
    for sample in scene.samples(640, 360):
        for summarizer, its in picks.items():
            its += [each for each in summarizer.push(sample).picks if each.reason == "activity"]
        if len(marks) < MARKS:
            false_times = judge(scene, picks[unmarked]).false_times[:MARKS]
            marks = [mark_on(each, "wrong") for each in picks[unmarked] if each.sample.time in false_times]
            if len(marks) >= MARKS:
                since = sample.time
                marked.adopt(replace(factory_policy(), routine=Routine([], marks=OwnerMarks(marks))))
    if since is None:
        raise SystemExit(f"The nuisance gave only {len(marks)} pictures. Try more --seconds")
    for name, summarizer in (("No marks", unmarked), ("Three marks", marked)):
        later = judge(scene, picks[summarizer] + summarizer.flush(is_end=True).picks, since)
        missed = f"{len(later.missed)} of {later.events} subjects missed"
        print(f"{name}: {len(later.false_times)} false pictures after {since:.0f} s, {missed}")


def subjects_of(watched):
    """By kind, the embeddings of each subject. As in a running camera, any one of them may match a mark."""
    embeddings, kinds = defaultdict(dict), {}
    for seen in watched.seen:
        for each in getattr(seen, "sightings", ()):
            embeddings[each.subject.id][id(each.embedding)] = each.embedding
            kinds[each.subject.id] = each.subject.kind
    found = defaultdict(dict)
    for subject, its in embeddings.items():
        found[kinds[subject]][subject] = [projected(each, COMPACT_WIDTH) for each in its.values()]
    return found


def renamed(marks, subjects):
    count = sum(any(marks.kind_of("vehicle", each) != "vehicle" for each in its) for its in subjects)
    return f"{count} of {len(subjects)}"


def kind(arguments):
    """A camera's first three vehicles are renamed. People stand for others that might be called a vehicle."""
    footage, models = Footage(arguments.footage), cache(partial(load_models, MODEL))

    def watched(scene):
        file = arguments.scratch / "ours" / scene
        return kept(file, lambda: watch(read_samples(footage.video(scene)), models()))

    scenes = {scene: watched(scene) for scene in footage.tracks}
    subjects = {scene: subjects_of(its) for scene, its in scenes.items()}
    people = [its for each in subjects.values() for its in each["person"].values()]
    print("| Camera | Later vehicles that are renamed | People of all cameras who would be |\n|---|---|---|")
    for scene, its in subjects.items():
        if len(its["vehicle"]) > 2 * MARKS:
            picks = scenes[scene].picks(factory_policy())
            leaders = {each.subjects[0].id: each for each in picks if each.reason == "activity"}
            chosen = [subject for subject in leaders if leaders[subject].subjects[0].kind == "vehicle"][
                :MARKS
            ]
            marks = OwnerMarks([mark_on(leaders[subject], "other") for subject in chosen])
            later = [looks for subject, looks in its["vehicle"].items() if subject not in chosen]
            name = scene + " (held out)" * (scene in HELD_OUT)
            print(f"| {name} | {renamed(marks, later)} | {renamed(marks, people)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parts = parser.add_subparsers(required=True)
    drawn, real = parts.add_parser("wrong"), parts.add_parser("kind")
    drawn.add_argument("--nuisance", default="flag", choices=["flag", "sign", "web"])
    drawn.add_argument("--seconds", type=int, default=600)
    drawn.add_argument("--seed", type=int, default=41)
    drawn.set_defaults(run=wrong)
    real.add_argument("footage", type=Path)
    real.add_argument("scratch", type=Path)
    real.set_defaults(run=kind)
    arguments = parser.parse_args()
    arguments.run(arguments)


if __name__ == "__main__":
    main()
