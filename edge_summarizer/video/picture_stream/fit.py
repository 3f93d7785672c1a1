"""Where the watched picture lies in the full-size one, and whether the two show one view at all."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.samples import Box, Polygon
from edge_summarizer.video.scaling import slices

SIZE = (320, 180)
TILES = (8, 6)
# A tile with less fine detail than this, in grey levels, says nothing about the view.
LEAST_TEXTURE = 1.0
LEAST_TEXTURED_SHARE = 0.15
SAME_VIEW = 0.6
# A fit that differs from a standard one must be this much better.
REFINED_BY = 0.03
LEAST_SHARED_VIEW = 0.4
# These two are fractions of the picture.
HIDING_MARGIN = 0.004
AT_BORDER = 0.02


@dataclass(frozen=True)
class Fit:
    """From fractions of the watched picture to those of the full-size one: times `scale`, plus `shift`."""

    scale: tuple[float, float] = (1, 1)
    shift: tuple[float, float] = (0, 0)

    @classmethod
    def centred(cls, x: float, y: float) -> "Fit":
        return cls((x, y), ((1 - x) / 2, (1 - y) / 2))

    def box(self, box: Box) -> Box:
        """As far as the full-size picture shows it."""
        return Box(*np.clip(np.multiply(box, self.scale * 2) + self.shift * 2, 0, 1).tolist())

    def shown_share(self, box: Box) -> float:
        return self.box(box).area / max(box.area * self.scale[0] * self.scale[1], 1e-9)

    @property
    def shared(self) -> Box:
        """The part of the watched picture that both show."""
        return Box(*np.clip(np.subtract((0, 0, 1, 1), self.shift * 2) / (self.scale * 2), 0, 1).tolist())

    def hidden(self, polygons: Sequence[Polygon]) -> list[Polygon]:
        """With a margin for the fit's error. What is hidden up to a border stays hidden beyond it."""
        parts = [part for polygon in polygons for part in (np.array(polygon), *_beyond_borders(polygon))]
        margins = list(product((-HIDING_MARGIN, 0, HIDING_MARGIN), repeat=2))
        return [(part * self.scale + self.shift + margin).tolist() for part in parts for margin in margins]

    def warp(self, picture: Pixels) -> Pixels:
        """The full-size stream's grey picture, as the watched one would frame it."""
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        warped = cv2.warpAffine(picture, self.matrix(SIZE), SIZE, None, flags, cv2.BORDER_REPLICATE)
        return np.asarray(warped, np.uint8)

    def matrix(self, size: tuple[int, int]) -> Floats:
        """In OpenCV's terms, where a pixel's centre has whole coordinates."""
        shift = np.multiply(self.shift, size) + np.subtract(self.scale, 1) / 2
        return np.column_stack([np.diag(self.scale), shift]).astype(np.float32)


def tone_curve(grey: Pixels, watched: Pixels, within: Box) -> Pixels:
    """From one stream's grey levels to the other's. Cameras often mislabel a stream's range."""
    theirs, ours = (
        np.percentile(each[slices(within, *SIZE)][::3, ::3], range(10, 91, 10)) for each in (grey, watched)
    )
    gain = np.clip((ours.std() + 1) / (theirs.std() + 1), 0.7, 1.4)
    return np.asarray(np.rint((np.arange(256) - theirs.mean()) * gain + ours.mean()).clip(0, 255), np.uint8)


def likeness(watched: Pixels, picture: Pixels, fit: Fit) -> float | None:
    """The median correlation of detail over tiles, so that neither a subject nor a caption decides.

    None if both are too plain to tell, as in the dark.
    """
    one, other = (_detail(each)[slices(fit.shared, *SIZE)] for each in (watched, fit.warp(picture)))
    mixed, ours, theirs = (
        cv2.resize(each, TILES, interpolation=cv2.INTER_AREA) for each in (one * other, one**2, other**2)
    )
    is_textured = np.maximum(ours, theirs) > LEAST_TEXTURE**2
    if is_textured.mean() < LEAST_TEXTURED_SHARE:
        return None
    return float(np.median((mixed / np.sqrt(ours * theirs + 1e-6))[is_textured]))


