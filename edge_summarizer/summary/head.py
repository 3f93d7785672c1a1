"""The small learned head on top of ResNet, in numpy. `training.head` fits it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Floats, sigmoid, unit_length

CLASSES = ("person", "vehicle", "animal", "other", "nuisance")
PERSON, VEHICLE, NUISANCE = map(CLASSES.index, ("person", "vehicle", "nuisance"))
# By index. Insects and spiders are nuisances, since a camera sees them only on its lens.
IMAGENET_CLASSES = {
    "animal": [*range(7, 25), *range(80, 101), *range(127, 147), *range(151, 300), *range(330, 389)],
    "vehicle": [407, 436, 468, 511, 555, 569, 573, 609, 627, 654, 656, 675, 717, 734, 751, 779, 817, 864,
                867, 874],
    "nuisance": [*range(70, 80), *range(300, 327), 815, 971],
}  # fmt: skip
LOOK_WIDTH = 24
REMEMBERED_GLANCES = 3
EVIDENCE_WIDTH = 8


class Glance(NamedTuple):
    """What the network made of one crop of a track."""

    embedding: Floats
    classes: Floats
    """Log-probabilities of CLASSES."""
    empty_embedding: Floats | None = None
    """The same for that spot with the track painted out, if there was need and time for it."""
    empty_classes: Floats | None = None


def embedding_of(logits: Floats) -> Floats:
    """Centred and of unit length, ImageNet's logits mean the same under every backbone."""
    return unit_length(logits - logits.mean(axis=-1, keepdims=True))


def leads(embedding: Floats) -> Floats:
    """By how far ImageNet's best class of each group leads all others. No linear layer could say that."""
    found = []
    for indices in IMAGENET_CLASSES.values():
        lead = embedding[..., indices].max(axis=-1) - np.delete(embedding, indices, axis=-1).max(axis=-1)
        found.append(np.clip(25 * lead, -1, 2))
    return np.stack(found, axis=-1)


def evidence_of(glances: Sequence[Glance]) -> Floats:
    """A track's latest glances, as the head's inputs beside the cues. Zeros say that there is none."""
    evidence = np.zeros(EVIDENCE_WIDTH, np.float32)
    if recent := glances[-REMEMBERED_GLANCES:]:
        evidence[:4] = 1, np.log(len(recent)), *np.mean([odds(each.classes) for each in recent], axis=0)
    twins = [
        (1, *odds(each.empty_classes), 2 * np.linalg.norm(each.embedding - each.empty_embedding) - 1)
        for each in recent
        if each.empty_embedding is not None and each.empty_classes is not None
    ]
    if twins:
        evidence[4:] = np.mean(twins, axis=0)
    return evidence


def odds(classes: Floats) -> Floats:
    """For any subject, and for a person, against a nuisance. Scaled to about 1."""
    against = np.array([np.logaddexp.reduce(classes[:NUISANCE]), classes[PERSON]]) - classes[NUISANCE]
    return np.asarray(np.clip(against, -9, 9) / 3, np.float32)


@dataclass(frozen=True)
class Head:
    """Names a crop with one linear layer, and weighs names against a track's cues with a small network."""

    weights: Mapping[str, Floats]

    def classify(self, embedding: Floats, figure: Floats) -> Floats:
        """Log-probabilities of CLASSES. `figure` is from `cues.figure_of`, or zeros for a lone picture."""
        logits = embedding @ self.weights["classes"] + self.weights["classes_bias"]
        by_figure, by_leads = np.split(self.weights["classes_figure"], [len(figure)])
        logits = logits + figure @ by_figure + leads(embedding) @ by_leads
        return np.asarray(logits - np.logaddexp.reduce(logits, axis=-1, keepdims=True), np.float32)

    def belief(self, cues: Floats, glances: Sequence[Glance] = ()) -> float:
        """The probability that a track is a subject."""
        weights = self.weights
        scaled = np.clip((cues - weights["cues_mean"]) / weights["cues_spread"], -3, 3)
        hidden = np.tanh(np.append(scaled, evidence_of(glances)) @ weights["hidden"] + weights["hidden_bias"])
        return float(sigmoid(hidden @ weights["belief"] + weights["belief_bias"])[0])

    def without_names(self) -> "Head":
        """For a backbone that it cannot read: everything is `other`, and the cues alone decide."""
        weights = {name: values.copy() for name, values in self.weights.items()}
        weights["classes"][:] = weights["classes_figure"][:] = weights["hidden"][-EVIDENCE_WIDTH:] = 0
        weights["classes_bias"][:] = np.equal(CLASSES, "other") * 9
        return Head(weights)

    def look(self, embedding: Floats) -> Floats:
        """The few directions in which crops differ most, of unit length."""
        return unit_length((embedding - self.weights["look_mean"]) @ self.weights["look"])
