"""Fitting the head: first the layer that names crops, then the network that believes or refuses tracks."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor, nn

from edge_summarizer.arrays import Floats
from edge_summarizer.summary.head import (
    CLASSES,
    IMAGENET_CLASSES,
    LOOK_WIDTH,
    NUISANCE,
    Glance,
    Head,
    evidence_of,
    leads,
)
from edge_summarizer.training.examples import Example

Weights = dict[str, Floats]

# ImageNet's own classes say where the weights start, and what they are drawn back to.
IMAGENET_PULL = 12.0
NAMING_DECAY = 6e-5
FIGURE_DECAY = 5e-4
CLASS_BALANCE = 0.7
EMPTIED_COSINE = 0.7
INNER_FOLDS = 4
# A track in an event's time is taken for its subject if it travels, or if it is named so this surely.
LEAST_NAMED = 0.6
MOST_REFUTED = 0.95
# Of the prominence of that camera's subjects.
FRAGMENT_SHARE = 0.3
HIDDEN_UNITS = 16
MEMBERS = 4
BELIEF_STEPS = 500
BELIEF_DECAY = 1e-4
INPUT_NOISE = 0.35
PROMINENT_NUISANCE_WEIGHT = 2.0


class Labelled(NamedTuple):
    example: Example
    label: int


def fit_head(examples: Sequence[Example], seed: int = 0) -> Head:
    torch.manual_seed(seed)
    # Footage is labelled only by time, so the rest must first learn which of its tracks an event is about.
    with_footage = {each.camera for each in examples if not each.is_certain}
    first = Head(fit_naming(labelled([each for each in examples if each.camera not in with_footage], None)))
    known = labelled(examples, first)
    weights = fit_naming(known) | fit_looks(known)
    return Head(weights | fit_belief([each for each in known if each.example.cues], held_out_namers(known)))


def labelled(examples: Sequence[Example], namer: Head | None) -> list[Labelled]:
    known = [Labelled(each, CLASSES.index(min(each.classes))) for each in examples if each.is_certain]
    doubtful = [each for each in examples if each.crops and not each.is_certain]
    if namer is None:
        return known
    for example in doubtful:
        glances = glances_of(example, namer)
        shown = np.mean([np.exp(each.classes) for each in glances], axis=0)
        behind = np.mean([np.exp(np.asarray(each.empty_classes)) for each in glances], axis=0)
        label = max(map(CLASSES.index, sorted(example.classes)), key=lambda option: shown[option])
        rivals = sorted(each.prominence for each in doubtful if each.camera == example.camera)
        is_fragment = example.prominence < FRAGMENT_SHARE * rivals[-1 - len(rivals) // 10]
        is_named = shown[label] > LEAST_NAMED and behind[label] < shown[label] / 2 and not is_fragment
        if is_named or (example.has_travelled and shown[NUISANCE] < MOST_REFUTED):
            known.append(Labelled(example, label))
    return known


def glances_of(example: Example, namer: Head) -> list[Glance]:
    glances = []
    for _, figure, pair in example.crops:
        classes = namer.classify(np.asarray(pair, np.float32), figure)
        glances.append(Glance(pair[0], classes[0], pair[1], classes[1]))
    return glances


def balanced(known: Sequence[Labelled]) -> Floats:
    """A camera's say on a class grows with the root of its examples."""
    counts = Counter((each.example.camera, each.label) for each in known)
    return np.array([counts[each.example.camera, each.label] ** -0.5 for each in known], np.float32)


def fit_naming(known: Sequence[Labelled]) -> Weights:
    """Multinomial logistic regression."""
    known = [each for each in known if each.example.crops]
    rows = [
        (crop.pair[0], crop.figure, each.label, share / len(each.example.crops))
        for each, share in zip(known, balanced(known), strict=True)
        for crop in each.example.crops
    ]
    # Without the emptied twins, a room in which only people are seen would itself come to mean a person.
    rows += [
        (crop.pair[1], crop.figure, NUISANCE, share / len(each.example.crops))
        for each, share in zip(known, balanced(known), strict=True)
        for crop in each.example.crops
        if each.label != NUISANCE and len(crop.pair) > 1 and crop.pair[0] @ crop.pair[1] < EMPTIED_COSINE
    ]
    embeddings, figures, labels, shares = (
        torch.from_numpy(np.array(column)) for column in zip(*rows, strict=True)
    )
    shares = shares / torch.bincount(labels, shares, len(CLASSES))[labels] ** CLASS_BALANCE
    figures = torch.cat([figures, torch.from_numpy(leads(embeddings.numpy()))], dim=1)
    start = torch.zeros(embeddings.shape[1], len(CLASSES))
    for name, indices in IMAGENET_CLASSES.items():
        start[indices, CLASSES.index(name)] = IMAGENET_PULL / len(indices) ** 0.5
    # Scaled so that all three are about as easy to move.
    change, by_figure, bias = (
        torch.zeros(size, requires_grad=True) for size in (start.shape, (figures.shape[1], 5), 5)
    )
    optimizer = torch.optim.LBFGS([change, by_figure, bias], max_iter=60, line_search_fn="strong_wolfe")
    fixed = embeddings @ start

    def loss() -> Tensor:
        optimizer.zero_grad()
        logits = fixed + embeddings @ (10 * change) + figures @ by_figure + bias
        errors = nn.functional.cross_entropy(logits, labels, reduction="none")
        total = errors @ shares / shares.sum() + NAMING_DECAY * (10 * change).square().sum()
        total = total + FIGURE_DECAY * by_figure.square().sum()
        total.backward()
        return total

    optimizer.step(loss)
    found = {"classes": start + 10 * change, "classes_figure": by_figure, "classes_bias": bias}
    return {name: values.detach().numpy() for name, values in found.items()}


