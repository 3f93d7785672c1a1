"""What tuning does on drawn days and on labelled footage, beside the factory policy."""

import argparse
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from benchmarks import budget
from benchmarks.drawn import judge, touches
from benchmarks.footage import Footage
from benchmarks.rules import by_nearest_neighbours
from benchmarks.watched import Watched, headers, kept, teach, tuned_on, watch
from edge_summarizer.config.schema import BudgetConfig, ModelConfig
from edge_summarizer.models.loading import load_models
from edge_summarizer.samples import Box
from edge_summarizer.select.steps import Step
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.tools.scene import Scene, SceneSample
from edge_summarizer.tools.scene.scripts import recurring_day, routine_day
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.video.files import read_samples

SIZE = (640, 360)
TAUGHT_SECONDS, JUDGED_SECONDS = 1200, 720
ROUTINE_SECONDS = 1800
SUBJECTS_PER_HOUR = 300
TILE = 128


def watched_scene(arguments, name, scene):
    models = load_models(ModelConfig(backbone="resnet50"))
    return kept(arguments.scratch / name, lambda: watch(scene.samples(*SIZE), models))


def part(watched, since, until):
    seen = [each for each in watched.seen if since <= each.sample.time < until]
    trails = [
        each for each in watched.step.trails if since <= each.time and each.time + len(each.rows) / 5 < until
    ]
    return Watched(seen, Step(trails=trails), watched.view)


def nuisances(arguments):
    """A nuisance that keeps coming back: taught on the first part of a day, judged on the rest."""
    print("| Nuisance | Seed | Adopted | False pictures | Subjects | Missed |\n" + "|---" * 6 + "|")
    for kind in arguments.kinds:
        for seed in arguments.seeds:
            scene = Scene(recurring_day(TAUGHT_SECONDS + JUDGED_SECONDS, kind, seed), seed)
            watched = watched_scene(arguments, f"{kind}-{seed}", scene)
            policy = tuned_on([part(watched, 0, TAUGHT_SECONDS)], seed)
            before, after = (
                judge(scene, watched.picks(each), TAUGHT_SECONDS) for each in (factory_policy(), policy)
            )
            false, missed = (
                f"{len(getattr(before, name))} to {len(getattr(after, name))}"
                for name in ("false_times", "missed")
            )
            print(
                f"| {kind} | {seed} | {bool(policy.version)} | {false} | {after.events} | {missed} |",
                flush=True,
            )


def routine_days(arguments):
    """Half an hour to learn from, and another in the same yard that is rich in the unusual."""
    yard = arguments.seeds[0]
    taught = Scene(routine_day(ROUTINE_SECONDS, yard), yard)
    judged = Scene(routine_day(ROUTINE_SECONDS, yard + 1, unusual_share=0.25), yard)
    return (
        watched_scene(arguments, f"taught-{yard}", taught),
        judged,
        watched_scene(arguments, f"judged-{yard}", judged),
    )


def scores_by_event(scene, picks):
    """Each event, with the times from its start and the scores of the pictures that show it."""
    return [
        (
            event,
            [
                (pick.sample.time - event.start, pick.score)
                for pick in picks
                if pick.subjects and touches(event.box(pick.sample.time), pick.box)
            ],
        )
        for event in scene.events
    ]


