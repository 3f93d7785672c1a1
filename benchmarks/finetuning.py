"""Whether fine-tuning helps: tune on the first part of a scene, and judge on the rest."""

import argparse
import tempfile
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from statistics import mean

from benchmarks import drawn
from benchmarks.footage import Footage
from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.samples import Encode, Pick
from edge_summarizer.scene import Scene
from edge_summarizer.scene.scripts import random_mix
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summary.chooser import Experience
from edge_summarizer.summary.moments import Moment
from edge_summarizer.summary.policy import Policy
from edge_summarizer.summary.watcher import Watcher
from edge_summarizer.training.finetune import Tuning, judge
from edge_summarizer.training.rollout import mean_greedy_reward, mean_reward, roll_out, watch
from edge_summarizer.tuning.experience import ExperienceStore, read_split
from edge_summarizer.video.files import read_samples

# The labelled clips with enough activity to split, and that the factory policy never saw.
REAL_SCENES = ("cdnet_traffic", "pets2001_d3c1")
DRAWN_SECONDS = 1200
TUNING_SHARE = 0.65


@dataclass(frozen=True)
class Case:
    name: str
    first: list[Moment]
    rest: list[Moment]
    event_f: Callable[[list[Pick]], float]

    @cached_property
    def windows(self) -> list[Experience]:
        return roll_out(factory_policy(), self.rest).experiences


def split(encode: Encode, samples: Iterator, share: float) -> tuple[list[Moment], list[Moment]]:
    moments = [seen for seen in watch(Watcher(encode), samples) if isinstance(seen, Moment)]
    cut = round(share * len(moments))
    return moments[:cut], moments[cut:]


def real_case(encode: Encode, footage: Footage, name: str) -> Case:
    first, rest = split(encode, read_samples(footage.video(name)), TUNING_SHARE)
    labels = footage.labels[name]
    labels = labels | {"events": [event for event in labels["events"] if event["end"] > rest[0].time]}
    return Case(
        name, first, rest, lambda picks: footage.score([p.sample.media_time for p in picks], labels).f
    )


def drawn_case(
    encode: Encode, seed: int, seconds: float = DRAWN_SECONDS, share: float = TUNING_SHARE
) -> Case:
    scene = Scene(random_mix(seconds, seed), seed)
    first, rest = split(encode, scene.samples(), share)
    return Case(f"drawn scene {seed}", first, rest, lambda picks: drawn.judge(scene, picks, rest[0].time).f)


def tune_in_rounds(parts: Sequence[list[Moment]], seed: int) -> Iterator[tuple[Policy, bool]]:
    """As the daemon does, but on any amount of material: store, tune, adopt what wins on held-out events."""
    policy = factory_policy()
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder) / "experience.sqlite"
        store = ExperienceStore(file, "benchmark")
        for number, part in enumerate(parts):
            for experience in roll_out(policy, part).experiences:
                store.add(experience)
            store.mark_used()
            training, held_out = read_split(file)
            tuning = Tuning(policy, training, seed + number)
            while not tuning.is_done:
                tuning.step()
            is_accepted = bool(held_out) and judge(policy, tuning.candidate(), held_out).is_better
            policy = tuning.candidate() if is_accepted else policy
            yield policy, is_accepted


def measure(case: Case, policy: Policy) -> tuple[float, float, float, int]:
    """On the rest: reward and the greedy optimum's, always on the same windows; event F and pictures."""
    picks = roll_out(policy, case.rest).picks
    return (
        mean_reward(policy, case.windows),
        mean_greedy_reward(case.windows),
        case.event_f(picks),
        len(picks),
    )


def report_gain(cases: Sequence[Case]) -> None:
    print(
        "| Scene | Accepted | Gap before | Gap after | Gap closed | F before | F after |\n" + "|---" * 7 + "|"
    )
    gaps = []
    for case in cases:
        reward, optimum, f, _ = measure(case, factory_policy())
        runs = [next(tune_in_rounds([case.first], seed)) for seed in range(3)]
        after = [measure(case, policy) for policy, _ in runs]
        gap, gap_after = optimum - reward, mean(each[1] - each[0] for each in after)
        gaps.append((gap, gap_after))
        closed = f"{1 - gap_after / gap:.0%}" if gap > 0 else "no gap"
        print(
            f"| {case.name} | {sum(accepted for _, accepted in runs)} of 3 | {gap:.4f} | {gap_after:.4f} "
            f"| {closed} | {f:.3f} | {mean(each[2] for each in after):.3f} |",
            flush=True,
        )
    print(f"Mean share of the gap closed: {mean(1 - after / gap for gap, after in gaps if gap > 0):.0%}")


def report_drift(case: Case, rounds: int) -> None:
    """Each round brings three more minutes, going round the first part as often as needed."""
    parts = [case.first[start : start + 900] for start in range(0, len(case.first) - 899, 900)]
    print("| Round | Accepted so far | Gap | Event F | Pictures |\n" + "|---" * 5 + "|")

    def show(number: int, accepted: int, policy: Policy) -> None:
        reward, optimum, f, pictures = measure(case, policy)
        print(f"| {number} | {accepted} | {optimum - reward:.4f} | {f:.3f} | {pictures} |", flush=True)

    show(0, accepted := 0, factory_policy())
    for number, (policy, is_accepted) in enumerate(
        tune_in_rounds([parts[n % len(parts)] for n in range(rounds)], 0), 1
    ):
        accepted += is_accepted
        if number % 10 == 0:
            show(number, accepted, policy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("footage", type=Path, nargs="?", help="without it, only drawn scenes are used")
    parser.add_argument("--rounds", type=int, help="measure drift over this many rounds instead")
    arguments = parser.parse_args()
    encoder = load_encoder(ModelConfig(backbone="resnet50"))
    if arguments.rounds:
        report_drift(drawn_case(encoder, 30, seconds=3600, share=0.75), arguments.rounds)
        return
    cases = [
        real_case(encoder, Footage(arguments.footage), name) for name in REAL_SCENES if arguments.footage
    ]
    report_gain(cases + [drawn_case(encoder, seed) for seed in (21, 22)])


if __name__ == "__main__":
    main()
