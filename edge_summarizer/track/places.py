"""Where a subject has been: the zones that its feet entered, and the lines that they crossed."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np

from edge_summarizer.samples import Box, Crossing, Polygon

# Feet that the picture's edge cuts off count as this far inside it, where a zone drawn by hand ends.
EDGE = 0.02
# In heights of its box: how far it must be past a line or out of a zone, so that dithering counts once.
CLEARANCE = 0.15
MOST_CROSSINGS = 1000


@dataclass(frozen=True)
class Route:
    """Points are complex numbers, in fractions of the picture."""

    zones: tuple[str, ...] = ()
    inside: tuple[str, ...] = ()
    crossed: tuple[Crossing, ...] = ()
    feet: complex | None = None
    clear_points: Mapping[str, complex] = field(default_factory=dict)
    """For each line, where the feet last were clear of it."""


@dataclass(frozen=True)
class Places:
    zones: Mapping[str, Polygon] = field(default_factory=dict)
    lines: Mapping[str, Polygon] = field(default_factory=dict)

    def follow(self, route: Route, box: Box) -> Route:
        """The route after a straight step to this box, so that a fast car enters every strip on its way."""
        feet = complex(*(min(max(each, EDGE), 1 - EDGE) for each in ((box.left + box.right) / 2, box.bottom)))
        start, clearance = feet if route.feet is None else route.feet, CLEARANCE * box.height
        inside = tuple(
            name
            for name, zone in self.zones.items()
            if depth(feet, zone) >= (-clearance if name in route.inside else 0)
        )
        entered = [
            name
            for name, zone in self.zones.items()
            if name not in route.zones and (name in inside or cuts_outline(start, feet, zone))
        ]
        entered.sort(key=lambda name: -depth(start, self.zones[name]))
        clear_points, crossings = dict(route.clear_points), []
        for name, line in self.lines.items():
            first, last = corners(line)
            offset = side(first, last, feet) / abs(last - first)
            # One who is first seen close to a line has not been dithering there.
            if abs(offset) > (clearance if name in clear_points else 0):
                if name in clear_points and intersect(clear_points[name], feet, first, last):
                    crossings.append((-abs(offset), Crossing(name, "in" if offset > 0 else "out")))
                clear_points[name] = feet
        crossed = route.crossed + tuple(each for _, each in sorted(crossings, key=lambda pair: pair[0]))
        return Route((*route.zones, *entered), inside, crossed[:MOST_CROSSINGS], feet, clear_points)


def corners(polygon: Polygon) -> Sequence[complex]:
    return [complex(*point) for point in polygon]


def depth(point: complex, zone: Polygon) -> float:
    """How far inside the zone it is, or less than 0 for how far outside."""
    return cv2.pointPolygonTest(np.array(zone, np.float32), (point.real, point.imag), measureDist=True)


def side(first: complex, last: complex, point: complex) -> float:
    """Above 0 on the right of someone who looks from `first` to `last`."""
    return ((last - first).conjugate() * (point - first)).imag


def intersect(start: complex, end: complex, first: complex, last: complex) -> bool:
    """Whether the step from `start` to `end` passes between `first` and `last`."""
    changes_side = side(first, last, start) * side(first, last, end) < 0
    return changes_side and side(start, end, first) * side(start, end, last) <= 0


def cuts_outline(start: complex, end: complex, zone: Polygon) -> bool:
    points = corners(zone)
    return any(intersect(start, end, points[at - 1], points[at]) for at in range(len(points)))
