"""Nuisances on the glass or just before it, all out of focus. Lengths are in picture heights."""

from collections.abc import Callable
from functools import cache
from math import atan2, ceil, cos, degrees, floor, pi, sin
from typing import cast

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.samples import Box
from edge_summarizer.tools.scene.canvas import Canvas, Point, resize, to_pixels
from edge_summarizer.tools.scene.gusts import cycle, gust
from edge_summarizer.tools.scene.script import Script
from edge_summarizer.tools.scene.sprite import blend
from edge_summarizer.tools.scene.weather import darkness, strength, switched
from edge_summarizer.tools.scene.yard import ASPECT

DRAWN_HEIGHT = 360  # pixels; what is this blurred needs no more
DROPS, DROP_SIDE = 9, 32
FLIERS_BY_DAY, FLIERS_IN_INFRARED = 2, 5
FLIGHT_SHUTTER_SECONDS = 1 / 14
CRAWL_PERIOD_SECONDS = 40
WEB_Y, WEB_REACH = 0.6, (0.15, 0.14)  # level with the walkers on the path


def web_box(at: float) -> Box:
    """Where the debris swings. The thin strand that holds it reaches further up."""
    across, down = WEB_REACH[0] / ASPECT, WEB_REACH[1]
    return Box(max(0, at - across), WEB_Y - down, min(1, at + across), WEB_Y + down)


