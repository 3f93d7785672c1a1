"""A visit set in a yard: where the subject is at any time, and how to paint them there."""

from math import ceil, floor, sin

import cv2
import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.samples import Box
from edge_summarizer.scene.canvas import Canvas, resize
from edge_summarizer.scene.figures import FIGURES, Look, Pose
from edge_summarizer.scene.script import Visit
from edge_summarizer.scene.yard import ASPECT, Layout

SHUTTER_SECONDS = 1 / 200
MARGIN_METRES = 0.3  # around the box, for the shadow and a swinging limb
DRAWN_PIXELS_PER_METRE = 80


class Subject:
    def __init__(self, visit: Visit, layout: Layout, look: Look) -> None:
        self.visit = visit
        self._look = look
        self._figure = FIGURES[visit.kind]
        lane = visit.lane or ("path" if visit.kind in ("person", "dog") else "road")
        self.ground_y = layout.lane_y(lane, visit.leftward)
        self._metre = layout.metre(self.ground_y) * visit.size * look.build
        self._half_width = self._figure.width_metres * self._metre / ASPECT / 2
        self._route = 1 + 2 * self._half_width

    def box(self, time: float) -> Box | None:
        """In the yard's frame, and not cut off at its edges."""
        if not self.visit.start <= time < self.visit.end:
            return None
        progress = self._progress(time)
        x = (1 - progress if self.visit.leftward else progress) * self._route - self._half_width
        top = self.ground_y - self._figure.height_metres * self._metre
        return Box(x - self._half_width, top, x + self._half_width, self.ground_y)

    def _progress(self, time: float) -> float:
        """From 0, about to enter, to 1, just gone."""
        visit = self.visit
        if visit.stop_start <= time <= visit.stop_end:
            return visit.stop_progress + self._shuffle(time)
        away = time - (visit.stop_start if time < visit.stop_start else visit.stop_end)
        ramp = visit.ramp_seconds
        cruised = abs(away) - ramp / 2 if abs(away) >= ramp else away**2 / (2 * ramp)
        return visit.stop_progress + (cruised if away > 0 else -cruised) / visit.crossing_seconds

    def _restlessness(self, time: float) -> float:
        if self.visit.is_vehicle:
            return 0
        return max(0, min(1, (time - self.visit.stop_start) / 3, (self.visit.stop_end - time) / 3))

    def _shuffle(self, time: float) -> float:
        """Nobody waits without shifting about."""
        metres = 0.3 * sin(0.23 * time) ** 3 + 0.03 * sin(1.1 * time)
        return self._restlessness(time) * metres * self._metre / ASPECT

    def _pose(self, time: float) -> tuple[Pose, float]:
        """The pose, and the speed in metres a second."""
        route_metres = self._route * ASPECT / self._metre
        rate = abs(self._progress(time + 0.01) - self._progress(time)) / 0.01
        effort = min(1, rate * self.visit.crossing_seconds)
        gesture = self._restlessness(time) * min(1, max(0, 3 * sin(0.37 * time) - 1))
        return Pose(self._progress(time) * route_metres, effort, gesture), rate * route_metres

    def paint(self, picture: Pixels, time: float) -> None:
        box = self.box(time)
        if box is None:
            return
        height, width = picture.shape[:2]
        across, down = self._metre * width / ASPECT, self._metre * height  # pixels in a metre
        left, right = (
            floor(box.left * width - MARGIN_METRES * across),
            ceil(box.right * width + MARGIN_METRES * across),
        )
        top, bottom = (
            floor(box.top * height - MARGIN_METRES * down),
            ceil(box.bottom * height + MARGIN_METRES * down),
        )
        target = picture[max(top, 0) : bottom, max(left, 0) : right]
        if not target.size:
            return
        # Drawn large and averaged down, so that edges are soft and move by less than a pixel.
        fine = max(2, ceil(DRAWN_PIXELS_PER_METRE / down / (2 if self.visit.is_vehicle else 1)))
        foot = ((box.left + box.right) / 2 * width - left, box.bottom * height - top)
        canvas = Canvas(
            np.zeros(((bottom - top) * fine, (right - left) * fine, 4), np.uint8),
            (foot[0] * fine, foot[1] * fine),
            (across * fine * (-1 if self.visit.leftward else 1), -down * fine),
        )
        pose, speed = self._pose(time)
        self._draw(canvas, pose)
        smear = 2 * round(speed * SHUTTER_SECONDS * across / 2) + 1
        sprite = cv2.blur(resize(canvas.pixels, (right - left, bottom - top)), (smear, 1))
        shown = sprite[max(-top, 0) :, max(-left, 0) :][: target.shape[0], : target.shape[1]]
        layer = shown.astype(np.float32) * self.visit.contrast
        target[:] = np.minimum(target * (1 - layer[..., 3:] / 255) + layer[..., :3] + 0.5, 255)

    def _draw(self, canvas: Canvas, pose: Pose) -> None:
        canvas.ellipse((0, 0.02), (0.5 * self._figure.width_metres + 0.1, 0.11), (0, 0, 0))
        canvas.pixels[..., 3] //= 3  # a shadow only dims the ground
        self._figure.draw(canvas, self._look, pose)
