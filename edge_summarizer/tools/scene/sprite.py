"""Laying a drawn thing over a picture of any size."""

from collections.abc import Callable
from math import ceil, floor
from typing import cast

import cv2
import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.samples import Box
from edge_summarizer.tools.scene.canvas import Canvas, resize
from edge_summarizer.tools.scene.yard import ASPECT

SHUTTER_SECONDS = 1 / 200
MARGIN_METRES = 0.3  # around the box, for the shadow and a swinging limb
DRAWN_PIXELS_PER_METRE = 80


def paint_standing(
    picture: Pixels,
    box: Box,
    metre: float,
    draw: Callable[[Canvas], None],
    *,
    leftward: bool = False,
    speed: float = 0,
    contrast: float = 1,
    detail: float = 1,
) -> None:
    """`draw` works in metres, from the middle of the box's lower edge. `speed` is in metres a second."""
    height, width = picture.shape[:2]
    across, down = metre * width / ASPECT, metre * height  # pixels in a metre
    left, right = (
        floor(box.left * width - MARGIN_METRES * across),
        ceil(box.right * width + MARGIN_METRES * across),
    )
    top, bottom = (
        floor(box.top * height - MARGIN_METRES * down),
        ceil(box.bottom * height + MARGIN_METRES * down),
    )
    # Drawn large and averaged down, so that edges are soft and move by less than a pixel.
    fine = max(2, ceil(DRAWN_PIXELS_PER_METRE / down * detail))
    foot = ((box.left + box.right) / 2 * width - left, box.bottom * height - top)
    canvas = Canvas(
        np.zeros(((bottom - top) * fine, (right - left) * fine, 4), np.uint8),
        (foot[0] * fine, foot[1] * fine),
        (across * fine * (-1 if leftward else 1), -down * fine),
    )
    draw(canvas)
    smear = 2 * round(speed * SHUTTER_SECONDS * across / 2) + 1
    sprite = cast(Pixels, cv2.blur(resize(canvas.pixels, (right - left, bottom - top)), (smear, 1)))
    blend(picture, sprite, left, top, contrast)


def blend(picture: Pixels, sprite: Pixels, left: int, top: int, opacity: float) -> None:
    """The sprite's colours are already multiplied by its alpha. It may lie partly or wholly outside."""
    shown = sprite[max(-top, 0) :, max(-left, 0) :]
    target = picture[max(top, 0) :, max(left, 0) :][: shown.shape[0], : shown.shape[1]]
    layer = shown[: target.shape[0], : target.shape[1]].astype(np.float32) * opacity
    target[:] = np.minimum(target * (1 - layer[..., 3:] / 255) + layer[..., :3] + 0.5, 255)
