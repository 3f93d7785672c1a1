"""A rectangle in the pixels of the motion stage's small picture."""

from typing import NamedTuple


class Rect(NamedTuple):
    left: int
    top: int
    right: int
    bottom: int

    @property
    def centre(self) -> complex:
        """Points and moves are complex numbers: x is the real part and y the imaginary one."""
        return complex(self.left + self.right, self.top + self.bottom) / 2

    @property
    def width(self) -> int:
        return self.right - self.left

    @property
    def height(self) -> int:
        return self.bottom - self.top

    @property
    def length(self) -> int:
        return max(self.right - self.left, self.bottom - self.top)

    @property
    def slices(self) -> tuple[slice, slice]:
        return slice(self.top, self.bottom), slice(self.left, self.right)

    def grown(self, pixels: int, shape: tuple[int, ...]) -> "Rect":
        return Rect(
            max(self.left - pixels, 0),
            max(self.top - pixels, 0),
            min(self.right + pixels, shape[1]),
            min(self.bottom + pixels, shape[0]),
        )

    def moved(self, move: complex) -> "Rect":
        x, y = round(move.real), round(move.imag)
        return Rect(self.left + x, self.top + y, self.right + x, self.bottom + y)

    def within(self, outer: "Rect") -> tuple[slice, slice]:
        """The place of its part inside `outer`, in an array that covers `outer`."""
        left, top, right, bottom = (
            max(edge - start, 0) for edge, start in zip(self, outer[:2] * 2, strict=True)
        )
        return slice(top, bottom), slice(left, right)

    def share_in(self, other: "Rect") -> float:
        width = min(self.right, other.right) - max(self.left, other.left)
        height = min(self.bottom, other.bottom) - max(self.top, other.top)
        return max(width, 0) * max(height, 0) / (self.width * self.height)

    def union(self, other: "Rect") -> "Rect":
        return Rect(
            min(self.left, other.left),
            min(self.top, other.top),
            max(self.right, other.right),
            max(self.bottom, other.bottom),
        )

    def gap(self, other: "Rect") -> int:
        """Pixels between the two, or less than 0 when they overlap."""
        return max(
            self.left - other.right, other.left - self.right, self.top - other.bottom, other.top - self.bottom
        )

    def move_to(self, later: "Rect") -> complex:
        """The centre's move, halved on an axis whose edges disagree: growing is not travelling."""

        def along(first: int, second: int) -> float:
            return (first + second) / (2 if first * second > 0 else 4)

        return complex(
            along(later.left - self.left, later.right - self.right),
            along(later.top - self.top, later.bottom - self.bottom),
        )
