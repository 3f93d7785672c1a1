"""Training the factory policy from nothing, without labels."""

from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np
import torch
from tqdm import tqdm

from edge_summarizer.arrays import Floats
from edge_summarizer.models.loading import Models
from edge_summarizer.samples import Sample
from edge_summarizer.select.policy import Policy
from edge_summarizer.select.results import Results
from edge_summarizer.select.sightings import QUALITY
from edge_summarizer.tools.scene import Scene
from edge_summarizer.tools.scene.scripts import hard_mix
from edge_summarizer.training.experience import HORIZON_STEPS, Example, Experience, gather_experience
from edge_summarizer.training.policy import PolicyNetwork, reinforce_step
from edge_summarizer.training.variations import excerpt, restaged, varied
from edge_summarizer.video.files import read_samples
from edge_summarizer.watcher import Watcher

# Tests and benchmarks use lower seeds.
FIRST_SCENE_SEED, SCENE_SECONDS = 1000, 240
BATCH = 48
LEARNING_RATE = 3e-3
ENTROPY_WEIGHT = 0.06
STEPS_PER_ROLLOUT = 100
VISITS_PER_ROLLOUT = 300


def record(models: Models, videos: Sequence[Path], scenes: int) -> list[Floats]:
    seeds = range(FIRST_SCENE_SEED, FIRST_SCENE_SEED + scenes)
    sources: list[Iterable[Sample]] = [read_samples(video) for video in videos]
    sources += [Scene(hard_mix(SCENE_SECONDS, seed), seed).samples(640, 360) for seed in seeds]
    with tqdm(sources, "Watching", unit="video") as progress:
        return [rows for samples in progress for rows in visits_in(samples, models)]


def visits_in(samples: Iterable[Sample], models: Models) -> list[Floats]:
    """Only their rows are kept, and no frame."""
    watcher, results = Watcher[Sample](*models), Results[Sample]()
    for sample in samples:
        watcher.push(sample, results)
    watcher.flush(results, keep_resting=False)
    return [trail.rows for trail in results.trails]


def train(visits: Sequence[Floats], steps: int, seed: int) -> Policy:
    torch.manual_seed(seed)
    rng = np.random.default_rng(seed)
    network = PolicyNetwork()
    optimizer = torch.optim.Adam(network.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(
        optimizer, LEARNING_RATE, total_steps=steps, pct_start=0.1, cycle_momentum=False
    )
    experiences: list[Experience] = []
    for step in tqdm(range(steps), "Training", unit="step"):
        if step % STEPS_PER_ROLLOUT == 0:
            # A window's carried state depends on the policy, so it is renewed as the policy changes.
            examples = [example(visits, rng) for _ in range(VISITS_PER_ROLLOUT)]
            experiences = gather_experience(network.policy(), examples)
        batch = [experiences[index] for index in rng.integers(len(experiences), size=BATCH)]
        reinforce_step(network, optimizer, batch, ENTROPY_WEIGHT * (1 - step / steps))
        schedule.step()
    return network.policy()


def example(visits: Sequence[Floats], rng: np.random.Generator) -> Example:
    """A visit: at times changed, restaged, or as a slower camera would see it."""
    rows = visits[int(rng.integers(len(visits)))]
    rows = varied(rows, visits, rng) if rng.random() < 0.3 else excerpt(rows, rng, HORIZON_STEPS * 2)
    rows = restaged(rows, rng)
    every = rng.choice([1] * 12 + [2, 5, 12])
    rows[(np.arange(len(rows)) - np.flatnonzero(rows[:, QUALITY])[0]) % every > 0] = 0
    # In a crowd, a subject comes in at any step of a window.
    rows = np.pad(rows, ((max(0, int(rng.integers(-30, 20))), 0), (0, 0)))
    return Example(rows)
