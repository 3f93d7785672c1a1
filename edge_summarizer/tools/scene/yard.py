"""The empty yard: sky, trees, a house, a fence, a lawn with a pond, a path and a road.

Lengths are in picture heights, so x runs from 0 to ASPECT and y from 0 (top) to 1.
"""

from dataclasses import dataclass

import cv2
import numpy as np

from edge_summarizer.arrays import Floats, Pixels
from edge_summarizer.tools.scene.canvas import Canvas, Point, blotches, resize, to_pixels
from edge_summarizer.tools.scene.script import Lane

SIZE = (1920, 1080)
FIELD_SIZE = (320, 180)  # of masks and light maps
ASPECT = SIZE[0] / SIZE[1]

WALLS = [(176, 98, 76), (226, 214, 188), (188, 200, 206), (214, 186, 130), (150, 112, 92)]
ROOFS = [(84, 88, 98), (142, 74, 56), (98, 76, 66)]
FENCES = [(232, 230, 222), (158, 122, 86), (128, 112, 98)]
LEAVES = [(70, 116, 50), (92, 128, 48), (56, 104, 62), (128, 132, 50), (78, 122, 58), (164, 112, 48)]


@dataclass(frozen=True)
class YardLayout:
    fence_y: float
    path_y: float
    road_y: float
    house_x: float
    pond: Point
    zoom: float

    def metre(self, y: float) -> float:
        """The length of a metre for something that stands at y."""
        return self.zoom * 0.16 * (y - 0.05)

    def lane_y(self, lane: Lane, leftward: bool) -> float:
        if lane == "road":
            return self.road_y + (1 - self.road_y) * (0.36 if leftward else 0.8)
        return self.fence_y + 0.045 if lane == "far" else self.path_y + (0.025 if leftward else 0.045)