class Lens:
    def __init__(self, script: Script, seed: int) -> None:
        self._script, self._seed = script, seed
        self._webs = script.spells("web")

    def paint(self, picture: Pixels, time: float) -> None:
        if insects := strength(self._script, "insects", time):
            in_infrared = switched(self._script, "infrared", time)
            for flier in range(ceil(insects * (FLIERS_IN_INFRARED if in_infrared else FLIERS_BY_DAY))):
                self._flier(picture, flier, time, min(1, 2 * insects))
            self._crawler(picture, time, min(1, 2 * insects))
        if swing := gust(self._webs, [self._seed, 23], time):
            self._web(picture, time, swing)
        if wet := strength(self._script, "drops", time):
            for drop in range(DROPS):
                self._drop(picture, drop, time, min(1, 1.2 * wet * DROPS - drop))

    def _lit(self, colour: tuple[int, int, int], time: float) -> Floats:
        """The camera's own infrared lamp turns anything this close white."""
        if switched(self._script, "infrared", time):
            return np.full(3, 215 + colour[1] / 6, np.float32)
        return np.asarray(np.array(colour) * (1 - 0.7 * darkness(self._script, time)), np.float32)

    def _drop(self, picture: Pixels, drop: int, time: float, opacity: float) -> None:
        life = 13 + 1.7 * drop
        rng, age = cycle([self._seed, 24, drop], time + 5.3 * drop, life)
        x, y, radius = rng.uniform((0.05, 0.05, 0.022), (ASPECT - 0.05, 0.7, 0.075)).tolist()
        jerks = rng.uniform(0.35, 0.95, 7) * life
        lengths, seconds = rng.uniform(0.04, 0.2, 7), rng.uniform(0.25, 1.4, 7)
        slides = np.clip((age - jerks) / seconds, 0, 1)
        run, slant = float(lengths @ (slides * slides * (3 - 2 * slides))), rng.normal(0, 0.07)
        opacity *= min(1, age / 0.15, (life - age) / 1.5)
        if opacity <= 0:
            return
        if trail := min(run, 0.3):
            middle = run - trail / 2
            centre = (x + slant * middle, y + middle)
            _refract(picture, centre, (0.4 * radius, trail / 2 + radius), 1.2, 0.6 * opacity)
        stretch = 1.1 + 0.5 * float(np.sin(pi * slides).max())
        centre = (x + slant * run + 0.008 * sin(22 * run), y + run)
        _refract(picture, centre, (radius, radius * stretch), 2.6, opacity)

    def _flier(self, picture: Pixels, flier: int, time: float, opacity: float) -> None:
        rng, age = cycle([self._seed, 25, flier], time + 1.9 * flier, 5 + 0.7 * flier)
        seconds = rng.uniform(0.7, 4)
        if age > seconds:
            return
        middle, heading = rng.uniform((0.2, 0.15), (ASPECT - 0.2, 0.85)), rng.uniform(0, 2 * pi)
        rates, phases = rng.uniform(2, 13, (3, 2)), rng.uniform(0, 2 * pi, (3, 2))
        ages = age + np.linspace(0, FLIGHT_SHUTTER_SECONDS, 9)
        swerves = (0.5 / rates * np.sin(ages[:, None, None] * rates + phases)).sum(axis=1)
        path = middle + np.outer(ages / seconds - 0.5, (1.8 * cos(heading), 1.3 * sin(heading))) + swerves
        centre = path.mean(axis=0)
        points = [(x, y) for x, y in (path - centre).tolist()]
        radius = 0.005 + 0.04 * rng.random() ** 2  # the nearer, the larger and the more blurred
        colour = self._lit((236, 228, 204) if rng.random() < 0.6 else (44, 40, 36), time)
        course = degrees(atan2(points[-1][1] - points[0][1], points[-1][0] - points[0][0]))

        def draw(canvas: Canvas) -> None:
            for beat in points[::4]:
                canvas.ellipse(
                    beat, (0.6 * radius, 1.7 * radius), colour * 0.85, course + 25 * sin(40 * time)
                )
            canvas.line(points, 1.3 * radius, colour)

        reach = (np.abs(path - centre).max(axis=0) + 1.8 * radius).tolist()
        opacity *= 0.85 * min(1, 6 * age, 6 * (seconds - age))
        _paint_blurred(picture, (centre[0], centre[1]), (reach[0], reach[1]), 0.35 * radius, opacity, draw)

    def _crawler(self, picture: Pixels, time: float, opacity: float) -> None:
        """A spider or a beetle, which crosses the glass in fits and starts."""
        rng, age = cycle([self._seed, 26], time, CRAWL_PERIOD_SECONDS)
        age -= rng.uniform(0, 15)
        walked = (age + sin(1.3 * age) / 1.3) / rng.uniform(10, 22)
        if not 0 < walked < 1:
            return
        course, size, is_spider = rng.uniform(0, 2 * pi), rng.uniform(0.03, 0.075), rng.random() < 0.6
        x, y = rng.uniform((0.6, 0.35), (ASPECT - 0.6, 0.65)).tolist()
        along, aside = 2.8 * (walked - 0.5), 0.08 * sin(11 * walked)
        centre = (
            x + along * cos(course) - aside * sin(course),
            y + along * sin(course) + aside * cos(course),
        )
        heading, colour = course + 0.3 * cos(11 * walked), self._lit((46, 36, 28), time)
        pairs, leg = (4, 2.7) if is_spider else (3, 1.6)

        def out(length: float, angle: float) -> Point:
            return size * length * cos(heading + angle), size * length * sin(heading + angle)

        def draw(canvas: Canvas) -> None:
            for side in (-1, 1):
                for pair in range(pairs):
                    angle = side * (0.7 + 1.7 * pair / (pairs - 1)) + 0.18 * sin(130 * walked + pi * pair)
                    foot = out(leg, angle - 0.3 * side * cos(angle))
                    canvas.line([(0, 0), out(0.6 * leg, angle), foot], 0.17 * size, colour * 0.9)
            canvas.ellipse(out(-0.55, 0), (size, 0.72 * size), colour, degrees(heading))
            canvas.ellipse(out(0.55, 0), (0.48 * size, 0.42 * size), colour, degrees(heading))

        _paint_blurred(picture, centre, (3 * size, 3 * size), 0.13 * size, 0.92 * opacity, draw)

    def _web(self, picture: Pixels, time: float, swing: float) -> None:
        """In a pause it hangs so close to the glass that it cannot be seen."""
        rng = np.random.default_rng([self._seed, 27])
        phase = rng.uniform(1.5, 2.4) * time
        x = 0.065 * swing * (0.75 * sin(phase) + 0.25 * sin(2.3 * phase))
        y = 0.035 * sin(0.7 * phase) - 0.03 * (1 - swing)
        anchor, twist = (rng.uniform(-0.12, 0.12), -WEB_Y), 0.5 * sin(1.4 * phase)
        silk = self._lit((226, 226, 220), time)
        debris = self._lit((58, 44, 30) if rng.random() < 0.6 else (224, 214, 190), time)
        bits = rng.uniform((-0.022, -0.05, 0.012, 0), (0.022, 0.05, 0.03, 180), (8, 4)).tolist()

        def draw(canvas: Canvas) -> None:
            canvas.line([anchor, (0.4 * (anchor[0] + x), -0.3), (x, y)], 0.004, silk)
            for across, down, radius, angle in bits:
                centre = (x + across + twist * down, y + down)
                canvas.line([(0.85 * x, y - 0.09), centre], 0.002, silk)
                canvas.ellipse(
                    centre, (radius, 0.6 * radius), debris * (0.8 + angle / 700), angle - degrees(twist)
                )

        centre = (self._webs[0].at * ASPECT, WEB_Y)
        blur = 0.004 + 0.012 * (1 - swing)
        _paint_blurred(picture, centre, (WEB_REACH[0], WEB_Y), blur, min(0.95, 1.5 * swing), draw)


