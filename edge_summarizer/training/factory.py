"""Training the factory policy from nothing, without labels."""

import random
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import torch
from tqdm import tqdm

from edge_summarizer.samples import SAMPLES_PER_SECOND, Encode, Sample
from edge_summarizer.scene import Scene
from edge_summarizer.scene.scripts import random_mix
from edge_summarizer.summary.chooser import Experience
from edge_summarizer.summary.moments import Moment
from edge_summarizer.summary.policy import Policy
from edge_summarizer.summary.watcher import Watcher
from edge_summarizer.training.policy_network import PolicyNetwork
from edge_summarizer.training.policy_training import reinforce_step
from edge_summarizer.training.rollout import roll_out, watch
from edge_summarizer.video.files import read_samples

Recording = list[Moment[Sample]]

# Benchmarks use seeds below this one.
FIRST_SCENE_SEED = 1000
SCENE_SECONDS = 300
BATCH = 32
LEARNING_RATE = 1e-3
ENTROPY_WEIGHT = 0.08
STEPS_PER_ROLLOUT = 250
CLIPS_PER_ROLLOUT = 80
CLIP_STEPS = 150


def record(encode: Encode, videos: Sequence[Path], scenes: int) -> list[Recording]:
    seeds = range(FIRST_SCENE_SEED, FIRST_SCENE_SEED + scenes)
    sources: list[Iterable[Sample]] = [read_samples(video) for video in videos]
    sources += [Scene(random_mix(SCENE_SECONDS, seed), seed).samples() for seed in seeds]
    with tqdm(sources, "Watching", unit="video") as progress:
        return [
            [seen for seen in watch(Watcher[Sample](encode), samples) if isinstance(seen, Moment)]
            for samples in progress
        ]


def train(recordings: Sequence[Recording], steps: int, seed: int) -> Policy:
    torch.manual_seed(seed)
    rng = random.Random(seed)
    network = PolicyNetwork()
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, LEARNING_RATE, total_steps=steps, pct_start=0.1, cycle_momentum=False
    )
    experiences: list[Experience] = []
    for step in tqdm(range(steps), "Training", unit="step"):
        if step % STEPS_PER_ROLLOUT == 0:
            # A window depends on the earlier picks and the carried state, so on the policy itself.
            experiences = gather(network.policy(), recordings, rng)
        batch = rng.choices(experiences, k=BATCH)
        reinforce_step(network, optimizer, batch, ENTROPY_WEIGHT * (1 - step / steps))
        schedule.step()
    return network.policy()


def gather(policy: Policy, recordings: Sequence[Recording], rng: random.Random) -> list[Experience]:
    clips = (varied_clip(recordings, rng) for _ in range(CLIPS_PER_ROLLOUT))
    return [experience for clip in clips for experience in roll_out(policy, clip).experiences]


def varied_clip(recordings: Sequence[Recording], rng: random.Random) -> Recording:
    """A stretch with activity: at times reversed, faster, from a slower camera, or laid over another."""
    layers = [stretch(recordings, rng) for _ in range(rng.choice([1, 1, 1, 2, 3]))]
    every = rng.choice([1, 1, 1, 1, 1, 1, 2, 5])
    clip: Recording = []
    for index, moments in list(enumerate(zip(*layers, strict=False)))[::every]:
        sightings = tuple(
            replace(sighting, subject=sighting.subject * len(layers) + layer)
            for layer, moment in enumerate(moments)
            for sighting in moment.sightings
        )
        sample = next((moment.sample for moment in moments if moment.sample), None)
        clip.append(Moment(index / SAMPLES_PER_SECOND, sample, sightings))
    return clip


def stretch(recordings: Sequence[Recording], rng: random.Random) -> Recording:
    recording = rng.choice([each for each in recordings if any(moment.sightings for moment in each)])
    speed = rng.choice([1, 1, 1, 2, 3])
    middle = rng.choice([index for index, moment in enumerate(recording) if moment.sightings])
    start = max(0, middle - CLIP_STEPS * speed // 2)
    return recording[start : start + CLIP_STEPS * speed : speed][:: rng.choice([1, -1])]
