"""Whether a lower precision keeps what the daemon uses of each network."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from edge_summarizer.arrays import Floats, unit_length
from edge_summarizer.samples import Box


class EmbeddingFidelity(NamedTuple):
    """Of the difference between a subject's embedding and that of its empty spot."""

    direction: float
    """Mean cosine between a difference and its reference."""
    length_error: float
    """Mean relative error of a difference's length."""
    cosine_error: float
    """Mean absolute error of the cosine between two differences."""

    @property
    def is_faithful(self) -> bool:
        return self.direction >= 0.98 and self.length_error <= 0.03 and self.cosine_error <= 0.02

    def __str__(self) -> str:
        return (
            f"direction {self.direction:.4f}, length error {self.length_error:.1%}, "
            f"cosine error {self.cosine_error:.4f}"
        )


class DetectionFidelity(NamedTuple):
    """Of the detections that either precision is sure of, against the other's closest one."""

    iou: float
    score_error: float

    @property
    def is_faithful(self) -> bool:
        return self.iou >= 0.9 and self.score_error <= 0.05

    def __str__(self) -> str:
        return f"mean IoU {self.iou:.3f}, score error {self.score_error:.3f}"


def compare_features(features: Floats, reference: Floats) -> EmbeddingFidelity:
    """Rows alternate between a subject and its empty spot."""
    ours, theirs = (unit_length(rows[::2]) - unit_length(rows[1::2]) for rows in (features, reference))
    our_lengths, their_lengths = np.linalg.norm(ours, axis=1), np.linalg.norm(theirs, axis=1)
    ours, theirs = unit_length(ours), unit_length(theirs)
    return EmbeddingFidelity(
        direction=float((ours * theirs).sum(1).mean()),
        length_error=float((np.abs(our_lengths - their_lengths) / np.maximum(their_lengths, 1e-6)).mean()),
        cosine_error=float(np.abs(ours @ ours.T - theirs @ theirs.T)[np.triu_indices(len(ours), 1)].mean()),
    )


def compare_detections(
    found: Sequence[tuple[Floats, Floats]], reference: Sequence[tuple[Floats, Floats]]
) -> DetectionFidelity:
    """Each holds the boxes and scores of the same pictures."""
    matches = []
    both_ways = zip([*found, *reference], [*reference, *found], strict=True)
    for (boxes, scores), (other_boxes, other_scores) in both_ways:
        for index, kind in np.argwhere(scores > 0.9):
            ious = np.array([Box(*boxes[index]).iou(Box(*other)) for other in other_boxes])
            closest = (ious * other_scores[:, kind]).argmax()
            matches.append((ious[closest], abs(scores[index, kind] - other_scores[closest, kind])))
    return DetectionFidelity(*map(float, np.mean(matches or [(0, 1)], axis=0)))