def _place(picture: Pixels, centre: Point, reach: Point) -> tuple[int, int, int, int] | None:
    """The left, top, width and height in pixels, or None if that lies outside the picture."""
    height, width = picture.shape[:2]
    left, right = (
        floor((centre[0] - reach[0]) * width / ASPECT),
        ceil((centre[0] + reach[0]) * width / ASPECT),
    )
    top, bottom = floor((centre[1] - reach[1]) * height), ceil((centre[1] + reach[1]) * height)
    is_inside = left < width and top < height and right > 0 and bottom > 0
    return (left, top, right - left, bottom - top) if is_inside else None


def _paint_blurred(
    picture: Pixels, centre: Point, reach: Point, blur: float, opacity: float, draw: Callable[[Canvas], None]
) -> None:
    """`draw` works around (0, 0), which lands on `centre`, and stays within `reach` of it."""
    reach = (reach[0] + 2.5 * blur, reach[1] + 2.5 * blur)
    if (place := _place(picture, centre, reach)) is None:
        return
    left, top, width, height = place
    across, down = ceil(reach[0] * DRAWN_HEIGHT), ceil(reach[1] * DRAWN_HEIGHT)
    canvas = Canvas(
        np.zeros((2 * down, 2 * across, 4), np.uint8), (across, down), (DRAWN_HEIGHT, DRAWN_HEIGHT)
    )
    draw(canvas)
    blurred = cast(Pixels, cv2.GaussianBlur(canvas.pixels, (0, 0), blur * DRAWN_HEIGHT))
    blend(picture, resize(blurred, (width, height)), left, top, opacity)


def _refract(picture: Pixels, centre: Point, radii: Point, field: float, opacity: float) -> None:
    """Water shows its surroundings upside down and blurred, from `field` times its own size."""
    if (place := _place(picture, centre, radii)) is None:
        return
    left, top, width, height = place
    across, down = round(width * (field - 1) / 2), round(height * (field - 1) / 2)
    around = picture[max(0, top - down) : top + height + down, max(0, left - across) : left + width + across]
    seen = resize(resize(around, (7, 7))[::-1, ::-1], (DROP_SIDE, DROP_SIDE))
    shade, alpha = _drop_shape()
    sprite = to_pixels(np.dstack([np.minimum(seen * shade, 255) * alpha, 255 * alpha]))
    blend(picture, resize(sprite, (width, height)), left, top, opacity)


@cache
def _drop_shape() -> tuple[Floats, Floats]:
    """The gain across a drop, with its dark upper rim and its glint, and its soft outline."""
    ys, xs = np.meshgrid(*[np.linspace(-1, 1, DROP_SIDE)] * 2, indexing="ij")
    reach = np.hypot(xs * (1.08 - 0.12 * ys), ys)
    rim = np.exp(-(((reach - 0.76) / 0.16) ** 2))
    glint = np.exp(-((xs + 0.25) ** 2 + (ys + 0.3) ** 2) / 0.03)
    shade = 1.1 + rim * (0.45 * ys - 0.2) + 0.9 * glint
    return shade[..., None].astype(np.float32), np.clip((1 - reach) * 4.5, 0, 1)[..., None].astype(np.float32)
