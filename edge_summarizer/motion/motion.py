"""What the motion stage gives for one sample."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Literal, NamedTuple

import cv2
import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.motion.blobs import Comparison, detail_correlation
from edge_summarizer.motion.rect import Rect
from edge_summarizer.motion.regions import Region
from edge_summarizer.samples import SAMPLES_PER_SECOND, WHOLE, Box, Subject

STIRRING_SHARE, STIRRING_LIKENESS = 0.08, 0.6
NEW_SHARE, NEW_LIKENESS = 0.35, 0.45
SLOW_SAMPLE_SECONDS = 0.9


class ViewChange(NamedTuple):
    """News about the view itself, which deserves a picture."""

    what: Literal["opened", "moved", "blinded", "left", "taken"]
    since: float
    """Samples from this time on showed the upset and no subjects."""
    box: Box = WHOLE
    """Around the thing that was left or taken."""
    subject: Subject | None = None
    """Who did that."""


class Foreground(NamedTuple):
    """How a box differs from the background."""

    share: float = 0.0
    likeness: float = 1.0
    """How well its detail matches the background's. Near 1, at most the light has changed."""

    @property
    def stirs(self) -> bool:
        return self.share >= STIRRING_SHARE and self.likeness < STIRRING_LIKENESS

    @property
    def is_new(self) -> bool:
        """Whether the box holds something that the background does not."""
        return self.share >= NEW_SHARE and self.likeness < NEW_LIKENESS


@dataclass(frozen=True)
class Motion:
    time: float
    picture: Pixels
    """The small picture, moved back by `shift`, which is the camera's shake."""
    shift: tuple[float, float] = (0, 0)
    sample_seconds: float = 1 / SAMPLES_PER_SECOND
    """The camera's usual time between samples."""
    comparison: Comparison | None = None
    """None if nothing stirred, or if the view cannot be compared with a background."""
    regions: tuple[Region, ...] = ()
    view_change: ViewChange | None = None
    is_upset: bool = False
    """The view is not the known one. The camera may have been moved, or someone may stand before it."""
    is_blind: bool = False

    @cached_property
    def size(self) -> tuple[int, int]:
        return self.picture.shape[1], self.picture.shape[0]

    @property
    def is_slow(self) -> bool:
        """Whether the camera may get only a picture or two of a subject."""
        return self.sample_seconds > SLOW_SAMPLE_SECONDS

    @cached_property
    def grey(self) -> Pixels:
        return np.asarray(cv2.cvtColor(self.picture, cv2.COLOR_RGB2GRAY), np.uint8)

    def box(self, edges: Iterable[float]) -> Box:
        """Where edges in pixels of `picture` lie in the sample as it was taken."""
        each = zip(edges, self.shift * 2, self.size * 2, strict=True)
        return Box(*[min(max(float(edge + shift) / size, 0.0), 1.0) for edge, shift, size in each])

    def edges(self, box: Box) -> np.ndarray:
        """The inverse of `box`."""
        return np.array(self._unshifted(box))

    def rect(self, box: Box) -> Rect:
        """The pixels of `picture` under a box, and at least one."""
        width, height = self.size
        left, top, right, bottom = map(round, self._unshifted(box))
        left, top = min(max(left, 0), width - 1), min(max(top, 0), height - 1)
        return Rect(left, top, min(max(right, left + 1), width), min(max(bottom, top + 1), height))

    def foreground(self, box: Box, others: Iterable[Box] = ()) -> Foreground:
        """What lies under `others` does not count, since it may be theirs."""
        if self.comparison is None:
            return Foreground()
        rect = self.rect(box)
        part = rect.slices
        changed = self.comparison.changed[part] > 0
        for other in filter(box.shared_area, others):
            changed[self.rect(other).within(rect)] = False
        if not (pixels := int(np.count_nonzero(changed))):
            return Foreground()
        logarithms = [each[part] for each in self.comparison.greys.logarithms]
        return Foreground(pixels / changed.size, detail_correlation(logarithms, changed.view(np.uint8)))

    def _unshifted(self, box: Box) -> tuple[float, float, float, float]:
        """In plain Python, since numpy is slow to start on four numbers."""
        (width, height), (x, y) = self.size, self.shift
        return box.left * width - x, box.top * height - y, box.right * width - x, box.bottom * height - y
