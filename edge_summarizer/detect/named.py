"""From a sample to the detector's detections."""

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.samples import NAMED_KINDS, WHOLE, Box, Detection, Detector, Kind, Sample

# The detector's input has this many pixels for the whole picture, and half as many for a quarter of it.
INPUT_PIXELS = 640 * 360
LEAST_SCORE = 0.3
# Of two boxes, the weaker is a duplicate if they overlap this much.
DUPLICATE_IOU = 0.6
# A box that covers this share of the picture gets the kind `other`: up close, a dark coat passes for a cat.
FILLING_SHARE = 0.7
# In fractions of the region of interest (ROI). A box this near to its edge is cut off.
EDGE = 0.01


def detect(detector: Detector, sample: Sample, roi: Box = WHOLE) -> list[Detection]:
    """What the detector finds wholly inside that part of the sample, surest first."""
    return detections_in(detector(sample.region(roi, *input_size_for(detector, sample, roi))), roi)


def input_size_for(detector: Detector, sample: Sample, roi: Box) -> tuple[int, int]:
    aspect = roi.width * sample.width / (roi.height * sample.height)
    pixels = INPUT_PIXELS * roi.area**0.5
    return detector.input_size((pixels * aspect) ** 0.5, (pixels / aspect) ** 0.5)


def detections_in(outputs: tuple[Floats, Floats], roi: Box) -> list[Detection]:
    boxes, scores = outputs
    # A user's own graph may overflow on some picture.
    best = np.where(np.isfinite(boxes).all(axis=1), scores.max(axis=1), 0)
    found: list[Detection] = []
    for index in np.argsort(-best)[: np.count_nonzero(best >= LEAST_SCORE)]:
        inside = boxes[index].clip(0, 1)
        box = Box(*(inside * ((roi.width, roi.height) * 2) + roi[:2] * 2).tolist())
        is_cut = ((np.abs(inside - WHOLE) < EDGE) & np.not_equal(roi, WHOLE)).any()
        kind: Kind = NAMED_KINDS[scores[index].argmax()] if box.area < FILLING_SHARE else "other"
        is_duplicate = any(box.iou(each.box) > DUPLICATE_IOU for each in found)
        if min(box.width, box.height) > EDGE / 2 and not is_cut and not is_duplicate:
            found.append(Detection(box, kind, min(float(best[index]), 1.0)))
    return found
