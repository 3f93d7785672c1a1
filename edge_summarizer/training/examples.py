"""What the head is fitted on: tracks from footage and drawn scenes, and public pictures."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from tqdm import tqdm

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.errors import UserError
from edge_summarizer.gate.gate import gate_size
from edge_summarizer.gate.lookout import Lookout
from edge_summarizer.gate.rules import has_travelled, is_worth_judging
from edge_summarizer.gate.tracking import Track
from edge_summarizer.samples import CROP_SIDE, Box, Encode, Sample
from edge_summarizer.scene import Scene, Visit
from edge_summarizer.scene.scripts import hard_mix
from edge_summarizer.summary.cues import crop_of, emptied, figure_of, track_cues
from edge_summarizer.summary.head import CLASSES, embedding_of
from edge_summarizer.video.files import read_samples

# Benchmarks use seeds below this one.
FIRST_SCENE_SEED = 1000
SCENE_SECONDS = 240
FAINT_SHARE, SLOW_SHARE = 0.25, 0.15
SCENE_SIZES = ((1280, 720), (320, 180), (640, 360))
SCENE_RATES = (5, 5, 1, 5, 2.5, 0.4)
# They stand for the junk that no factory has seen, which each camera must learn by itself.
UNSEEN_NUISANCES = ("flag", "sign", "web")
# Footage is watched again as slower cameras would see it, and with the junk of a high sensitivity.
SLOWED_BY_AND_SENSITIVITY = ((1, 0.5), (2, 0.9), (5, 0.5), (12, 0.5))
NO_FIGURE = np.zeros(2, np.float32)
GLANCE_AT = (1, 2, 4, 9, 20, 45, 90, 180)
MOST_JUDGED_SAMPLES = 24
# In each clip, only so many subjects and so many other tracks are shown to the network.
MOST_EMBEDDED_TRACKS = 50
MOST_TRACKS = 300
EVENT_MARGIN_SECONDS = 0.5


class Crop(NamedTuple):
    step: int
    """The index of the cues that it belongs to."""
    figure: Floats
    pair: Pixels | Floats
    """The crop and its emptied twin, and later their embeddings."""


@dataclass
class Example:
    """One track, or one picture, with what it may be."""

    camera: str
    classes: set[str] = field(default_factory=set)
    """Several mean that one of them is right. None means that nothing is known."""
    is_certain: bool = True
    """False for a track that merely falls into an event's time. It may be a nuisance too."""
    cues: list[Floats] = field(default_factory=list)
    crops: list[Crop] = field(default_factory=list)
    boxes: dict[float, Box] = field(default_factory=dict)
    has_travelled: bool = False
    prominence: float = 0.0


def camera_of(scene: str) -> str:
    """Scenes with one of these prefixes come from one camera."""
    prefix = scene.split("_")[0]
    return prefix if prefix in ("forecourt", "hall", "nest", "thermal") else scene


def gather(encode: Encode, scenes: Sequence[Path], pictures: Path | None, drawn: int = 18) -> list[Example]:
    sources = [from_footage(encode, scene) for scene in scenes]
    sources += [from_drawing(encode, number) for number in range(drawn)]
    sources += [from_pictures(encode, pictures)] if pictures else []
    return [example for source in tqdm(sources, "Watching", unit="source") for example in source]


def from_footage(encode: Encode, scene: Path) -> Iterator[Example]:
    """`scene` holds video.* and events.json."""
    labels = json.loads((scene / "events.json").read_bytes())
    for every, sensitivity in SLOWED_BY_AND_SENSITIVITY:
        examples = follow(
            islice(read_samples(next(scene.glob("video.*"))), 0, None, every), scene.name, sensitivity
        )
        for example in examples:
            label_by_time(example, labels)
        yield from embedded(encode, examples)


def label_by_time(example: Example, labels: dict[str, Any]) -> None:
    first, last = min(example.boxes), max(example.boxes)
    middle, margin = (first + last) / 2, EVENT_MARGIN_SECONDS
    if any(start <= first and last <= end for start, end in labels["empty"]):
        example.classes = {"nuisance"}
    else:
        during = (
            each for each in labels["events"] if each["start"] - margin <= middle <= each["end"] + margin
        )
        example.classes, example.is_certain = {event["kind"] for event in during}, False