def find_fit(watched: Pixels, picture: Pixels, shape_ratio: float) -> tuple[Fit, float | None]:
    """The best fit and its likeness. `shape_ratio` is the watched aspect ratio over the other."""
    # One stream is the other stretched, cut at the sides, or cut at top and bottom.
    ratios = dict.fromkeys(round(each, 4) for each in (shape_ratio, 3 / 4, 4 / 3))
    standard = [Fit(), *(Fit.centred(*each) for ratio in ratios for each in ((ratio, 1), (1, 1 / ratio)))]
    scores = {fit: likeness(watched, picture, fit) for fit in standard}
    best = max(scores, key=lambda fit: scores[fit] or 0)
    if scores[best] is None or (scores[best] or 0) > 1 - REFINED_BY:
        return best, scores[best]
    starts = [best] if (scores[best] or 0) >= SAME_VIEW else list(scores)
    refined = {
        fit: likeness(watched, picture, fit) for fit in (_refined(watched, picture, s) for s in starts)
    }
    better = max(refined, key=lambda fit: refined[fit] or 0)
    is_better = (refined[better] or 0) > (scores[best] or 0) + REFINED_BY
    return (better, refined[better]) if is_better else (best, scores[best])


def _refined(watched: Pixels, picture: Pixels, start: Fit) -> Fit:
    """For a stream that is cut off centre, or zoomed a little."""
    (x, y), _ = cv2.phaseCorrelate(_detail(watched), _detail(start.warp(picture)))
    moved = np.multiply((x, y), start.scale) / SIZE + start.shift
    found = [start]
    for fit in (start, replace(start, shift=(moved[0], moved[1]))):
        # OpenCV raises where the pictures have nothing in common.
        with suppress(cv2.error):
            for shrink in (4, 2):
                fit = _aligned(watched, picture, fit, (SIZE[0] // shrink, SIZE[1] // shrink))
            if min(fit.scale) > 0 and min(fit.shared.area, fit.box(fit.shared).area) >= LEAST_SHARED_VIEW:
                found.append(fit)
    return max(found, key=lambda fit: likeness(watched, picture, fit) or 0)


def _aligned(watched: Pixels, picture: Pixels, fit: Fit, size: tuple[int, int]) -> Fit:
    one, other = (cv2.resize(each, size, interpolation=cv2.INTER_AREA) for each in (watched, picture))
    until = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 30, 1e-4)
    _, matrix = cv2.findTransformECC(one, other, fit.matrix(size), cv2.MOTION_AFFINE, until)
    # Streams are never sheared or turned, so the centre's place and the two scales are all that is kept.
    scale = np.diag(matrix).astype(float)
    centre = (matrix @ [(size[0] - 1) / 2, (size[1] - 1) / 2, 1] + 0.5) / size
    return Fit((scale[0], scale[1]), (centre[0] - scale[0] / 2, centre[1] - scale[1] / 2))


def _detail(grey: Pixels) -> Floats:
    image = grey.astype(np.float32)
    return np.asarray(image - cv2.blur(image, (9, 9)), np.float32)


def _beyond_borders(polygon: Polygon) -> list[Floats]:
    """For each border that it touches, the strip from there outwards."""
    points, strips = np.array(polygon, np.float32), []
    for axis, border in product((0, 1), (0, 1)):
        touching = points[np.abs(points[:, axis] - border) <= AT_BORDER]
        if len(touching):
            first, last = touching[:, 1 - axis].min(), touching[:, 1 - axis].max()
            first, last = -2 if first <= AT_BORDER else first, 3 if last >= 1 - AT_BORDER else last
            inner, outer = (touching[:, axis].min(), 3) if border else (touching[:, axis].max(), -2)
            strip = np.array([(inner, first), (outer, first), (outer, last), (inner, last)], np.float32)
            strips.append(strip[:, ::-1] if axis else strip)
    return strips
