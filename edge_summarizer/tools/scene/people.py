"""People on foot and on bicycles. Metres, with y up from the ground; side on, they face right."""

from math import cos, pi, sin

from edge_summarizer.arrays import Floats
from edge_summarizer.tools.scene.canvas import Canvas, Point
from edge_summarizer.tools.scene.looks import STEEL, TYRE, Look, Pose, swing

CROUCH_METRES = 0.68  # how far the head comes down


def _leg(canvas: Canvas, hip: Point, knee: Point, ankle: Point, colour: Floats) -> None:
    canvas.line([hip, knee], 0.17, colour)
    canvas.line([knee, ankle], 0.12, colour * 0.92)
    canvas.line([(ankle[0] - 0.02, ankle[1] - 0.03), (ankle[0] + 0.14, ankle[1] - 0.04)], 0.08, TYRE)


def _arm(canvas: Canvas, shoulder: Point, angle: float, bend: float, look: Look, light: float) -> None:
    elbow = swing(shoulder, 0.3, angle)
    canvas.ellipse(swing(elbow, 0.31, angle + bend), (0.045, 0.045), look.skin * light)
    canvas.line([shoulder, elbow, swing(elbow, 0.23, angle + bend)], 0.095, look.main * light)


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


def person(canvas: Canvas, look: Look, pose: Pose) -> None:
    if pose.crouch:
        _crouching(canvas, look, pose)
    elif abs(pose.facing) > 0.3:
        _square_on(canvas, look, pose)
    elif pose.running and pose.effort > 0.5:
        _running(canvas, look, pose)
    else:
        _walking(canvas, look, pose)


def _crouching(canvas: Canvas, look: Look, pose: Pose) -> None:
    down = pose.crouch
    hip = (-0.22 * down, 0.94 - 0.6 * down)
    neck = (0.03 + 0.06 * down, 1.49 - CROUCH_METRES * down)
    for x, light in ((-0.08, 0.72), (0.02, 1.0)):
        _leg(canvas, hip, (x + 0.24 * down, 0.5 - 0.06 * down), (x, 0.08), look.trousers * light)
    _upper_body(canvas, hip, neck, look)
    _arm(canvas, (neck[0] - 0.02, neck[1] - 0.08), 0.4 * down, 0.2 + 0.6 * pose.gesture, look, 0.86)


def _running(canvas: Canvas, look: Look, pose: Pose) -> None:
    phase = 2 * pi * pose.travelled_metres / 2.4
    hip = (0.0, 0.88 + 0.06 * sin(phase) ** 2)
    shoulder = (0.12, hip[1] + 0.46)
    _arm(canvas, shoulder, 0.8 * sin(phase) - 0.3, 1.6, look, 0.6)
    for side, light in ((phase + pi, 0.72), (phase, 1.0)):
        thigh = 0.62 * sin(side) + 0.25
        knee = swing(hip, 0.44, thigh)
        ankle = swing(knee, 0.42, thigh - 0.35 - 1.4 * max(0, cos(side + 0.6)))
        _leg(canvas, hip, knee, ankle, look.trousers * light)
    _upper_body(canvas, hip, (0.16, hip[1] + 0.53), look)
    _arm(canvas, shoulder, -0.8 * sin(phase) - 0.3, 1.6, look, 0.86)


