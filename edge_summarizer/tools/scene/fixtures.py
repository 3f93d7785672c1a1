"""A flag or a signboard beside the path. Metres, with y up from the foot of the pole."""

from collections.abc import Sequence
from math import cos, pi, sin

import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.samples import Box
from edge_summarizer.tools.scene.canvas import Canvas, Point
from edge_summarizer.tools.scene.gusts import gust
from edge_summarizer.tools.scene.looks import COLOURS, STEEL, TYRE
from edge_summarizer.tools.scene.script import Nuisance
from edge_summarizer.tools.scene.sprite import paint_standing
from edge_summarizer.tools.scene.yard import ASPECT, YardLayout

FOLDS = 24  # strips of cloth along a flag


class Fixture:
    """Always there, and moving in gusts. A sign is behind the walkers; a flag may be in front."""

    def __init__(self, spells: Sequence[Nuisance], layout: YardLayout, seed: int) -> None:
        self._spells, self._is_flag = spells, spells[0].kind == "flag"
        self._identity = [seed, 22, int(self._is_flag)]
        rng = np.random.default_rng(self._identity)
        self.ground_y = layout.path_y + (0.058 if rng.random() < 0.4 and self._is_flag else 0.005)
        self._metre = layout.metre(self.ground_y)
        self._colours = [np.array(COLOURS[index], np.float32) for index in rng.permutation(len(COLOURS))[:3]]
        self._width = rng.uniform(2.6, 3.1) if self._is_flag else rng.uniform(2.2, 2.7)
        self._depth, self._top = rng.uniform(1.6, 1.8), rng.uniform(2.6, 2.8)
        self._pace, self._leftward = rng.uniform(0.8, 1.25), bool(rng.random() < 0.5)
        self._variant = bool(rng.random() < 0.5)  # upright stripes; a board that swings and does not revolve
        if not self._is_flag and not self._variant:
            self._width *= 1.7  # a revolving board reaches out to either side of its pole
        x, half = spells[0].at, (self._width / 2 + 0.08) * self._metre / ASPECT
        self._box = Box(x - half, self.ground_y - (self._top + 0.1) * self._metre, x + half, self.ground_y)
        lowest = self._top - self._depth - (0.3 * self._width if self._is_flag else 0.1)
        self.moving_box = self._box._replace(bottom=self.ground_y - lowest * self._metre)

    def paint(self, picture: Pixels, time: float) -> None:
        draw = self._flag if self._is_flag else self._sign
        wind, phase = gust(self._spells, self._identity, time), self._pace * time
        paint_standing(
            picture, self._box, self._metre, lambda canvas: draw(canvas, wind, phase), leftward=self._leftward
        )

    def _pole(self, canvas: Canvas, x: float) -> None:
        canvas.ellipse((x, 0.02), (0.16, 0.05), (84, 84, 84))
        canvas.line([(x, 0.03), (x, self._top + 0.04)], 0.055, np.array(STEEL) * 0.6)
        canvas.line([(x - 0.01, 0.03), (x - 0.01, self._top + 0.04)], 0.025, STEEL)

    def _flag(self, canvas: Canvas, wind: float, phase: float) -> None:
        pole, lift = -self._width / 2, wind * (0.88 + 0.12 * sin(1.9 * phase))

        def wave(along: float) -> float:
            return 9 * along - 8.3 * phase + 1.2 * sin(2.7 * phase)

        def cloth(along: float, down: float) -> Point:
            ripple = wind * along * sin(wave(along) + 1.5 * down)
            x = along * self._width * (0.13 + 0.85 * lift - 0.05 * (1 - lift) * down) + 0.05 * ripple
            sag = along * self._width * 0.28 * (1 - lift**2)
            return pole + x, self._top - down * self._depth - sag + 0.18 * ripple

        for fold in range(FOLDS):
            near, far = fold / FOLDS, (fold + 1) / FOLDS
            light = 0.86 + 0.2 * wind * cos(wave(near)) + 0.16 * (1 - wind) * sin(17 * near)
            for band in range(3):
                upper, lower = band / 3, (band + 1) / 3
                corners = [cloth(near, upper), cloth(far, upper), cloth(far, lower), cloth(near, lower)]
                canvas.polygon(corners, self._colours[3 * fold // FOLDS if self._variant else band] * light)
        self._pole(canvas, pole)

    def _sign(self, canvas: Canvas, wind: float, phase: float) -> None:
        half, top = self._width / 2, self._top - 0.08
        if self._variant:
            self._pole(canvas, -half - 0.05)
            canvas.line([(-half - 0.05, self._top), (half, self._top)], 0.05, TYRE)
            tilt = 1.35 * wind * sin(2.6 * phase)
            across, down, flare, light = 1.0, cos(tilt), 0.12 * sin(tilt), 0.9 + 0.3 * sin(tilt)
            middle = 0.0
        else:
            self._pole(canvas, 0)
            # The wind blows it round its pole, and it comes back as the wind drops.
            turn = wind * (pi + 1.6 * sin(1.1 * phase))
            across, down, flare, light = cos(turn) / 2, 1.0, 0.0, 0.72 + 0.28 * abs(cos(turn + 0.5))
            middle = half * across
        face, back, ink = self._colours
        if across < 0:
            face, back = back, face

        def panel(left: float, upper: float, right: float, lower: float) -> list[Point]:
            corners = ((left, upper), (right, upper), (right, lower), (left, lower))
            return [
                (middle + x * half * across * (1 + flare * y), top - y * down * self._depth)
                for x, y in corners
            ]

        canvas.polygon(panel(-1, 0, 1, 1), back * light)
        canvas.polygon(panel(-0.88, 0.07, 0.88, 0.93), face * light)
        canvas.polygon(panel(-0.7, 0.16, 0.7, 0.42), ink * light)
        for row, letters in ((0.52, 6), (0.73, 4)):
            for letter in range(letters):
                left = -0.7 + 0.24 * letter
                canvas.polygon(panel(left, row, left + 0.15, row + 0.12), (255 - face) * light)
