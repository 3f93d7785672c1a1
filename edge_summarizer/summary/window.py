"""A few seconds of moments, as the policy's inputs and as the reward's terms."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from edge_summarizer.arrays import Flags, Floats, unit_length
from edge_summarizer.summary.moments import Sighting

WINDOW_STEPS = 20
STRIDE_STEPS = 5
SIGNALS = 12
# A fresh GRU of 256 units hardly reacts to a dozen inputs between 0 and 1.
SIGNAL_SCALE = 6
# Of two equally good pictures, the earlier one reaches the user sooner.
IMPATIENCE_PER_STEP = 0.006


@dataclass(frozen=True)
class Window:
    signals: Floats
    """(steps, SIGNALS): scalars that mean the same under every backbone."""
    features: Floats
    """(steps, width): what the subjects look like; zero where there are none."""
    gains: Floats
    """(subjects, steps): how much better a step shows a subject than the keyframes already sent."""
    staleness: Floats
    """(steps): the cosine to the most alike of the keyframes just sent."""

    @property
    def present(self) -> Flags:
        return np.asarray(self.signals[:, 0] > 0)


def build_window(
    steps: Sequence[Sequence[Sighting]], sent_merits: Mapping[int, float], sent_features: Sequence[Floats]
) -> Window:
    """`steps` must hold at least one sighting."""
    subjects = list(dict.fromkeys(sighting.subject for step in steps for sighting in step))
    merits, credibilities, shares, motions = np.zeros((4, len(subjects), WINDOW_STEPS), np.float32)
    width = next(len(sighting.feature) for step in steps for sighting in step)
    features = np.zeros((WINDOW_STEPS, width), np.float32)
    for index, step in enumerate(steps):
        for sighting in step:
            at = subjects.index(sighting.subject), index
            merits[at] = max(merits[at], sighting.merit)
            credibilities[at], shares[at], motions[at] = sighting.credibility, sighting.share, sighting.motion
            features[index] += sighting.merit * sighting.feature
    features = unit_length(features)

    sent = np.array([[sent_merits.get(subject, 0)] for subject in subjects], np.float32)
    worth = credibilities.max(axis=1, keepdims=True) / np.maximum(merits.max(axis=1, keepdims=True), sent)
    gains = worth * np.maximum(merits - sent, 0) * (1 - IMPATIENCE_PER_STEP * np.arange(WINDOW_STEPS))
    staleness = np.maximum(features @ np.array([np.zeros(width), *sent_features]).T, 0).max(axis=1)
    signals = [
        merits.any(axis=0),
        *gain_signals(gains),
        staleness,
        (worth * merits).max(axis=0),
        np.sqrt(shares.sum(axis=0)),
        motions.max(axis=0),
        np.append(0, (features[1:] * features[:-1]).sum(axis=1)),
    ]
    return Window(
        (SIGNAL_SCALE * np.stack(signals, axis=1)).astype(np.float32),
        features,
        gains.astype(np.float32),
        staleness.astype(np.float32),
    )


def gain_signals(gains: np.ndarray) -> list[np.ndarray]:
    """What a step would add, and how much of that it shares with the steps around it."""
    nothing = np.zeros((len(gains), 1))
    previous = np.hstack([nothing, gains[:, :-1]])
    best_before = np.maximum.accumulate(previous, axis=1)
    best_after = np.maximum.accumulate(np.hstack([nothing, gains[:, :0:-1]]), axis=1)[:, ::-1]
    total = gains.sum(axis=0)
    # Roots spread out the small differences near a peak, where the choice is made.
    return [
        np.log1p(total),
        gains.max(axis=0),
        np.log1p(np.minimum(gains, previous).sum(axis=0)),
        np.sqrt(np.maximum(gains - best_before, 0).sum(axis=0)),
        np.sqrt(np.maximum(gains - best_after, 0).sum(axis=0)),
        (total > 0) * (1 - np.sqrt(1 - total / max(total.max(), 1e-6))),
    ]
