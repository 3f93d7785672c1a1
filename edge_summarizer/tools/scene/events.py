"""The known events of a scene: what a summary of it should show."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from edge_summarizer.samples import Box
from edge_summarizer.tools.scene.camera import Camera
from edge_summarizer.tools.scene.script import ScriptedVisit
from edge_summarizer.tools.scene.subject import DrawnSubject

STEP_SECONDS = 0.02
CLEAR_SHARE = 0.5  # of the subject's box that must be in the picture
PARKED_SECONDS = 20  # a vehicle that stops for this long makes two events: it arrives, and it leaves
SETTLING_SECONDS = 3  # of the stop, which count towards each of those


@dataclass(frozen=True)
class Event:
    """From `start` to `end` at least half of the subject is in view; in the wider span, any part."""

    visit: ScriptedVisit
    start: float
    end: float
    visible_start: float
    visible_end: float
    box: Callable[[float], Box | None]
    """The subject's box in the picture at a time, or None while out of view."""


def find_events(subject: DrawnSubject, camera: Camera, scene_seconds: float) -> list[Event]:
    def box(time: float) -> Box | None:
        return _sighting(subject, camera, time)[0]

    events = []
    for start, end in _spans(subject.visit):
        times = np.arange(max(start, 0), min(end, scene_seconds), STEP_SECONDS)
        shares = np.array([_sighting(subject, camera, time)[1] for time in times.tolist()])
        clear, visible = times[shares >= CLEAR_SHARE].tolist(), times[shares > 0].tolist()
        if clear:
            events.append(Event(subject.visit, clear[0], clear[-1], visible[0], visible[-1], box))
    return events


def _spans(visit: ScriptedVisit) -> list[tuple[float, float]]:
    arrival = (visit.start, visit.stop_start + SETTLING_SECONDS)
    departure = (visit.stop_end - SETTLING_SECONDS, visit.end)
    if visit.is_vehicle and visit.stop_seconds >= PARKED_SECONDS:
        return [departure] if visit.already_there else [arrival, departure]
    return [(visit.start, visit.end)]


def _sighting(subject: DrawnSubject, camera: Camera, time: float) -> tuple[Box | None, float]:
    """The box in the picture, and the share of the subject that it holds."""
    whole = subject.box(time)
    if whole is None or camera.is_blind(time) or (box := camera.in_picture(whole, time)) is None:
        return None, 0
    return box, _area(box) * _area(camera.view(time)) / _area(whole)


def _area(box: Box) -> float:
    return (box.right - box.left) * (box.bottom - box.top)
