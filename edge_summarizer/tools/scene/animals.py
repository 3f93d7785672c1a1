"""Animals, seen from the side and facing right. Metres, with y up from the ground."""

from math import cos, pi, sin

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.tools.scene.canvas import Canvas, Point
from edge_summarizer.tools.scene.looks import TYRE, Look, Pose, swing

CAT_COATS = [(30, 30, 32), (206, 132, 62), (128, 124, 120), (228, 224, 216), (116, 94, 70)]
FOX_COATS = [(196, 98, 40), (172, 92, 50), (206, 126, 62), (142, 110, 86)]
DEER_COATS = [(156, 108, 66), (126, 100, 76), (176, 124, 76), (104, 84, 66)]
PALE = (232, 226, 212)


def dog(canvas: Canvas, look: Look, pose: Pose) -> None:
    phase, fur = 2 * pi * pose.travelled_metres / 0.9, look.hair
    for x, lag, light in ((-0.26, pi, 0.65), (0.2, 0, 0.65), (-0.26, 0, 0.95), (0.2, pi, 0.95)):
        angle = 0.5 * pose.effort * sin(phase + lag)
        knee = swing((x, 0.42), 0.21, angle)
        paw = swing(knee, 0.19, angle - 0.4 * pose.effort * cos(phase + lag))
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


def _legs(canvas: Canvas, pose: Pose, top: Point, thickness: float, fur: Floats, socks: Floats) -> None:
    """Four legs that hang from `top` and from as far behind the middle. The hind ones bend at a hock."""
    x, height = top
    phase = 2 * pi * pose.travelled_metres / (2.2 * height)
    for end, lag, light in ((-1, pi, 0.68), (1, 0.6, 0.68), (-1, 0, 0.95), (1, pi + 0.6, 0.95)):
        angle = 0.42 * pose.effort * sin(phase + lag) + 0.5 * (light - 0.82)
        bend = 0.28 if end < 0 else 0
        knee = swing((end * x, height), 0.52 * height, angle - bend)
        paw = swing(knee, 0.46 * height, angle + bend / 2 - 0.6 * pose.effort * max(0, cos(phase + lag)))
        haunch = thickness * (1.9 if end < 0 else 1.2)
        thigh = [(end * x - haunch, height), (end * x + haunch, height)]
        thigh += [(knee[0] + thickness / 2, knee[1]), (knee[0] - thickness / 2, knee[1])]
        canvas.polygon(thigh, fur * light)
        canvas.line([knee, paw, (paw[0] + thickness / 2, paw[1])], thickness, socks * light)


def _trunk(canvas: Canvas, centre: Point, radii: Point, fur: Floats) -> None:
    """Lit from above, with a rump and a shoulder."""
    (x, y), (half, deep) = centre, radii
    canvas.ellipse(centre, radii, fur * 0.8)
    for along in (-0.62, 0.6):
        canvas.ellipse((x + along * half, y + 0.08 * deep), (0.42 * half, 0.95 * deep), fur * 0.92)
    canvas.ellipse((x, y + 0.3 * deep), (0.95 * half, 0.65 * deep), fur)
    canvas.ellipse((x, y + 0.62 * deep), (0.75 * half, 0.28 * deep), fur * 1.08)


