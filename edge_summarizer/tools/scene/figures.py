"""The figure for each kind of subject, and those that roll. Metres, with y up; they face right."""

from collections.abc import Callable
from dataclasses import dataclass
from math import cos, pi, sin

import numpy as np

from edge_summarizer.tools.scene import animals, people
from edge_summarizer.tools.scene.canvas import Canvas
from edge_summarizer.tools.scene.looks import GLASS, STEEL, TYRE, Look, Pose, swing
from edge_summarizer.tools.scene.script import Kind

BINS = [(46, 96, 58), (52, 54, 58), (44, 76, 140), (104, 72, 48)]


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
            canvas.line([hub, swing(hub, 0.2, spoke * 0.4 * pi - pose.travelled_metres / 0.33)], 0.05, STEEL)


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


def _bin(canvas: Canvas, look: Look, pose: Pose) -> None:
    plastic = np.array(BINS[int(look.build * 1000) % len(BINS)], np.float32)
    rock = 0.02 * pose.effort * sin(7 * pose.travelled_metres)
    canvas.polygon([(-0.22, 0.06), (rock - 0.3, 0.98), (rock + 0.32, 0.98), (0.23, 0.02)], plastic)
    canvas.polygon([(0.1, 0.03), (rock + 0.15, 0.98), (rock + 0.32, 0.98), (0.23, 0.02)], plastic * 0.75)
    canvas.line([(rock - 0.31, 0.92), (rock + 0.32, 0.92)], 0.03, plastic * 0.55)
    lid = look.main if look.variant else plastic * 1.25
    canvas.line([(rock - 0.35, 1.0), (rock - 0.2, 1.03), (rock + 0.33, 1.0)], 0.065, lid)
    canvas.rectangle((-0.12, 0.58), (0.05, 0.74), (214, 214, 206))
    canvas.ellipse((-0.23, 0.12), (0.12, 0.12), TYRE)
    canvas.line([(-0.23, 0.12), swing((-0.23, 0.12), 0.06, -pose.travelled_metres / 0.12)], 0.03, STEEL)


def _ball(canvas: Canvas, look: Look, pose: Pose) -> None:
    centre, turn = (0.0, 0.3), -pose.travelled_metres / 0.3
    canvas.ellipse(centre, (0.3, 0.3), look.main * 0.7)
    canvas.ellipse((-0.02, 0.325), (0.265, 0.265), look.main)
    for panel in range(3):
        rim = [swing(centre, 0.28, turn + panel * 2 * pi / 3 + step / 4) for step in range(5)]
        canvas.polygon([centre, *rim], look.skin * 0.3 + 170 if look.variant else 255 - look.main)
    canvas.ellipse((-0.11, 0.44), (0.05, 0.035), (244, 244, 240))


def _box(canvas: Canvas, look: Look, pose: Pose) -> None:
    """Tumbles in the wind, with one corner always on the ground."""
    card = look.main if look.variant else np.array((184, 142, 94), np.float32)
    angles = [pi / 4 + corner * pi / 2 - pose.travelled_metres / 0.36 for corner in range(4)]
    centre = (0.0, 0.38 * max(cos(angle) for angle in angles))
    corners = [swing(centre, 0.38, angle) for angle in angles]
    canvas.polygon(corners, card)
    canvas.polygon([centre, *corners[:2]], card * 0.86)
    canvas.line([swing(centre, 0.23, angles[0] + side * pi / 4) for side in (-1, 3)], 0.07, card * 0.6 + 80)
    canvas.line([*corners, corners[0]], 0.015, card * 0.6)


@dataclass(frozen=True)
class Figure:
    draw: Callable[[Canvas, Look, Pose], None]
    width_metres: float
    height_metres: float


FIGURES: dict[Kind, list[Figure]] = {
    "person": [Figure(people.person, 0.9, 1.8)],
    "cyclist": [Figure(people.cyclist, 1.8, 1.76)],
    "dog": [Figure(animals.dog, 1.1, 0.77)],
    "cat": [Figure(animals.cat, 0.72, 0.43)],
    "fox": [Figure(animals.fox, 1.18, 0.59)],
    "deer": [Figure(animals.deer, 1.5, 1.5)],
    "car": [Figure(_car, 4.3, 1.48)],
    "van": [Figure(_van, 4.9, 2.06)],
    "cart": [Figure(_bin, 0.74, 1.06), Figure(_ball, 0.6, 0.6), Figure(_box, 0.72, 0.72)],
}