def fit_looks(known: Sequence[Labelled]) -> Weights:
    """Principal components, half whitened so that the first few do not decide alone."""
    embeddings = np.stack([each.example.crops[-1].pair[0] for each in known if each.example.crops])
    variances, directions = np.linalg.eigh(np.cov(embeddings.T))
    look = directions[:, -LOOK_WIDTH:] / variances[-LOOK_WIDTH:] ** 0.25
    return {"look_mean": embeddings.mean(axis=0), "look": look.astype(np.float32)}


def held_out_namers(known: Sequence[Labelled]) -> dict[str, Head]:
    """For each camera, a namer that never saw it. The belief must learn how far to trust that."""
    cameras = sorted({each.example.camera for each in known})
    namers: dict[str, Head] = {}
    for fold in range(INNER_FOLDS):
        held_out = cameras[fold::INNER_FOLDS]
        namer = Head(fit_naming([each for each in known if each.example.camera not in held_out]))
        namers |= dict.fromkeys(held_out, namer)
    return namers


def fit_belief(known: Sequence[Labelled], namers: dict[str, Head]) -> Weights:
    """A track is believed as soon as one of its samples is, so it is judged by its most convincing one."""
    bags = [
        (bag, index) for index, each in enumerate(known) for bag in bags_of(each, namers[each.example.camera])
    ]
    inputs = torch.from_numpy(np.concatenate([bag for bag, _ in bags]))
    owners = torch.repeat_interleave(torch.tensor([len(bag) for bag, _ in bags]))
    tracks = [index for _, index in bags]
    is_subject = torch.tensor([each.label != NUISANCE for each in known])[tracks].float()
    shares = torch.from_numpy(balanced(known) * [weight_of(each) for each in known])[tracks].float()
    cue_count = len(known[0].example.cues[0])
    spread, mean = torch.std_mean(inputs[:, :cue_count], dim=0)
    spread = spread.clamp(min=0.01)
    inputs[:, :cue_count] = ((inputs[:, :cue_count] - mean) / spread).clip(-3, 3)
    noise = INPUT_NOISE * (inputs != 0)

    hidden = nn.Linear(inputs.shape[1], MEMBERS * HIDDEN_UNITS)
    belief = nn.Parameter(0.3 * torch.randn(MEMBERS, HIDDEN_UNITS))
    bias = nn.Parameter(torch.full((MEMBERS,), -2.0))
    optimizer = torch.optim.Adam([*hidden.parameters(), belief, bias], 0.02)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, BELIEF_STEPS)
    for _ in range(BELIEF_STEPS):
        chosen = torch.rand(len(bags)) < 0.25
        rows = chosen[owners]
        units = hidden(inputs[rows] + noise[rows] * torch.randn_like(noise[rows])).tanh()
        logits = (units.view(-1, MEMBERS, HIDDEN_UNITS) * belief).sum(dim=2) + bias
        peaks = (
            torch.zeros(len(bags), MEMBERS).index_add(0, owners[rows], (2 * logits).exp())[chosen].log() / 2
        )
        errors = nn.functional.binary_cross_entropy_with_logits(
            peaks, is_subject[chosen, None].expand_as(peaks), reduction="none"
        )
        decay = BELIEF_DECAY * (hidden.weight.square().sum() + belief.square().sum()) / MEMBERS
        optimizer.zero_grad()
        (errors.mean(dim=1) @ shares[chosen] / shares[chosen].sum() + decay).backward()
        optimizer.step()
        schedule.step()
    found = {
        "cues_mean": mean,
        "cues_spread": spread,
        "hidden": hidden.weight.T,
        "hidden_bias": hidden.bias,
        # The members' mean is one wider network.
        "belief": belief.reshape(-1, 1) / MEMBERS,
        "belief_bias": bias.mean(0, keepdim=True),
    }
    return {name: values.detach().contiguous().numpy() for name, values in found.items()}


def weight_of(known: Labelled) -> float:
    """A camera meets far more nuisances than these, and the prominent ones are the risk."""
    return PROMINENT_NUISANCE_WEIGHT if known.label == NUISANCE and known.example.crops else 1


def bags_of(known: Labelled, namer: Head) -> list[Floats]:
    """A track's inputs by sample, in the three ways that it may be judged: by cues, crops, and their twins.

    A subject is also given cut short, or the head would learn to wait for its best moment.
    """
    example = known.example
    full = glances_of(example, namer)
    ways = [[], [Glance(each.embedding, each.classes) for each in full], full] if full else [[]]
    bags = []
    for glances in ways:
        rows = []
        for step, cues in enumerate(example.cues):
            so_far = [each for each, crop in zip(glances, example.crops, strict=False) if crop.step <= step]
            rows.append(np.append(cues, evidence_of(so_far)))
        bags.append(np.stack(rows))
    if known.label != NUISANCE and len(example.cues) > 8:
        bags += [bag[:6] for bag in bags]
    return bags