def cat(canvas: Canvas, look: Look, pose: Pose) -> None:
    fur = np.array(look.choose(CAT_COATS), np.float32)
    socks = np.array(PALE, np.float32) if look.variant else fur
    curl = 0.04 * sin(3 * pose.travelled_metres) + 0.04 * pose.gesture
    _legs(canvas, pose, (0.15, 0.22), 0.034, fur, socks)
    canvas.line([(-0.21, 0.27), (-0.29, 0.28), (-0.34, 0.34), (-0.34 + curl, 0.41)], 0.035, fur * 0.85)
    _trunk(canvas, (0, 0.235), (0.23, 0.075), fur)
    for x in np.arange(-0.17, 0.16, 0.05).tolist():
        canvas.line([(x, 0.3), (x + 0.012, 0.255), (x, 0.21)], 0.012, fur * (0.95 if look.variant else 0.62))
    canvas.line([(0.18, 0.25), (0.26, 0.3)], 0.09, fur)
    canvas.ellipse((0.225, 0.235), (0.03, 0.04), socks)
    canvas.ellipse((0.29, 0.32), (0.062, 0.054), fur * 1.05)
    canvas.ellipse((0.305, 0.293), (0.028, 0.02), socks * 1.08)
    for x in (0.262, 0.322):
        canvas.polygon([(x - 0.026, 0.35), (x, 0.415), (x + 0.026, 0.35)], fur * 0.85)
        canvas.ellipse((x + 0.008, 0.328), (0.009, 0.007), (176, 190, 84))


def fox(canvas: Canvas, look: Look, pose: Pose) -> None:
    fur, droop = np.array(look.choose(FOX_COATS), np.float32), 0.02 * sin(6 * pose.travelled_metres)
    _legs(canvas, pose, (0.2, 0.32), 0.036, fur, fur * 0.28)
    for along in np.linspace(0, 1, 9).tolist():
        radius = 0.035 + 0.035 * sin(pi * along)
        centre = (-0.28 - 0.28 * along, 0.37 - (0.15 + droop) * along**0.7)
        canvas.ellipse(centre, (radius * 1.2, radius), PALE if along > 0.8 else fur * (0.95 - 0.3 * along))
    _trunk(canvas, (0, 0.345), (0.29, 0.09), fur)
    canvas.line([(0.22, 0.36), (0.37, 0.43)], 0.125, fur)
    canvas.polygon([(0.24, 0.27), (0.33, 0.39), (0.53, 0.415), (0.4, 0.36), (0.31, 0.29)], PALE)
    canvas.ellipse((0.41, 0.455), (0.072, 0.056), fur * 1.08)
    canvas.polygon([(0.44, 0.5), (0.57, 0.42), (0.42, 0.415)], fur * 1.08)
    for x, light in ((0.415, 0.7), (0.37, 0.35)):
        canvas.polygon([(x - 0.03, 0.49), (x, 0.585), (x + 0.035, 0.49)], fur * light)
    for spot in ((0.565, 0.422), (0.455, 0.465)):
        canvas.ellipse(spot, (0.011, 0.01), TYRE)


def deer(canvas: Canvas, look: Look, pose: Pose) -> None:
    fur = np.array(look.choose(DEER_COATS), np.float32)
    _legs(canvas, pose, (0.36, 0.74), 0.055, fur, fur * 0.8)
    _trunk(canvas, (-0.02, 0.8), (0.53, 0.19), fur)
    canvas.ellipse((-0.52, 0.82), (0.05, 0.11), PALE)
    canvas.line([(-0.53, 0.92), (-0.61, 0.82)], 0.045, fur * 0.6)
    canvas.polygon([(0.24, 0.95), (0.48, 1.28), (0.6, 1.2), (0.5, 0.76)], fur * 0.96)
    canvas.line([(0.575, 1.15), (0.55, 1.05)], 0.035, PALE)
    canvas.ellipse((0.56, 1.26), (0.095, 0.072), fur * 1.05)
    canvas.polygon([(0.6, 1.32), (0.76, 1.22), (0.74, 1.17), (0.56, 1.19)], fur * 1.05)
    canvas.polygon([(0.53, 1.3), (0.47, 1.42), (0.39, 1.46), (0.41, 1.36), (0.48, 1.28)], fur * 0.75)
    for spot in ((0.75, 1.2), (0.61, 1.275)):
        canvas.ellipse(spot, (0.018, 0.016), TYRE)
    if look.variant:
        for tip in ((0.45, 1.55), (0.56, 1.55), (0.65, 1.5)):
            canvas.line([(0.56, 1.32), (0.54, 1.43), tip], 0.018, (196, 180, 150))
