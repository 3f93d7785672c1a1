"""The subjects, seen from the side and facing right. Metres, with y up from the ground."""

from collections.abc import Callable
from dataclasses import dataclass
from math import cos, pi, sin

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.scene.canvas import Canvas, Point
from edge_summarizer.scene.script import Kind

COLOURS = [
    (186, 44, 42), (40, 78, 152), (228, 228, 226), (42, 44, 50), (226, 178, 52),
    (164, 170, 178), (44, 112, 104), (216, 108, 44), (112, 58, 112), (98, 146, 196),
]  # fmt: skip
TROUSERS = [(48, 62, 96), (40, 40, 46), (150, 130, 98), (82, 100, 132), (92, 92, 96)]
SKINS = [(232, 190, 162), (204, 152, 116), (150, 102, 72), (104, 70, 52)]
HAIRS = [(40, 32, 28), (104, 68, 40), (196, 156, 92), (206, 200, 190), (150, 92, 48)]
TYRE, GLASS, STEEL = (26, 26, 28), (46, 62, 76), (184, 188, 194)


@dataclass(frozen=True)
class Look:
    main: Floats
    trousers: Floats
    skin: Floats
    hair: Floats
    variant: bool  # a backpack, an estate car
    build: float

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Look":
        main, trousers, skin, hair = (
            np.array(palette[rng.integers(len(palette))], np.float32)
            for palette in (COLOURS, TROUSERS, SKINS, HAIRS)
        )
        return cls(main, trousers, skin, hair, bool(rng.random() < 0.45), rng.uniform(0.92, 1.06))


@dataclass(frozen=True)
class Pose:
    travelled_metres: float
    effort: float  # 0 at rest, 1 at full speed
    gesture: float  # 0 to 1: how far someone who stands has raised an arm


def _swing(joint: Point, length: float, angle: float) -> Point:
    """The far end of a limb that hangs at this angle, forward of straight down."""
    return joint[0] + length * sin(angle), joint[1] - length * cos(angle)


def _leg(canvas: Canvas, hip: Point, knee: Point, ankle: Point, colour: Floats) -> None:
    canvas.line([hip, knee], 0.17, colour)
    canvas.line([knee, ankle], 0.12, colour * 0.92)
    canvas.line([(ankle[0] - 0.02, ankle[1] - 0.03), (ankle[0] + 0.14, ankle[1] - 0.04)], 0.08, TYRE)


def _arm(canvas: Canvas, shoulder: Point, angle: float, bend: float, look: Look, light: float) -> None:
    elbow = _swing(shoulder, 0.3, angle)
    canvas.ellipse(_swing(elbow, 0.31, angle + bend), (0.045, 0.045), look.skin * light)
    canvas.line([shoulder, elbow, _swing(elbow, 0.23, angle + bend)], 0.095, look.main * light)


def _upper_body(canvas: Canvas, hip: Point, neck: Point, look: Look) -> None:
    x, y = neck
    if look.variant:
        canvas.line([(x - 0.19, y - 0.14), ((x + hip[0]) / 2 - 0.2, y - 0.34)], 0.2, look.trousers * 0.8)
    canvas.line([neck, (x + 0.02, y + 0.1)], 0.09, look.skin * 0.8)
    canvas.line([(hip[0], hip[1] + 0.08), (x - 0.01, y - 0.13)], 0.29, look.main * 0.78)
    canvas.line([(hip[0] + 0.04, hip[1] + 0.08), (x + 0.03, y - 0.12)], 0.2, look.main)
    canvas.ellipse((x + 0.01, y + 0.19), (0.105, 0.105), look.hair)
    canvas.ellipse((x + 0.05, y + 0.145), (0.075, 0.095), look.skin)
    canvas.ellipse((x + 0.03, y + 0.245), (0.09, 0.04), look.hair)
    canvas.ellipse((x + 0.125, y + 0.14), (0.018, 0.018), look.skin)
    canvas.ellipse((x + 0.09, y + 0.175), (0.012, 0.01), TYRE)


