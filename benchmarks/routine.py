"""Whether the score singles out the unusual on a real camera: learn on half the clips, judge on the rest."""

import argparse
import runpy
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

from benchmarks.rules import by_nearest_neighbours, conduct_in
from benchmarks.watched import headers, kept, tuned_on, watch
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import load_models
from edge_summarizer.select.routine import PastVisit, Routine
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.video.files import read_samples

COLUMNS = (
    "Score | AUC | Unusual things in the best 24 | In any picture | Pictures | Named but unsent | Adopted"
)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("routine", type=Path, help="holds ucsd_ped1/ and score.py")
    parser.add_argument("scratch", type=Path, help="keeps what was watched; empty it after a change")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--backbone", default="resnet50")
    arguments = parser.parse_args()
    models = cache(partial(load_models, ModelConfig(backbone=arguments.backbone)))
    videos = sorted(arguments.routine.glob("ucsd_ped1/*.mp4"))

    def watched(video):
        file = arguments.scratch / arguments.backbone / video.stem
        return kept(file, lambda: watch(read_samples(video), models()))

    clips = {video.stem: watched(video) for video in videos}
    odd, even = (dict(list(clips.items())[first::2]) for first in (0, 1))
    halves = [(list(odd.values()), even), (list(even.values()), odd)]
    score = runpy.run_path(str(arguments.routine / "score.py"))["score"]

    def report(name, picks, adopted=""):
        auc, in_best, in_any = score({clip: headers(its) for clip, its in picks.items()})
        sent = [(clip, pick) for clip, its in picks.items() for pick in its if pick.reason == "activity"]
        shown = {(clip, each.id) for clip, pick in sent for each in pick.subjects}
        unshown = f"{len(named - shown)} of {len(named)}"
        print(
            f"| {name} | {auc:.2f} | {in_best} | {in_any} | {len(sent)} | {unshown} | {adopted} |", flush=True
        )

    def picks_under(policies):
        pairs = zip(policies, halves, strict=True)
        return {clip: watched.picks(policy) for policy, (_, half) in pairs for clip, watched in half.items()}

    named = {
        (clip, each.subject.id)
        for clip, watched in clips.items()
        for seen in watched.seen
        for each in getattr(seen, "sightings", ())
        if each.subject.kind != "other"
    }
    print(f"| {COLUMNS} |\n" + "|---" * 7 + "|")
    factory = picks_under([factory_policy()] * 2)
    report("No history", factory)
    report(
        "15 nearest in place and velocity",
        {
            clip: by_nearest_neighbours(known, clips[clip], factory[clip])
            for known, half in [(conduct_in(taught), half) for taught, half in halves]
            for clip in half
        },
    )
    histories = [
        [PastVisit(trail.rows) for each in taught for trail in each.results.trails] for taught, _ in halves
    ]
    direct = [replace(factory_policy(), routine=Routine(each)) for each in histories]
    report("The history's score, with no tuning", picks_under(direct))
    for seed in range(arguments.seeds):
        tuned = [tuned_on(taught, seed) for taught, _ in halves]
        report(f"Tuned, seed {seed}", picks_under(tuned), f"{sum(each.version for each in tuned)} of 2")


if __name__ == "__main__":
    main()
