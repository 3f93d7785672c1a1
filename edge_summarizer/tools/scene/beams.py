"""Light that sweeps over the yard from a lamp that is itself out of sight."""

from math import pi

import numpy as np

from edge_summarizer.tools.scene.canvas import Field
from edge_summarizer.tools.scene.gusts import cycle
from edge_summarizer.tools.scene.script import Nuisance, Script
from edge_summarizer.tools.scene.yard import ASPECT, FIELD_SIZE, YardLayout

HEADLIGHTS_PERIOD_SECONDS = 11
HALOGEN, XENON, AMBER = (1, 0.92, 0.7), (0.88, 0.95, 1.05), (1.5, 0.75, 0.05)
FORESHORTENING = 2.5  # of the ground, as the camera sees it


class Beams:
    """Headlights and beacons, as maps of the gain that they add to each colour."""

    def __init__(self, script: Script, layout: YardLayout, seed: int) -> None:
        self._seed, self._layout = seed, layout
        self._headlights, self._beacons = script.spells("headlights"), script.spells("beacon")
        ys, self._xs = np.mgrid[: FIELD_SIZE[1], : FIELD_SIZE[0]].astype(np.float32) / FIELD_SIZE[1]
        # A wall or tree is lit like the ground at its foot, so a beam's edge bends upright there.
        self._ys = np.maximum(ys, layout.fence_y + 0.015)
        self._below_sky = np.clip((ys - layout.fence_y + 0.19) * 12, 0, 1)

    def at(self, time: float) -> list[Field]:
        beams = [self._sweep(spell, time) for spell in self._headlights if spell.start <= time < spell.end]
        beams += [self._beacon(spell, time) for spell in self._beacons if spell.start <= time < spell.end]
        return [beam for beam in beams if beam is not None]

    def _sweep(self, spell: Nuisance, time: float) -> Field | None:
        rng, age = cycle([self._seed, 20], time, HEADLIGHTS_PERIOD_SECONDS)
        done = (age - rng.uniform(0, 4)) / rng.uniform(2.5, 6.5)
        if not 0 < done < 1:
            return None
        x, turn = rng.uniform(-0.3, ASPECT + 0.3), rng.choice([-1, 1]) * (done - 0.5)
        aim = np.arctan2(ASPECT / 2 - x, 1.3) + rng.uniform(1, 1.8) * turn
        half_angle, reach = rng.uniform(0.07, 0.2), rng.uniform(1.5, 3.2)
        light = np.zeros_like(self._xs)
        for side in (-1, 1):
            bearing, distance = self._seen_from(x + 0.5 * turn + 0.09 * side, 1.12)
            off_axis = np.abs(bearing - float(aim)) / half_angle
            cut_off = np.clip((reach - distance) * 8, 0, 1)
            light += (
                np.clip((1 - off_axis) * 9, 0, 1) * (1 - 0.3 * off_axis) * cut_off / (0.9 + 0.3 * distance)
            )
        fade = min(1, 6 * done, 6 * (1 - done), time - spell.start, spell.end - time)
        return self._tinted(light * fade * spell.strength, HALOGEN if rng.random() < 0.6 else XENON)

    def _beacon(self, spell: Nuisance, time: float) -> Field:
        rng = np.random.default_rng([self._seed, 21])
        bearing, distance = self._seen_from(spell.at * ASPECT, rng.uniform(self._layout.path_y, 1.1))
        off_axis = np.abs((bearing - 2 * pi * time / rng.uniform(1.1, 4.5)) % (2 * pi) - pi)
        light = np.clip((rng.uniform(0.25, 0.45) - off_axis) * 9, 0, 1) * np.minimum(1, 5 * distance)
        return self._tinted(spell.strength * 1.4 * light / (1 + 0.6 * distance), AMBER)

    def _seen_from(self, x: float, y: float) -> tuple[Field, Field]:
        """The bearing and distance of each point of the ground."""
        across, away = self._xs - float(x), (float(y) - self._ys) * FORESHORTENING
        return np.arctan2(across, away), np.hypot(across, away)

    def _tinted(self, light: Field, colour: tuple[float, float, float]) -> Field:
        return np.dstack([light * self._below_sky * share for share in colour])
