"""Nuisances out in the yard: wind, ripples, rain, snow and changing light."""

from math import cos, exp, pi, sin
from typing import cast

import cv2
import numpy as np

from edge_summarizer.arrays import Pixels
from edge_summarizer.tools.scene.beams import Beams
from edge_summarizer.tools.scene.canvas import Field, blotches, resize, stretch, to_pixels
from edge_summarizer.tools.scene.script import NuisanceKind, Script
from edge_summarizer.tools.scene.yard import ASPECT, FIELD_SIZE, Yard

FADE_SECONDS = 3
NIGHT_LIGHT = np.array([0.17, 0.2, 0.29], np.float32)
LAMP_LIGHT = np.array([1, 0.86, 0.6], np.float32)
INFRARED_MIX = (0.65, 1.0, -0.6)  # of red, green and blue: leaves turn pale, sky and water dark
RAIN_SIZE = (640, 360)
# From far to near: flakes, their width and fall each second in pixels of RAIN_SIZE, and their grey level.
SNOW_LAYERS = ((700, 1, 30, 150), (170, 2, 65, 200), (26, 5, 140, 170), (4, 13, 260, 110))
GAIN_STEPS = 100  # a gain of 1 as a byte


def strength(script: Script, kind: NuisanceKind, time: float, fade_seconds: float = FADE_SECONDS) -> float:
    """How strong a nuisance is at this time; 0 outside its spells."""
    return max(
        (
            spell.strength * min(1, (time - spell.start) / fade_seconds, (spell.end - time) / fade_seconds)
            for spell in script.nuisances
            if spell.kind == kind and spell.start <= time < spell.end
        ),
        default=0,
    )


def switched(script: Script, kind: NuisanceKind, time: float) -> float:
    """The strength of something that comes on at once."""
    return max(
        (n.strength for n in script.nuisances if n.kind == kind and n.start <= time < n.end), default=0
    )


def darkness(script: Script, time: float) -> float:
    """0 by day, 1 at night."""
    level = 0.0
    for spell in sorted(script.nuisances, key=lambda spell: spell.start):
        if spell.kind in ("dusk", "dawn") and spell.start <= time:
            done = 1 if time >= spell.end else (time - spell.start) / (spell.end - spell.start)
            level += done * ((min(1, spell.strength) if spell.kind == "dusk" else 0) - level)
    return level


def overshoot(script: Script, time: float) -> float:
    """The gain error of an automatic exposure that has just been surprised by a switch."""
    return 1 + sum(
        jump * exp((edge - time) / 0.7)
        for spell in script.nuisances
        if spell.kind in ("lights", "infrared", "blackout")
        for edge, jump in zip(
            (spell.start, spell.end), (-0.4, 0.55) if spell.kind == "blackout" else (0.55, -0.4), strict=True
        )
        if 0 <= time - edge < 5
    )