def unusual(arguments):
    """The scores are real. The day that the budget meets is those visits, drawn again with 2% unusual."""
    taught, scene, watched = routine_days(arguments)
    factory = watched.picks(factory_policy())
    rows = {
        "Factory policy": factory,
        "15 nearest in place and velocity": by_nearest_neighbours([taught], watched, factory),
    }
    rows |= {f"Tuned, seed {seed}": watched.picks(tuned_on([taught], seed)) for seed in arguments.seeds}
    print("| Score | AUC | Unusual subjects sent | Budget spent | Longest silence |\n" + "|---" * 5 + "|")
    for name, picks in rows.items():
        events = scores_by_event(scene, picks)
        odd, usual = (
            [its for event, its in events if event.visit.is_unusual == which] for which in (True, False)
        )
        best_odd, best_usual = (
            [max((score for _, score in its), default=0) for its in group] for group in (odd, usual)
        )
        auc = (np.sign(np.subtract.outer(best_odd, best_usual)).mean() + 1) / 2
        rng, day = np.random.default_rng(0), []
        for time in np.cumsum(rng.exponential(3600 / SUBJECTS_PER_HOUR, 24 * SUBJECTS_PER_HOUR)):
            is_odd = rng.random() < 0.02
            group = odd if is_odd else usual
            its = sorted(group[rng.integers(len(group))], key=lambda picture: -picture[1])
            # An unusual subject counts as sent by its best picture, and as lost if it has none.
            day += [
                (time + after, score, 50_000, is_odd and not rank)
                for rank, (after, score) in enumerate(its or [(0, 0)])
            ]
        figures = budget.measure(day, BudgetConfig(keyframes_per_hour=SUBJECTS_PER_HOUR // 10))
        spending = f"{figures.spent:.0%} | {figures.longest_silence_seconds / 60:.0f} min"
        print(f"| {name} | {auc:.2f} | {figures.unusual_sent:.0%} | {spending} |")
    if arguments.picture:
        draw_extremes(scene, picks, arguments.picture)


def draw_extremes(scene, picks, file, count=8):
    ranked = sorted((pick for pick in picks if pick.subjects), key=lambda pick: -pick.score)
    sheet = Image.new("RGB", (count * TILE, 2 * TILE))
    for index, pick in enumerate(ranked[:count] + ranked[-count:]):
        around = Box(*np.clip(pick.box.grown(0.3), 0, 1))
        tile = Image.fromarray(SceneSample(scene, pick.sample.time, 1280, 720).crop(around, TILE))
        ImageDraw.Draw(tile).text(
            (4, 2), f"{pick.score:.2f}", font_size=18, stroke_width=2, stroke_fill="black"
        )
        sheet.paste(tile, (index % count * TILE, index // count * TILE))
    sheet.save(file, quality=80)


def drift(arguments):
    """Run after run in one folder, each after another few minutes of the taught day."""
    taught, scene, watched = routine_days(arguments)
    print("| Run | Policy | Pictures | Event F |\n" + "|---" * 4 + "|")
    with tempfile.TemporaryDirectory() as scratch:
        for run in range(arguments.runs + 1):
            if run:
                since = run % 5 * ROUTINE_SECONDS / 5
                teach(Path(scratch), [part(taught, since, since + ROUTINE_SECONDS / 5)], seed=run)
            policy = LearningFolder(Path(scratch)).policy("any")
            result = judge(scene, watched.picks(policy))
            print(f"| {run} | {policy.version} | {result.pictures} | {result.f:.3f} |", flush=True)


def footage(arguments):
    """Each labelled scene is tuned on itself."""
    labelled, models = Footage(arguments.footage), load_models(ModelConfig(backbone="resnet50"))
    scenes = {
        scene: kept(arguments.scratch / scene, partial(watch, read_samples(labelled.video(scene)), models))
        for scene in labelled.labels
    }
    print(
        "| Policy | Cameras tuned | Pooled F | Caught | Named subjects that lost their picture |\n"
        + "|---" * 5
        + "|"
    )
    before = None
    for seed in (None, *arguments.seeds):
        policies = {
            scene: tuned_on([its], seed) if seed and its.view else factory_policy()
            for scene, its in scenes.items()
        }
        picks = {scene: scenes[scene].picks(its) for scene, its in policies.items()}
        score = labelled.pooled({scene: headers(its) for scene, its in picks.items()})
        shown = {
            (scene, each.id): each.kind
            for scene, its in picks.items()
            for pick in its
            for each in pick.subjects
        }
        before = before or {subject for subject, kind in shown.items() if kind != "other"}
        name, tuned = (
            f"Tuned, seed {seed}" if seed else "Factory",
            sum(its.version for its in policies.values()),
        )
        lost = f"{len(before - shown.keys())} of {len(before)}"
        print(f"| {name} | {tuned} | {score.f:.3f} | {score.caught} | {lost} |", flush=True)


def main() -> None:
    parts = {each.__name__: each for each in (nuisances, unusual, drift, footage)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("part", choices=parts)
    parser.add_argument("scratch", type=Path, help="keeps what was watched; empty it after a change")
    parser.add_argument("--seeds", nargs="+", type=int, default=[41, 42, 43])
    parser.add_argument("--kinds", nargs="+", default=["flag", "sign", "web"])
    parser.add_argument("--runs", type=int, default=50)
    parser.add_argument("--footage", type=Path)
    parser.add_argument("--picture", type=Path, help="where `unusual` draws the highest and lowest scored")
    arguments = parser.parse_args()
    parts[arguments.part](arguments)


if __name__ == "__main__":
    main()
