"""A real daemon on a drawn yard with a flag, in real time: idle run, adoption, new scores, and a restart."""

import argparse
import tempfile
import time
from dataclasses import replace
from pathlib import Path
from statistics import median

from benchmarks.drawn import touches
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.samples import Box
from edge_summarizer.tools.scene import Nuisance, Scene, Script, ScriptedVisit, write_video
from tests.support.daemons import Daemon, write_config

SEED = 44
TAUGHT_SECONDS, IDLE_SECONDS, JUDGED_SECONDS = 1200, 150, 150
ODDITIES = {2: ScriptedVisit("van", 0, 5, "path"), 5: ScriptedVisit("person", 0, 4, runs=True)}


def scene_of(seconds, starts, oddities):
    visits = [
        replace(oddities[start], start=start, is_unusual=True)
        if start in oddities
        else ScriptedVisit("person", start, 7, leftward=bool(number % 2), look=start)
        for number, start in enumerate(starts)
    ]
    return Scene(Script(seconds, visits, [Nuisance("flag", 0, seconds, at=0.3)]), SEED)


def play(folder, scene):
    """Each keyframe of the daemon, with the event that it shows, if any."""
    clip = write_video(scene, folder / "yard.mp4", width=640, height=360, fps=5)
    model, finetune = ModelConfig(backbone="resnet50"), {"enabled": True, "idle_seconds": 10}
    with Daemon(write_config(folder, {"url": str(clip)}, model, finetune=finetune)) as daemon:
        daemon.wait_for(lambda: daemon.messages("keyframe"))
        end = time.monotonic() + scene.script.seconds + 10
        daemon.wait_for(
            lambda: daemon.messages("keyframe") and time.monotonic() > end, scene.script.seconds + 60
        )
        print(*(line for line in daemon.log.splitlines() if "Fine-tuning" in line), sep="\n")
        headers = [header for _, header, _ in daemon.messages("keyframe") if header["subjects"]]
    return [
        (
            each,
            next(
                (
                    event
                    for event in scene.events
                    if touches(event.box(each["media_time"]), Box(*each["box"]))
                ),
                None,
            ),
        )
        for each in headers
    ]


def report(name, scene, keyframes, since, until):
    shown = [(header, event) for header, event in keyframes if since <= header["media_time"] < until]
    events = [event for event in scene.events if since <= event.start < until]
    best = [max((header["score"] for header, its in shown if its is event), default=None) for event in events]
    usual, odd = (
        [
            score
            for score, event in zip(best, events, strict=True)
            if score and event.visit.is_unusual == which
        ]
        for which in (False, True)
    )
    junk = sum(event is None for _, event in shown) * 60 / (until - since)
    policies = sorted({header["policy"] for header, _ in shown})
    print(
        f"| {name} | {policies} | {best.count(None)} of {len(events)} | {junk:.1f} "
        f"| {median(usual):.2f} | {odd} |"
    )


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    since = TAUGHT_SECONDS + IDLE_SECONDS
    judged = range(5, JUDGED_SECONDS - 10, 20)
    starts = [*range(5, TAUGHT_SECONDS - 10, 13), *(since + start for start in judged)]
    first = scene_of(
        since + JUDGED_SECONDS, starts, {since + judged[at]: visit for at, visit in ODDITIES.items()}
    )
    second = scene_of(JUDGED_SECONDS, judged, {judged[at]: visit for at, visit in ODDITIES.items()})
    with tempfile.TemporaryDirectory() as folder:
        before, after = play(Path(folder), first), play(Path(folder), second)
    print("| When | Policies | Missed | False pictures a minute | Routine's median | Unusual |")
    report("Before", first, before, 0, TAUGHT_SECONDS)
    report("After the idle spell", first, before, since, since + JUDGED_SECONDS)
    report("After a restart", second, after, 0, JUDGED_SECONDS)


if __name__ == "__main__":
    main()