def _person(canvas: Canvas, look: Look, pose: Pose) -> None:
    phase = 2 * pi * pose.travelled_metres / 1.45
    hip = (0.0, 0.94 - 0.04 * pose.effort * sin(phase) ** 2)
    shoulder = (0.02, hip[1] + 0.47)
    _arm(canvas, shoulder, 0.45 * pose.effort * sin(phase), 0.35, look, 0.6)
    for side, light in ((phase + pi, 0.72), (phase, 1.0)):
        thigh = pose.effort * (0.38 * sin(side) + 0.08) + (1 - pose.effort) * 0.5 * (light - 0.86)
        knee = _swing(hip, 0.44, thigh)
        ankle = _swing(knee, 0.42, thigh - pose.effort * (0.1 + 0.75 * max(0, cos(side + 0.6))))
        _leg(canvas, hip, knee, ankle, look.trousers * light)
    _upper_body(canvas, hip, (0.03, hip[1] + 0.55), look)
    angle = -0.45 * pose.effort * sin(phase) + 0.3 * pose.gesture
    _arm(canvas, shoulder, angle, 0.3 + 1.7 * pose.gesture, look, 0.86)


def _cyclist(canvas: Canvas, look: Look, pose: Pose) -> None:
    rear, front, crank, hip = (-0.54, 0.35), (0.54, 0.35), (-0.08, 0.31), (-0.24, 1.0)

    def pedal(angle: float, light: float) -> None:
        foot = _swing((crank[0] - 0.04, crank[1] + 0.06), 0.16, -angle)
        knee = (0.3 * foot[1] + 0.3 * foot[0] - 0.04, 0.5 + 0.62 * foot[1])
        _leg(canvas, hip, knee, foot, look.trousers * light)

    turn = 2 * pi * pose.travelled_metres / 4
    pedal(turn + pi, 0.7)
    for hub in (rear, front):
        for spoke in range(10):
            canvas.line([hub, _swing(hub, 0.31, spoke * pi / 5 - pose.travelled_metres / 0.33)], 0.005, STEEL)
        canvas.ring(hub, 0.325, 0.045, TYRE)
    frame = [crank, rear, (-0.2, 0.8), crank, (0.39, 0.78), (-0.2, 0.8), (0.39, 0.84), front]
    canvas.line(frame, 0.04, 255 - look.main)
    canvas.line([(0.39, 0.84), (0.36, 1.0), (0.48, 1.02)], 0.035, TYRE)
    pedal(turn, 1)
    _upper_body(canvas, hip, (0.08, 1.46), look)
    _arm(canvas, (0.05, 1.37), 0.65, 0.45, look, 0.86)


def _dog(canvas: Canvas, look: Look, pose: Pose) -> None:
    phase, fur = 2 * pi * pose.travelled_metres / 0.9, look.hair
    for x, lag, light in ((-0.26, pi, 0.65), (0.2, 0, 0.65), (-0.26, 0, 0.95), (0.2, pi, 0.95)):
        angle = 0.5 * pose.effort * sin(phase + lag)
        knee = _swing((x, 0.42), 0.21, angle)
        paw = _swing(knee, 0.19, angle - 0.4 * pose.effort * cos(phase + lag))
        canvas.line([(x, 0.44), knee], 0.09, fur * light)
        canvas.line([knee, paw, (paw[0] + 0.04, paw[1])], 0.048, fur * light)
    canvas.line([(-0.33, 0.52), (-0.45, 0.58), (-0.5 + 0.04 * sin(2 * phase), 0.7)], 0.045, fur)
    canvas.line([(-0.25, 0.48), (0.18, 0.47)], 0.19, fur)
    canvas.ellipse((0.1, 0.44), (0.2, 0.135), fur * 0.92)
    canvas.line([(0.2, 0.5), (0.33, 0.65)], 0.14, fur)
    canvas.line([(0.23, 0.62), (0.33, 0.55)], 0.025, look.main)
    canvas.ellipse((0.36, 0.68), (0.09, 0.075), fur * 1.08)
    canvas.line([(0.4, 0.66), (0.5, 0.64)], 0.07, fur * 1.12)
    canvas.ellipse((0.315, 0.66), (0.035, 0.07), fur * 0.6)
    for spot in ((0.53, 0.655), (0.4, 0.7)):
        canvas.ellipse(spot, (0.014, 0.014), TYRE)