class Weather:
    def __init__(self, script: Script, yard: Yard, seed: int) -> None:
        self._script, self._yard, self._seed = script, yard, seed
        rng = np.random.default_rng([seed, 1])
        self._boughs = _Waves(rng, (14, 8))
        self._twigs = _Waves(rng, (110, 62))
        self._ripples = _Waves(rng, (46, 110))
        self._phase = rng.uniform(0, 100)
        tile = blotches(rng, (7, 5), (4 * FIELD_SIZE[0], FIELD_SIZE[1]))
        tile += 0.3 * blotches(rng, (36, 16), (4 * FIELD_SIZE[0], FIELD_SIZE[1]))
        self._clouds = np.clip(np.hstack([tile, tile[:, ::-1], tile]) * 1.6 + 0.4, 0, 1)
        ys, xs = np.mgrid[: FIELD_SIZE[1], : FIELD_SIZE[0]].astype(np.float32) / FIELD_SIZE[1]
        self._clouds *= np.clip((ys[:, :1] - 0.1) * 6, 0, 1)
        reach = np.hypot((xs - yard.layout.house_x) / 0.55, (ys - yard.layout.fence_y - 0.12) / 0.24)
        pool = 0.75 * np.clip((1 - reach) * 5, 0, 1) * (1 - 0.5 * reach) + 0.2 * np.exp(-(reach**2) / 3)
        self._lamp = (pool + 2.4 * yard.windows)[..., None] * LAMP_LIGHT
        beam = 0.22 + 0.75 * np.exp(-((xs - ASPECT / 2) ** 2) / 0.7 - (ys - 0.75) ** 2 / 0.2)
        self._beam = np.dstack([beam] * 3)
        self._beams = Beams(script, yard.layout, seed)
        self._flakes = rng.random((sum(count for count, *_ in SNOW_LAYERS), 4))

    def stir(self, picture: Pixels, time: float) -> None:
        """Move leaves and water."""
        t = time + self._phase
        if wind := strength(self._script, "foliage", time):
            gust = wind * (0.2 + 0.8 * max(0, 0.6 * sin(0.47 * t) + 0.55 * sin(0.19 * t) + 0.15))
            sway, flutter = self._boughs.at(2.3 * t), self._twigs.at(13 * t)
            shift = (gust * (2.4 * sway + 0.9 * flutter + 2), gust * (0.7 * sway - 0.7 * flutter))
            _ripple(picture, self._yard.leaves, shift, 0.13 * gust * self._twigs.at(9 * t + 1))
        if chop := strength(self._script, "water", time):
            wave = self._ripples.at(4.1 * t)
            glints = 0.12 * wave + 0.8 * np.maximum(self._twigs.at(7 * t) * wave - 0.7, 0)
            _ripple(picture, self._yard.water, (1.6 * chop * wave, 0.7 * chop * wave), chop * glints)

    def light(self, picture: Pixels, time: float) -> None:
        script = self._script
        dark, lamp = darkness(script, time), switched(script, "lights", time)
        clouds, infrared = strength(script, "clouds", time), switched(script, "infrared", time)
        beams = self._beams.at(time)
        if not (dark or lamp or clouds or infrared or beams):
            return
        sunset = np.array([0.1, -0.02, -0.1], np.float32) * sin(pi * dark)
        daylight = (1 - dark + dark * NIGHT_LIGHT + sunset).astype(np.float32)
        gain = self._beam if infrared else np.tile(daylight, (FIELD_SIZE[1], FIELD_SIZE[0], 1))
        if clouds:
            left = int(28 * (time + self._phase)) % (8 * FIELD_SIZE[0])
            gain = gain * (1 - min(0.8, 0.42 * clouds) * self._clouds[:, left : left + FIELD_SIZE[0], None])
        if lamp:
            gain = gain + self._lamp * (lamp * (0.3 + 0.7 * dark))
        for beam in beams:
            gain = gain + beam * (0.55 + 0.45 * dark)
        _multiply(picture, gain)
        if infrared:
            picture[:] = cv2.transform(picture, np.array([INFRARED_MIX] * 3))

    def rain(self, picture: Pixels, time: float) -> None:
        if not (heavy := strength(self._script, "rain", time)):
            return
        rng = np.random.default_rng([self._seed, 2, round(abs(time) * 1000)])
        streaks = np.zeros(RAIN_SIZE[::-1], np.uint8)
        slant = np.array([0.25 + 0.15 * sin(0.3 * time), 1])
        # Many faint drops far away, and a few bright ones close to the lens.
        for count, length, width, level in ((420, 13, 1, 55), (70, 30, 1, 100), (4, 75, 3, 85)):
            tops = rng.uniform((-20, -length), RAIN_SIZE, (rng.poisson(count * heavy), 2))
            lines = np.stack([tops, tops + length * slant], axis=1).astype(np.int32)
            cv2.polylines(streaks, list(lines), False, level, width)
        self._veil(picture, streaks, heavy, time)

    def snow(self, picture: Pixels, time: float) -> None:
        if not (heavy := strength(self._script, "snow", time)):
            return
        sheet, first = np.zeros(RAIN_SIZE[::-1], np.uint8), 0
        wind = 0.3 * time + 1.2 * sin(0.31 * time + self._phase)
        for count, width, fall, level in SNOW_LAYERS:
            x, y, pace, phase = self._flakes[first : first + round(count * min(1, heavy))].T
            first += count
            falls, y = np.divmod(y + fall * (0.7 + 0.6 * pace) * time / RAIN_SIZE[1], 1)
            drift = fall * (wind + 0.15 * np.sin((1 + 2 * pace) * time + 7 * phase)) / RAIN_SIZE[0]
            x = (x + drift + falls * phase) % 1  # each fall starts somewhere new
            tops = np.stack([x, y], axis=1) * RAIN_SIZE
            lines = np.stack([tops, tops + np.array([0.3, 1]) * fall / 60], axis=1).astype(np.int32)
            cv2.polylines(sheet, list(lines), False, level, width)
        self._veil(picture, cast(Pixels, cv2.GaussianBlur(sheet, (5, 5), 0.9)), heavy, time)

    def _veil(self, picture: Pixels, falling: Pixels, heavy: float, time: float) -> None:
        veil = cv2.merge([resize(falling, (picture.shape[1], picture.shape[0]))] * 3)
        glow = 1 if switched(self._script, "infrared", time) else 0.75 - 0.55 * darkness(self._script, time)
        cv2.addWeighted(picture, 1 - 0.2 * heavy, veil, glow, 12 * heavy * glow, picture)


class _Waves:
    """A random field that changes smoothly with its phase and does not repeat."""

    def __init__(self, rng: np.random.Generator, cells: tuple[int, int]) -> None:
        self._fields = [blotches(rng, cells, FIELD_SIZE) for _ in range(3)]

    def at(self, phase: float) -> Field:
        first, second, third = self._fields
        mixed: Field = first * sin(phase) + second * cos(0.83 * phase) + third * sin(1.37 * phase)
        return 0.8 * mixed


def _ripple(picture: Pixels, mask: Field, shift: tuple[Field, Field], shine: Field) -> None:
    """Under the mask, displace by `shift` (in the mask's pixels) and brighten by `shine`."""
    height, width = picture.shape[:2]
    rows = np.flatnonzero(mask.any(axis=1))
    zoom = height / len(mask)
    band = slice(rows[0], rows[-1] + 1)
    target = picture[round(band.start * zoom) : round(band.stop * zoom)]
    size = (width, len(target))
    xs = stretch(shift[0][band] * mask[band] * (width / mask.shape[1]), size) + np.arange(
        width, dtype=np.float32
    )
    ys = stretch(shift[1][band] * mask[band] * zoom, size) + np.arange(len(target), dtype=np.float32)[:, None]
    target[:] = cv2.remap(target, xs, ys, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    _multiply(target, np.dstack([1 + shine[band] * mask[band]] * 3))


def _multiply(picture: Pixels, gain: Field) -> None:
    steps = resize(to_pixels(gain * GAIN_STEPS + 0.5), (picture.shape[1], picture.shape[0]))
    cv2.multiply(picture, steps, picture, scale=1 / GAIN_STEPS)
