"""A visit set in a yard: where the subject is at any time, and how to paint them there."""

from math import sin

from edge_summarizer.arrays import Pixels
from edge_summarizer.samples import Box
from edge_summarizer.tools.scene.canvas import Canvas
from edge_summarizer.tools.scene.figures import FIGURES
from edge_summarizer.tools.scene.looks import Look, Pose
from edge_summarizer.tools.scene.people import CROUCH_METRES
from edge_summarizer.tools.scene.script import ScriptedVisit
from edge_summarizer.tools.scene.sprite import paint_standing
from edge_summarizer.tools.scene.yard import ASPECT, YardLayout


class DrawnSubject:
    def __init__(self, visit: ScriptedVisit, layout: YardLayout, look: Look) -> None:
        self.visit = visit
        self._look = look
        self._figure = look.choose(FIGURES[visit.kind])
        lane = visit.lane or ("road" if visit.is_vehicle or visit.kind == "cyclist" else "path")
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
        top = self.ground_y - (self._figure.height_metres - CROUCH_METRES * self._crouch(time)) * self._metre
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
        if self.visit.product_kind in ("vehicle", "other"):
            return 0
        return max(0, min(1, (time - self.visit.stop_start) / 3, (self.visit.stop_end - time) / 3))

    def _shuffle(self, time: float) -> float:
        """Nobody waits without shifting about."""
        metres = 0.3 * sin(0.23 * time) ** 3 + 0.03 * sin(1.1 * time)
        return self._restlessness(time) * metres * self._metre / ASPECT

    def _crouch(self, time: float) -> float:
        down, up = self.visit.crouch_span
        return max(0, min(1, time - down, up - time)) if self.visit.crouches else 0

    def _pose(self, time: float) -> tuple[Pose, float]:
        """The pose, and the speed in metres a second."""
        route_metres = self._route * ASPECT / self._metre
        rate = abs(self._progress(time + 0.01) - self._progress(time)) / 0.01
        effort = min(1, rate * self.visit.crossing_seconds)
        gesture = self._restlessness(time) * min(1, max(0, 3 * sin(0.37 * time) - 1))
        facing = max(-1, min(1, 2 * (time - self.visit.turn_time))) if self.visit.turns_round else 0
        if time > self.visit.stop_end:
            facing *= 1 - effort
        travelled = self._progress(time) * route_metres
        return Pose(
            travelled, effort, gesture, self.visit.runs, self._crouch(time), facing
        ), rate * route_metres

    def paint(self, picture: Pixels, time: float) -> None:
        box = self.box(time)
        if box is None:
            return
        pose, speed = self._pose(time)
        paint_standing(
            picture,
            box,
            self._metre,
            lambda canvas: self._draw(canvas, pose),
            leftward=self.visit.leftward,
            speed=speed,
            contrast=self.visit.contrast,
            detail=0.5 if self.visit.is_vehicle else 1,
        )

    def _draw(self, canvas: Canvas, pose: Pose) -> None:
        canvas.ellipse((0, 0.02), (0.5 * self._figure.width_metres + 0.1, 0.11), (0, 0, 0))
        canvas.pixels[..., 3] //= 3  # a shadow only dims the ground
        self._figure.draw(canvas, self._look, pose)