class Yard:
    def __init__(self, seed: int) -> None:
        self._rng = rng = np.random.default_rng([seed, 0])
        house_x = rng.uniform(0.38, 0.55)
        pond_x = rng.uniform(1.15, 1.4)
        if rng.random() < 0.5:
            house_x, pond_x = ASPECT - house_x, ASPECT - pond_x
        fence_y, path_y = rng.uniform(0.41, 0.46), rng.uniform(0.65, 0.69)
        pond = (pond_x, path_y - 0.085)
        self.layout = YardLayout(fence_y, path_y, path_y + 0.075, house_x, pond, rng.uniform(0.85, 1.1))
        self.pixels: Pixels = np.zeros((SIZE[1], SIZE[0], 3), np.uint8)
        self._canvas = Canvas(self.pixels, (0, 0), (SIZE[1], SIZE[1]))
        self._leaves, self._water, self._windows = (_blank_mask() for _ in range(3))
        self._draw()
        self.leaves = _mask_field(self._leaves, blur=1.5)
        self.water = _mask_field(self._water, blur=0.6)
        self.windows = _mask_field(self._windows, blur=0.5)

    def _draw(self) -> None:
        self._sky()
        self._lawn()
        self._road()
        self._paths()
        self._pond()
        self._fence()
        self._house()
        self._garden()
        ys, xs = np.ogrid[-1 : 1 : SIZE[1] * 1j, -1 : 1 : SIZE[0] * 1j]
        vignette = (1 - 0.07 * (xs**2 + ys**2)).astype(np.float32)
        self.pixels[:] = to_pixels(cv2.GaussianBlur(self.pixels, (0, 0), 0.7) * vignette[..., None])

    def _pick(self, colours: list[tuple[int, int, int]]) -> Floats:
        colour = colours[self._rng.integers(len(colours))] + self._rng.normal(0, 4, 3)
        return np.asarray(colour, np.float32)

    def _band(self, top: float, bottom: float, colour: Floats, grains: dict[tuple[int, int], float]) -> None:
        """Fill rows with a colour, mottled by {cells across and down: depth}."""
        rows = self.pixels[round(top * SIZE[1]) : round(bottom * SIZE[1])]
        size = (SIZE[0], len(rows))
        mottle = 1 + sum(depth * blotches(self._rng, cells, size) for cells, depth in grains.items())
        rows[:] = to_pixels(np.asarray(mottle)[..., None] * colour)

    def _shadow(self, centre: Point, radii: Point) -> None:
        mask = _blank_mask()
        mask.ellipse(centre, radii, (255, 255, 255))
        shade = resize(to_pixels(255 - 95 * _mask_field(mask, blur=1.2)), SIZE)
        cv2.multiply(self.pixels, cv2.merge([shade] * 3), self.pixels, scale=1 / 255)

    def _sky(self) -> None:
        rng, horizon = self._rng, self.layout.fence_y - 0.14
        size = (SIZE[0] // 4, round(horizon * SIZE[1]) // 4 + 1)
        height = np.linspace(0, 1, size[1])[:, None, None]
        blue = (1 - height) * self._pick([(112, 162, 220), (150, 178, 208)]) + height * (206, 222, 234)
        puffs = sum(blotches(rng, (5 * n, 3 * n), size) / n for n in (1, 2, 4, 9))
        cloud = np.clip(np.asarray(puffs) * 0.55, 0, 0.9)[..., None]
        sky = to_pixels(blue * (1 - cloud) + 246 * cloud)
        self.pixels[: size[1] * 4] = resize(sky, (SIZE[0], size[1] * 4))
        xs = np.linspace(0, ASPECT, 120)
        for rise, colour in ((0.07, (142, 166, 176)), (0.03, (118, 150, 128))):
            ridge = horizon - rise + 0.018 * blotches(rng, (6, 1), (len(xs), 1))[0]
            self._canvas.polygon([(0, 0.5), *zip(xs, ridge, strict=True), (ASPECT, 0.5)], colour)

    def _lawn(self) -> None:
        rng, fence_y = self._rng, self.layout.fence_y
        grass = self._pick([(104, 142, 66), (120, 146, 72), (92, 134, 70), (138, 146, 82)])
        self._band(fence_y - 0.13, fence_y, grass * 0.85 + 38, {(8, 9): 0.04, (200, 60): 0.02})
        self._band(fence_y, 1, grass, {(9, 12): 0.05, (70, 70): 0.035, (900, 190): 0.075})
        for x in rng.uniform(0, ASPECT, 26):
            radius = rng.uniform(0.018, 0.04)
            self._crown(
                (x, fence_y - 0.125 - radius / 2), (radius * 1.3, radius), grass * 0.45 + (46, 56, 62)
            )

    def _road(self) -> None:
        rng, canvas, top = self._rng, self._canvas, self.layout.road_y
        asphalt = self._pick([(108, 108, 112)]) * 0.3 + rng.uniform(60, 90)
        self._band(top, 1, asphalt, {(4, 9): 0.045, (60, 30): 0.02, (1000, 190): 0.05})
        middle = top + 0.52 * (1 - top)
        for x in np.arange(-rng.uniform(0, 0.3), ASPECT, 0.42):
            canvas.rectangle((x, middle - 0.004), (x + 0.22, middle + 0.004), (214, 212, 200))
        for x, y in rng.uniform((0, top + 0.04), (ASPECT, 1), (5, 2)):
            crack = np.cumsum(rng.normal((0.012, 0), 0.004, (9, 2)), axis=0) + np.array([x, y])
            canvas.line([(px, py) for px, py in crack], 0.001, asphalt * 0.72)

    def _paths(self) -> None:
        canvas, layout = self._canvas, self.layout
        stone = self._pick([(186, 180, 168), (192, 174, 150), (170, 170, 170)])
        self._band(layout.path_y, layout.road_y, stone, {(20, 3): 0.025, (800, 50): 0.035})
        for x in np.arange(-0.2, ASPECT + 0.2, 0.105):
            slant = 0.11 * (x - ASPECT / 2)
            canvas.line([(x, layout.path_y), (x + slant, layout.road_y)], 0.0015, stone * 0.76)
        canvas.rectangle((0, layout.road_y - 0.014), (ASPECT, layout.road_y - 0.007), stone * 1.1)
        canvas.rectangle((0, layout.road_y - 0.007), (ASPECT, layout.road_y + 0.003), stone * 0.66)
        for y in np.linspace(layout.fence_y + 0.035, layout.path_y - 0.02, 7):
            x, metre = layout.house_x + 0.03 * np.sin(22 * (y - layout.fence_y - 0.035)), layout.metre(y)
            canvas.ellipse((x, y + 0.002), (0.5 * metre, 0.125 * metre), stone * 0.5)
            canvas.ellipse((x, y), (0.5 * metre, 0.12 * metre), stone * self._rng.uniform(0.9, 1.05))

    def _pond(self) -> None:
        rng, (x, y) = self._rng, self.layout.pond
        angles = np.linspace(0, 2 * np.pi, 70)
        reach = 1 + 0.1 * np.sin(3 * angles + rng.uniform(0, 6))
        shore = list(zip(x + 0.25 * reach * np.cos(angles), y + 0.052 * reach * np.sin(angles), strict=True))
        self._canvas.polygon(shore, (88, 128, 152))
        self._water.polygon(shore, (255, 255, 255))
        for angle, radius in rng.uniform((0, 0), (2 * np.pi, 0.75), (260, 2)):
            dx, dy = 0.25 * radius**0.5 * np.cos(angle), 0.052 * radius**0.5 * np.sin(angle)
            colour = np.array((100, 142, 170)) * (rng.uniform(0.85, 1.2) + 4 * dy)
            self._canvas.ellipse((x + dx, y + dy), (rng.uniform(0.008, 0.025), 0.0012), colour)
        for sx, sy in sorted(shore, key=lambda point: point[1]):
            radii, grey = (rng.uniform(0.009, 0.017), rng.uniform(0.005, 0.008)), rng.uniform(0.75, 1.1)
            self._canvas.ellipse((sx, sy + 0.002), radii, (66, 70, 58))
            self._canvas.ellipse((sx, sy), radii, np.array((168, 162, 150)) * grey)

    def _fence(self) -> None:
        y, wood = self.layout.fence_y, self._pick(FENCES)
        self._canvas.rectangle((0, y - 0.002), (ASPECT, y + 0.005), (62, 88, 48))
        for rail in (0.016, 0.044):
            self._canvas.line([(0, y - rail), (ASPECT, y - rail)], 0.005, wood * 0.7)
        for x in np.arange(0, ASPECT, 0.015):
            picket = [(x, y), (x, y - 0.054), (x + 0.004, y - 0.06), (x + 0.008, y - 0.054), (x + 0.008, y)]
            self._canvas.polygon(picket, wood * self._rng.uniform(0.88, 1.03))

    def _house(self) -> None:
        rng, layout = self._rng, self.layout
        base, wall, roof = layout.fence_y + 0.015, self._pick(WALLS), self._pick(ROOFS)
        metre, half = layout.metre(base), rng.uniform(3.9, 4.7)
        self._shadow((layout.house_x + metre, base), ((half + 0.6) * metre, 0.016))
        house, windows = (_in_metres(c, (layout.house_x, base), metre) for c in (self._canvas, self._windows))
        outline = [(-half, 0), (-half, 3), (1 - half, 4.8), (half - 1, 4.8), (half, 3), (half, 0)]
        _in_metres(self._leaves, (layout.house_x, base), metre).polygon(outline, (0, 0, 0))
        house.rectangle((-half, 0), (half, 3), wall * 0.8)
        for row, y in enumerate(np.arange(0, 3, 0.16)):
            for x in np.arange(-half - row % 2 * 0.22, half, 0.44):
                shade = rng.uniform(0.94, 1.05) * (0.7 if y > 2.6 else 1)
                house.rectangle((max(x, -half), y), (min(x + 0.4, half), y + 0.12), wall * shade)
        house.polygon([(-half - 0.4, 3), (1 - half, 4.8), (half - 1, 4.8), (half + 0.4, 3)], roof * 0.7)
        for y in np.arange(3, 4.7, 0.2):
            reach = half + 0.3 - (y - 3) * 0.78
            for x in np.linspace(-reach, reach - 0.3, round(reach * 6)):
                house.rectangle((x, y + 0.04), (x + 0.29, y + 0.2), roof * rng.uniform(0.88, 1.14))
        house.rectangle((1.6, 4.3), (2.2, 5.3), wall * 0.85)
        house.rectangle((1.5, 5.3), (2.3, 5.42), roof * 0.8)
        house.line([(-half - 0.4, 3), (half + 0.4, 3)], 0.11, (226, 226, 222))
        for x in (-0.6 * half, 0.6 * half):
            house.rectangle((x - 0.95, 0.9), (x + 0.95, 2.35), (236, 236, 230))
            for left in (x - 0.85, x + 0.04):
                house.rectangle((left, 1), (left + 0.8, 2.25), (58, 76, 94))
                house.polygon([(left, 1.5), (left, 2.25), (left + 0.7, 2.25)], (96, 122, 146))
                windows.rectangle((left, 1), (left + 0.8, 2.25), (255, 255, 255))
        house.rectangle((-0.62, 0), (0.62, 2.3), (236, 236, 230))
        house.rectangle((-0.5, 0.1), (0.5, 2.2), self._pick([(48, 74, 108), (128, 44, 42), (52, 90, 68)]))
        house.rectangle((-0.25, 1.4), (0.25, 1.95), (150, 172, 188))
        house.ellipse((0.36, 1.05), (0.05, 0.05), (220, 196, 120))
        house.rectangle((-0.9, -0.1), (0.9, 0.1), (176, 172, 164))

    def _garden(self) -> None:
        rng, layout = self._rng, self.layout
        base, away = layout.fence_y + 0.02, np.sign(layout.pond[0] - layout.house_x)
        for distance in (-0.46, 0.56, 1.1, 0.84):
            x, height = layout.house_x + away * distance + rng.normal(0, 0.03), rng.uniform(0.2, 0.27)
            radius = height * rng.uniform(0.5, 0.62)
            self._shadow((x + 0.05, base + 0.008), (radius, 0.016))
            trunk = [
                (x - 0.013, base),
                (x - 0.006, base - height),
                (x + 0.006, base - height),
                (x + 0.013, base),
            ]
            self._canvas.polygon(trunk, (86, 68, 52))
            self._canvas.line([(x + 0.007, base), (x + 0.003, base - height)], 0.006, (60, 48, 38))
            self._crown((x, base - height), (radius, radius * rng.uniform(0.9, 1.1)), self._pick(LEAVES))
        for distance in (-0.25, -0.12, 0.13, 0.27, 0.7, 1.22):
            x = layout.house_x + away * distance + rng.normal(0, 0.012)
            self._crown((x, base - 0.018), (rng.uniform(0.035, 0.055), 0.024), self._pick(LEAVES[:3]))
            blossom = self._pick([(226, 120, 150), (238, 214, 96), (236, 234, 240)])
            for dx, dy in rng.normal(0, (0.018, 0.008), (22, 2)):
                self._canvas.ellipse((x + dx, base - 0.022 + dy), (0.002, 0.002), blossom)

    def _crown(self, centre: Point, radii: Point, colour: Floats) -> None:
        """Clumps of leaves, lit from the upper left."""
        rng = self._rng
        leaf = 0.003 + 0.02 * radii[1]
        self._canvas.ellipse(centre, (0.66 * radii[0], 0.66 * radii[1]), colour * 0.6)
        self._leaves.ellipse(centre, (1.12 * radii[0], 1.12 * radii[1]), (255, 255, 255))
        for angle, reach in rng.uniform((0, 0.05), (2 * np.pi, 0.75), (round(14 + 260 * radii[0]), 2)):
            clump = np.sqrt(reach) * np.array([np.cos(angle), np.sin(angle)])
            offsets = np.clip(rng.normal(0, 0.11, (round(8 + 420 * radii[1]), 2)), -0.22, 0.22)
            lights = 1 - clump @ (0.15, 0.25) - offsets @ (0.6, 1.5) + rng.normal(0, 0.08, len(offsets))
            for (x, y), light in zip(centre + (clump + offsets) * radii, lights, strict=True):
                self._canvas.ellipse((x, y), (leaf, 0.6 * leaf), colour * light, degrees=997 * light % 180)


def _in_metres(canvas: Canvas, foot: Point, metre: float) -> Canvas:
    unit = canvas.scale[0]
    return Canvas(canvas.pixels, (foot[0] * unit, foot[1] * unit), (metre * unit, -metre * unit))


def _blank_mask() -> Canvas:
    width, height = FIELD_SIZE
    return Canvas(np.zeros((2 * height, 2 * width), np.uint8), (0, 0), (2 * height, 2 * height))


def _mask_field(mask: Canvas, blur: float) -> Floats:
    return np.asarray(cv2.GaussianBlur(resize(mask.pixels, FIELD_SIZE), (0, 0), blur) / 255, np.float32)
