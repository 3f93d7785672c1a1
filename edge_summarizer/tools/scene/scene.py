"""A script played in a yard and seen by a camera. A picture depends only on the seed, time and size."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, lru_cache
from math import ceil

import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.samples import SAMPLES_PER_SECOND, Box
from edge_summarizer.tools.scene.camera import Camera
from edge_summarizer.tools.scene.canvas import Size, resize
from edge_summarizer.tools.scene.events import Event, find_events
from edge_summarizer.tools.scene.fixtures import Fixture
from edge_summarizer.tools.scene.lens import web_box
from edge_summarizer.tools.scene.looks import Look
from edge_summarizer.tools.scene.script import RecurringKind, Script
from edge_summarizer.tools.scene.subject import DrawnSubject
from edge_summarizer.tools.scene.weather import Weather
from edge_summarizer.tools.scene.yard import Yard

_yard = lru_cache(maxsize=4)(Yard)


@lru_cache(maxsize=12)
def _backdrop(yard: Yard, size: Size) -> Pixels:
    return resize(yard.pixels, size)


class Scene:
    def __init__(self, script: Script, seed: int = 0) -> None:
        self.script = script
        self._yard = _yard(seed)
        self._weather = Weather(script, self._yard, seed)
        self._camera = Camera(script, seed)
        subjects = []
        for index, visit in enumerate(script.visits):
            identity = [5, index] if visit.look is None else [6, visit.look]
            subjects.append(
                DrawnSubject(visit, self._yard.layout, Look.random(np.random.default_rng([seed, *identity])))
            )
        self._subjects = sorted(subjects, key=lambda subject: subject.ground_y)
        self._fixtures = {
            kind: Fixture(spells, self._yard.layout, seed)
            for kind in ("flag", "sign")
            if (spells := script.spells(kind))
        }
        standing: list[DrawnSubject | Fixture] = [*self._subjects, *self._fixtures.values()]
        self._far_to_near = sorted(standing, key=lambda thing: thing.ground_y)

    @cached_property
    def events(self) -> list[Event]:
        found = (find_events(subject, self._camera, self.script.seconds) for subject in self._subjects)
        return sorted((event for events in found for event in events), key=lambda event: event.start)

    def events_at(self, time: float) -> list[Event]:
        """The events of which any part is visible."""
        return [event for event in self.events if event.visible_start <= time <= event.visible_end]

    def spot(self, kind: RecurringKind, time: float = 0) -> Box | None:
        """The part of the picture in which a recurring nuisance moves; None if absent or out of view."""
        if not (spells := self.script.spells(kind)):
            return None
        if kind == "web":
            return web_box(spells[0].at)
        return self._camera.in_picture(self._fixtures[kind].moving_box, time)

    def render(self, time: float, width: int, height: int) -> Pixels:
        """An RGB picture."""
        picture = _backdrop(self._yard, (width, height)).copy()
        self._weather.stir(picture, time)
        for thing in self._far_to_near:
            thing.paint(picture, time)
        self._weather.light(picture, time)
        self._weather.rain(picture, time)
        self._weather.snow(picture, time)
        return self._camera.capture(picture, time)

    def samples(
        self, width: int = 1280, height: int = 720, per_second: float = SAMPLES_PER_SECOND
    ) -> Iterator["SceneSample"]:
        """The whole scene, as a camera of this size would give it to the summarizer."""
        for index in range(round(self.script.seconds * per_second)):
            yield SceneSample(self, index / per_second, width, height)


@dataclass(frozen=True)
class SceneSample:
    """A `Sample` that is drawn on request, straight at the size asked for."""

    scene: Scene
    time: float
    width: int
    height: int

    def rgb(self, width: int, height: int) -> Pixels:
        return self.scene.render(self.time, width, height)

    def crop(self, box: Box, side: int) -> Pixels:
        return self.region(box, side, side)

    def region(self, box: Box, width: int, height: int) -> Pixels:
        left = min(int(box.left * self.width), self.width - 1)
        top = min(int(box.top * self.height), self.height - 1)
        right = max(ceil(box.right * self.width), left + 1)
        bottom = max(ceil(box.bottom * self.height), top + 1)
        return resize(_full_size(self)[top:bottom, left:right], (width, height))


@lru_cache(maxsize=2)
def _full_size(sample: SceneSample) -> Pixels:
    return sample.rgb(sample.width, sample.height)
