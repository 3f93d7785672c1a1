"""The camera and the time that a query of the index asks about."""

from typing import NamedTuple

# A condition for any table with a `series`, in a query whose parameters begin with a `Period`.
OF_CAMERA = "series IN (SELECT id FROM series WHERE camera = ?1)"


class Period(NamedTuple):
    """One camera from `start` up to `end`, in Unix seconds."""

    camera: str
    start: float
    end: float
