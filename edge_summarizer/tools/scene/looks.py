"""What sets one subject apart from the next, and how they hold themselves at one moment."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import cos, sin
from typing import TypeVar

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.tools.scene.canvas import Point

COLOURS = [
    (186, 44, 42), (40, 78, 152), (228, 228, 226), (42, 44, 50), (226, 178, 52),
    (164, 170, 178), (44, 112, 104), (216, 108, 44), (112, 58, 112), (98, 146, 196),
]  # fmt: skip
TROUSERS = [(48, 62, 96), (40, 40, 46), (150, 130, 98), (82, 100, 132), (92, 92, 96)]
SKINS = [(232, 190, 162), (204, 152, 116), (150, 102, 72), (104, 70, 52)]
HAIRS = [(40, 32, 28), (104, 68, 40), (196, 156, 92), (206, 200, 190), (150, 92, 48)]
TYRE, GLASS, STEEL = (26, 26, 28), (46, 62, 76), (184, 188, 194)

Option = TypeVar("Option")


@dataclass(frozen=True)
class Look:
    main: Floats
    trousers: Floats
    skin: Floats
    hair: Floats
    variant: bool  # a backpack, an estate car
    build: float
    style: float  # 0 to 1: which coat an animal has, or which thing rolls by

    @classmethod
    def random(cls, rng: np.random.Generator) -> "Look":
        main, trousers, skin, hair = (
            np.array(palette[rng.integers(len(palette))], np.float32)
            for palette in (COLOURS, TROUSERS, SKINS, HAIRS)
        )
        return cls(
            main, trousers, skin, hair, bool(rng.random() < 0.45), rng.uniform(0.92, 1.06), rng.random()
        )

    def choose(self, options: Sequence[Option]) -> Option:
        return options[int(self.style * len(options))]


@dataclass(frozen=True)
class Pose:
    travelled_metres: float
    effort: float  # 0 at rest, 1 at full speed
    gesture: float  # 0 to 1: how far someone who stands has raised an arm
    running: bool = False
    crouch: float = 0  # 0 upright, 1 right down
    facing: float = 0  # -1 with the back to the camera, 0 side on, 1 face on


def swing(joint: Point, length: float, angle: float) -> Point:
    """The far end of a limb that hangs at this angle, forward of straight down."""
    return joint[0] + length * sin(angle), joint[1] - length * cos(angle)