def _vehicle_details(canvas: Canvas, look: Look, pose: Pose, half: float, doors: list[float]) -> None:
    canvas.rectangle((0.05 - half, 0.22), (half - 0.05, 0.42), look.main * 0.62)
    canvas.line([(0.15 - half, 0.8), (half - 0.4, 0.77)], 0.035, look.main * 0.75 + 70)
    for x in doors:
        canvas.line([(x, 0.3), (x, 0.95)], 0.014, look.main * 0.45)
        canvas.line([(x + 0.1, 0.86), (x + 0.26, 0.86)], 0.035, STEEL)
    canvas.ellipse((half - 0.17, 0.7), (0.14, 0.06), (250, 246, 220))
    canvas.ellipse((0.09 - half, 0.8), (0.08, 0.075), (200, 30, 28))
    for hub in ((0.85 - half, 0.33), (half - 0.85, 0.33)):
        canvas.ellipse((hub[0], 0.39), (0.39, 0.36), (14, 14, 16))
        canvas.ellipse(hub, (0.33, 0.33), TYRE)
        canvas.ellipse(hub, (0.21, 0.21), (70, 72, 76))
        canvas.ring(hub, 0.21, 0.03, STEEL)
        for spoke in range(5):
            canvas.line([hub, _swing(hub, 0.2, spoke * 0.4 * pi - pose.travelled_metres / 0.33)], 0.05, STEEL)


def _car(canvas: Canvas, look: Look, pose: Pose) -> None:
    roof_end, cabin_end = (-1.75, -2.08) if look.variant else (-0.95, -1.6)
    body = [(-2.1, 0.25), (-2.15, 0.6), (-2.1, 0.95), (1.1, 0.98), (1.9, 0.84), (2.15, 0.64), (2.12, 0.25)]
    cabin = [(cabin_end, 0.95), (roof_end, 1.4), (-0.4, 1.47), (0.35, 1.42), (1.15, 0.96)]
    glass = [(cabin_end + 0.22, 0.99), (roof_end + 0.08, 1.33), (-0.4, 1.39), (0.32, 1.35), (0.95, 0.99)]
    canvas.polygon(cabin, look.main * 0.85 + 36)
    canvas.polygon(body, look.main)
    canvas.polygon(glass, GLASS)
    canvas.polygon([(-0.1, 0.99), (0.1, 1.36), (0.32, 1.35), (0.5, 1.24), (0.3, 0.99)], (104, 130, 152))
    for x in (-0.3, -1.2) if look.variant else (-0.3,):
        canvas.line([(x, 0.99), (x, 1.35)], 0.07, TYRE)
    canvas.ellipse((0.78, 1.03), (0.1, 0.06), look.main * 0.7)
    _vehicle_details(canvas, look, pose, 2.15, [-1.1, -0.3])


def _van(canvas: Canvas, look: Look, pose: Pose) -> None:
    body = [(-2.45, 0.25), (-2.45, 1.9), (-2.3, 2.05), (1, 2.05), (1.25, 1.92), (1.8, 1.2), (2.38, 0.98)]
    canvas.polygon([*body, (2.45, 0.6), (2.42, 0.25)], look.main)
    canvas.line([(-2.28, 2.0), (1, 2.0)], 0.08, look.main * 0.8 + 50)
    canvas.polygon([(0.5, 1.22), (0.5, 1.84), (1.15, 1.84), (1.62, 1.22)], GLASS)
    canvas.polygon([(0.8, 1.22), (1.0, 1.84), (1.15, 1.84), (1.3, 1.62), (1.15, 1.22)], (104, 130, 152))
    for left in (-2.15, -0.9):
        canvas.rectangle((left, 1.25), (left + 1.1, 1.82), GLASS if look.variant else look.main * 0.86)
    _vehicle_details(canvas, look, pose, 2.45, [-0.95, 0.38])


@dataclass(frozen=True)
class Figure:
    draw: Callable[[Canvas, Look, Pose], None]
    width_metres: float
    height_metres: float


FIGURES: dict[Kind, Figure] = {
    "person": Figure(_person, 0.9, 1.8),
    "cyclist": Figure(_cyclist, 1.8, 1.76),
    "dog": Figure(_dog, 1.1, 0.77),
    "car": Figure(_car, 4.3, 1.48),
    "van": Figure(_van, 4.9, 2.06),
}