def _square_on(canvas: Canvas, look: Look, pose: Pose) -> None:
    """From the front or from behind."""
    wide, is_front = 0.5 + 0.5 * abs(pose.facing), pose.facing > 0
    stride = pose.effort * sin(2 * pi * pose.travelled_metres / 1.45)
    for side in (-1, 1):
        x, step, light = side * wide, side * stride, 0.9 - 0.1 * side
        ankle = (0.11 * x + 0.2 * step, 0.09 + 0.08 * max(0, step))
        knee = (0.1 * x + 0.13 * step, 0.5)
        canvas.line([(0.09 * x, 0.92), knee], 0.17, look.trousers * light)
        canvas.line([knee, ankle], 0.125, look.trousers * light * 0.92)
        canvas.ellipse((ankle[0] + 0.015 * x, ankle[1] - 0.045), (0.07, 0.045), TYRE)
        lift = pose.gesture * (side > 0)
        hand = (x * (0.29 - 0.13 * lift) - 0.08 * step, 0.86 + 0.45 * lift)
        canvas.line([(0.19 * x, 1.41), (0.27 * x, 1.14), hand], 0.095, look.main * light * 0.9)
        canvas.ellipse((hand[0], hand[1] - 0.06), (0.04, 0.055), look.skin * light)
    canvas.line([(0, 1.46), (0, 1.58)], 0.095, look.skin * 0.8)
    for left, light in ((-1, 1.0), (0.45, 0.82)):
        outline = [(0.18 * left, 0.88), (0.17 * left, 1.15), (0.21 * left, 1.44), (0.07 * left, 1.5)]
        outline += [(0.07, 1.5), (0.21, 1.44), (0.17, 1.15), (0.18, 0.88)]
        canvas.polygon([(x * wide, y) for x, y in outline], look.main * light)
    canvas.ellipse((0, 1.65), (0.105, 0.022), look.skin * 0.85)
    canvas.ellipse((0, 1.675), (0.095, 0.115), look.hair)
    if not is_front:
        if look.variant:
            canvas.line([(0, 1.3), (0, 1.12)], 0.28 * wide, look.trousers * 0.8)
        return
    canvas.line([(0, 1.46), (0, 0.9)], 0.016, look.main * 0.5)
    canvas.polygon([(-0.06, 1.5), (0, 1.36), (0.06, 1.5)], (226, 224, 216))
    canvas.ellipse((0, 1.64), (0.078, 0.1), look.skin)
    canvas.line([(0, 1.66), (0.006, 1.62)], 0.014, look.skin * 0.78)
    canvas.line([(-0.022, 1.585), (0.022, 1.585)], 0.012, look.skin * (0.75, 0.5, 0.5))
    for side in (-1, 1):
        canvas.ellipse((0.034 * side, 1.665), (0.014, 0.009), TYRE)
        canvas.line([(0.018 * side, 1.693), (0.052 * side, 1.69)], 0.008, look.hair * 0.7)
        if look.variant:
            canvas.line([(0.13 * side * wide, 1.46), (0.15 * side * wide, 1.16)], 0.04, look.trousers * 0.8)


def _walking(canvas: Canvas, look: Look, pose: Pose) -> None:
    phase = 2 * pi * pose.travelled_metres / 1.45
    hip = (0.0, 0.94 - 0.04 * pose.effort * sin(phase) ** 2)
    shoulder = (0.02, hip[1] + 0.47)
    _arm(canvas, shoulder, 0.45 * pose.effort * sin(phase), 0.35, look, 0.6)
    for side, light in ((phase + pi, 0.72), (phase, 1.0)):
        thigh = pose.effort * (0.38 * sin(side) + 0.08) + (1 - pose.effort) * 0.5 * (light - 0.86)
        knee = swing(hip, 0.44, thigh)
        ankle = swing(knee, 0.42, thigh - pose.effort * (0.1 + 0.75 * max(0, cos(side + 0.6))))
        _leg(canvas, hip, knee, ankle, look.trousers * light)
    _upper_body(canvas, hip, (0.03, hip[1] + 0.55), look)
    angle = -0.45 * pose.effort * sin(phase) + 0.3 * pose.gesture
    _arm(canvas, shoulder, angle, 0.3 + 1.7 * pose.gesture, look, 0.86)


def cyclist(canvas: Canvas, look: Look, pose: Pose) -> None:
    rear, front, crank, hip = (-0.54, 0.35), (0.54, 0.35), (-0.08, 0.31), (-0.24, 1.0)

    def pedal(angle: float, light: float) -> None:
        foot = swing((crank[0] - 0.04, crank[1] + 0.06), 0.16, -angle)
        knee = (0.3 * foot[1] + 0.3 * foot[0] - 0.04, 0.5 + 0.62 * foot[1])
        _leg(canvas, hip, knee, foot, look.trousers * light)

    turn = 2 * pi * pose.travelled_metres / 4
    pedal(turn + pi, 0.7)
    for hub in (rear, front):
        for spoke in range(10):
            canvas.line([hub, swing(hub, 0.31, spoke * pi / 5 - pose.travelled_metres / 0.33)], 0.005, STEEL)
        canvas.ring(hub, 0.325, 0.045, TYRE)
    frame = [crank, rear, (-0.2, 0.8), crank, (0.39, 0.78), (-0.2, 0.8), (0.39, 0.84), front]
    canvas.line(frame, 0.04, 255 - look.main)
    canvas.line([(0.39, 0.84), (0.36, 1.0), (0.48, 1.02)], 0.035, TYRE)
    pedal(turn, 1)
    _upper_body(canvas, hip, (0.08, 1.46), look)
    _arm(canvas, (0.05, 1.37), 0.65, 0.45, look, 0.86)
