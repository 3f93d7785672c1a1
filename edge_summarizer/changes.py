"""Which lasting changes are a thing that was left or taken, and whose doing that was."""

from collections import Counter, deque
from collections.abc import Sequence

import cv2
import numpy as np

from edge_summarizer.detect.named import detect, detections_in, input_size_for
from edge_summarizer.motion.lasting import LastingChange
from edge_summarizer.samples import WHOLE, Detector, Sample, Subject

# Long enough for someone to wait beside a parcel before they leave it.
REMEMBERED_SECONDS = 120
LEAST_SCORE = 0.5
# A change that lies this much inside a detection's box is part of that person or vehicle.
PART_SHARE = 0.5
# A change with the place and size of a recent subject is the spot that it left, or where it rests.
SAME_IOU = 0.4


class Changes:
    def __init__(self, detector: Detector) -> None:
        self._detector = detector
        self._seen: deque[tuple[float, Subject]] = deque()

    def note(self, time: float, subjects: Sequence[Subject]) -> None:
        self._seen.extend((time, each) for each in subjects)
        while self._seen and time - self._seen[0][0] > REMEMBERED_SECONDS:
            self._seen.popleft()

    def is_left_or_taken(self, change: LastingChange, sample: Sample) -> bool:
        """A car that parks or drives off is none, and neither is someone who sits down or gets up."""
        # Each subject's last box for what has come, and its first for what has gone.
        ends = {
            each.id: each.box for _, each in (self._seen if change.what == "left" else reversed(self._seen))
        }
        if any(box.iou(change.box) > SAME_IOU for box in ends.values()):
            return False
        size = input_size_for(self._detector, sample, WHOLE)
        before = np.asarray(cv2.resize(change.before, size, interpolation=cv2.INTER_CUBIC), np.uint8)
        found = detect(self._detector, sample) + detections_in(self._detector(before), WHOLE)
        return not any(
            each.score >= LEAST_SCORE and change.box.share_in(each.box) > PART_SHARE for each in found
        )

    def doer(self, change: LastingChange) -> Subject | None:
        """Whoever spent the most time at the spot. A vehicle puts nothing down."""
        there = [
            each
            for _, each in self._seen
            if each.kind != "vehicle" and each.box.grown(0.25).shared_area(change.box)
        ]
        samples = Counter(each.id for each in there)
        return max(reversed(there), key=lambda each: samples[each.id], default=None)