def from_drawing(encode: Encode, number: int) -> Iterator[Example]:
    seed = FIRST_SCENE_SEED + number
    script = hard_mix(SCENE_SECONDS, seed)
    nuisances = [each for each in script.nuisances if each.kind not in UNSEEN_NUISANCES]
    rng = np.random.default_rng(seed)
    visits = [made_harder(each, rng) for each in script.visits]
    scene = Scene(replace(script, visits=visits, nuisances=nuisances), seed)
    size, rate = SCENE_SIZES[number % len(SCENE_SIZES)], SCENE_RATES[number // 2 % len(SCENE_RATES)]
    examples = follow(scene.samples(*size, rate), f"drawn {number}")
    for example in examples:
        label_by_place(example, scene)
    yield from embedded(encode, examples)


def made_harder(visit: Visit, rng: np.random.Generator) -> Visit:
    """Real subjects are often fainter than drawn ones, and those that come straight on hardly move."""
    if rng.random() < FAINT_SHARE:
        visit = replace(visit, contrast=rng.uniform(0.15, 0.4))
    if rng.random() < SLOW_SHARE and not visit.is_vehicle:
        visit = replace(
            visit,
            lane="far",
            seconds=rng.uniform(60, 200),
            stop_seconds=0,
            start=visit.start - 60,
            already_there=False,
        )
    return visit


def label_by_place(example: Example, scene: Scene) -> None:
    """A track that is neither mostly one subject nor mostly something else stays without a label."""
    overlaps: dict[str, float] = defaultdict(float)
    is_on_subject = False
    for time, box in example.boxes.items():
        for event in scene.events_at(time):
            if true_box := event.box(time):
                overlaps[event.visit.product_kind] += box.overlap(true_box) / len(example.boxes)
                is_on_subject |= box.shared_area(true_box) > 0.25 * box.area
    is_beside = max(overlaps.values(), default=0) < 0.04 and not is_on_subject
    if is_beside:
        example.classes = {"nuisance"}
    elif max(overlaps.values()) > 0.35:
        example.classes = {max(overlaps, key=overlaps.__getitem__)}


def from_pictures(encode: Encode, folder: Path) -> Iterator[Example]:
    """`folder` holds CLASS/*.jpg, each a square around one thing. Each is also spoiled as cameras do."""
    rng = np.random.default_rng(0)
    for name in CLASSES:
        for index, file in enumerate(sorted((folder / name).glob("*.jpg"))):
            if (picture := cv2.imread(str(file), cv2.IMREAD_COLOR_RGB)) is None:
                raise UserError(f"{file} is not a picture")
            picture = cv2.resize(picture, (CROP_SIDE, CROP_SIDE), interpolation=cv2.INTER_AREA)
            versions = embedding_of(encode(np.stack([picture, spoiled(picture, rng)])))
            yield Example(
                f"pictures {index % 4}", {name}, crops=[Crop(0, NO_FIGURE, each[None]) for each in versions]
            )


def spoiled(picture: np.ndarray, rng: np.random.Generator) -> Pixels:
    """Far away, and at times grey or dim."""
    side = round(np.exp(rng.uniform(np.log(16), np.log(64))))
    small = cv2.resize(picture, (side, side), interpolation=cv2.INTER_AREA).astype(np.float32)
    if rng.random() < 0.5:
        small[:] = small.mean(axis=2, keepdims=True)
    dim = small * rng.uniform(0.4, 1) + rng.uniform(0, 30) + rng.normal(0, 2, (side, side, 1))
    large = cv2.resize(dim, (CROP_SIDE, CROP_SIDE), interpolation=cv2.INTER_CUBIC)
    return np.asarray(large.clip(0, 255), np.uint8)


def follow(samples: Iterable[Sample], scene: str, sensitivity: float = 0.5) -> list[Example]:
    """Runs the gate with no head: whatever travels is kept out of the background."""
    lookout = Lookout(sensitivity)
    examples: dict[Track, Example] = defaultdict(lambda: Example(camera_of(scene)))
    for sample in samples:
        seen, _ = lookout.push(sample.rgb(*gate_size(sample.width, sample.height)), sample.time)
        for track in filter(is_worth_judging, seen.tracks):
            example = examples[track]
            track.is_subject = example.has_travelled = example.has_travelled or has_travelled(track)
            example.boxes[sample.time] = seen.box(track.blob.rect)
            example.prominence += (track.blob.area * track.blob.foreign) ** 0.5 / len(example.boxes) ** 0.5
            if len(example.cues) < MOST_JUDGED_SAMPLES:
                example.cues.append(track_cues(track, seen))
            if len(example.boxes) in GLANCE_AT:
                crop = crop_of(track, seen, sample)
                pair = np.stack([crop, emptied(crop, track, seen)])
                example.crops.append(Crop(len(example.boxes) - 1, figure_of(track, seen), pair))
        lookout.learn()
    return list(examples.values())


def embedded(encode: Encode, examples: Sequence[Example]) -> list[Example]:
    """The labelled ones. The network sees the most prominent, and the rest keep only their cues."""
    labelled = sorted((each for each in examples if each.classes), key=lambda each: -each.prominence)
    for is_nuisance in (True, False):
        group = [each for each in labelled if (each.classes == {"nuisance"}) == is_nuisance]
        for rank, example in enumerate(group):
            crops = example.crops if rank < MOST_EMBEDDED_TRACKS else []
            example.crops = [
                crop._replace(pair=embedding_of(encode(np.asarray(crop.pair, np.uint8)))) for crop in crops
            ]
    return [each for rank, each in enumerate(labelled) if rank < MOST_TRACKS or each.classes != {"nuisance"}]
