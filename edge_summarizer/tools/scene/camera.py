"""What the camera adds: its aim, shake, lens, exposure, sensor noise and a burnt-in clock."""

from datetime import UTC, datetime, timedelta
from functools import lru_cache
from math import sin
from typing import cast

import cv2
import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.samples import Box
from edge_summarizer.tools.scene.canvas import Size, blotches, resize, to_pixels
from edge_summarizer.tools.scene.lens import Lens
from edge_summarizer.tools.scene.script import Script
from edge_summarizer.tools.scene.weather import darkness, overshoot, strength, switched

WHOLE_YARD = Box(0, 0, 1, 1)
MOVED_VIEWS = (Box(0.2, 0.2, 1, 1), Box(0, 0.16, 0.82, 0.98))
CLOCK_START = datetime(2026, 6, 1, 9, 41, tzinfo=UTC)
CLOCK_BOX = Box(0.015, 0.02, 0.265, 0.07)

# Noise comes in grains of a fixed share of the picture, as it does after a camera's own denoiser and
# codec. Averaging a picture down therefore removes only part of it.
GRAINS = (640, 360)
GRAIN_SPREAD = 32  # of the stored grains, in grey levels
DAY_NOISE, NIGHT_NOISE, HEAVY_NOISE = 2.5, 5, 16  # grey levels
BLACKOUT_GAIN, BLACKOUT_LEVEL = 0.012, 7


class Camera:
    def __init__(self, script: Script, seed: int) -> None:
        self._script, self._seed = script, seed
        self._lens = Lens(script, seed)
        self._cloth = to_pixels(
            (1 + 0.2 * blotches(np.random.default_rng([seed, 3]), (6, 4), GRAINS))[..., None] * (40, 33, 30)
        )

    def view(self, time: float) -> Box:
        """The part of the yard that the camera is aimed at."""
        moves = sum(c.kind == "moved" and c.start <= time < c.end for c in self._script.view_changes)
        return MOVED_VIEWS[(moves - 1) % len(MOVED_VIEWS)] if moves else WHOLE_YARD

    def is_covered(self, time: float) -> bool:
        return any(c.kind == "covered" and c.start <= time < c.end for c in self._script.view_changes)

    def is_blind(self, time: float) -> bool:
        return self.is_covered(time) or bool(switched(self._script, "blackout", time))

    def in_picture(self, whole: Box, time: float) -> Box | None:
        """Where a box in the yard's frame shows, cut off at the picture's edges."""
        view = self.view(time)
        left, right = max(whole.left, view.left), min(whole.right, view.right)
        top, bottom = max(whole.top, view.top), min(whole.bottom, view.bottom)
        if left >= right or top >= bottom:
            return None
        width, height = view.right - view.left, view.bottom - view.top
        return Box(
            (left - view.left) / width,
            (top - view.top) / height,
            (right - view.left) / width,
            (bottom - view.top) / height,
        )

    def capture(self, yard: Pixels, time: float) -> Pixels:
        size = (yard.shape[1], yard.shape[0])
        picture = resize(self._cloth, size) if self.is_covered(time) else self._aim(yard, time)
        if not self.is_blind(time):
            self._lens.paint(picture, time)
        picture = self._expose(picture, time)
        _burn_in_clock(picture, time)
        return picture

    def _aim(self, yard: Pixels, time: float) -> Pixels:
        view, shake = self.view(time), strength(self._script, "shake", time, fade_seconds=1)
        if view == WHOLE_YARD and not shake:
            return yard
        height, width = yard.shape[:2]
        shake *= 0.65 + 0.35 * sin(0.9 * time)
        left = view.left + shake * (0.005 * sin(17.3 * time) + 0.003 * sin(7.1 * time))
        top = view.top + shake * (0.009 * sin(21.7 * time) + 0.005 * sin(5.3 * time))
        roll = 0.004 * shake * sin(11.9 * time)
        to_yard = [
            [view.right - view.left, -roll, left * width],
            [roll, view.bottom - view.top, top * height],
        ]
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        aimed = cv2.warpAffine(yard, np.array(to_yard), (width, height), None, flags, cv2.BORDER_REFLECT)
        return cast(Pixels, aimed)

    def _expose(self, picture: Pixels, time: float) -> Pixels:
        script = self._script
        hunting = 0.3 * sin(0.8 * time) + (0.2 if sin(0.37 * time) > 0 else -0.2)  # drifts, and steps
        gain = overshoot(script, time) * 2 ** (1.3 * hunting * strength(script, "exposure", time))
        noise = (
            DAY_NOISE + NIGHT_NOISE * darkness(script, time) + HEAVY_NOISE * strength(script, "noise", time)
        )
        black = 0
        if switched(script, "blackout", time):
            gain, black, noise = BLACKOUT_GAIN, BLACKOUT_LEVEL, max(noise, NIGHT_NOISE)
        height, width = picture.shape[:2]
        grains = _grains((width, height))
        down, across = np.random.default_rng([self._seed, 4, round(abs(time) * 1000)]).random(2) / 2
        grains = grains[int(down * height) :, int(across * width) :][:height, :width]
        weight = noise / GRAIN_SPREAD
        return cast(Pixels, cv2.addWeighted(picture, gain, grains, weight, black - 128 * weight))


@lru_cache(maxsize=8)
def _grains(size: Size) -> Pixels:
    """A sheet of noise around 128, half as large again as the picture, to cut each frame's noise from."""
    rng, shape = np.random.default_rng(0), (GRAINS[1] * 3 // 2, GRAINS[0] * 3 // 2)
    noise = 0.92 * rng.standard_normal((*shape, 1)) + 0.4 * rng.standard_normal((*shape, 3))
    return resize(to_pixels(128.5 + GRAIN_SPREAD * noise), (size[0] * 3 // 2 + 1, size[1] * 3 // 2 + 1))


def _burn_in_clock(picture: Pixels, time: float) -> None:
    height, width = picture.shape[:2]
    box = CLOCK_BOX
    target = picture[
        int(box.top * height) : int(box.bottom * height), int(box.left * width) : int(box.right * width)
    ]
    if target.size:
        target[:] = target // 3
        cv2.add(target, _clock_face(int(time), (target.shape[1], target.shape[0])), target)


@lru_cache(maxsize=8)
def _clock_face(second: int, size: Size) -> Pixels:
    face = np.zeros((54, 480, 3), np.uint8)
    text = f"{CLOCK_START + timedelta(seconds=second):%Y-%m-%d %H:%M:%S}"
    for place, character in enumerate(text):
        left = 12 + 24 * place + (6 if character == ":" else 0)
        cv2.putText(
            face, character, (left, 40), cv2.FONT_HERSHEY_SIMPLEX, 1.2, (235, 235, 235), 2, cv2.LINE_AA
        )
    return resize(face, size)
