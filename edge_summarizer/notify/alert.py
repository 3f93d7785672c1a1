"""What waits to be told to one address."""

from typing import Literal, NamedTuple


class Alert(NamedTuple):
    """Something to tell. Times are Unix seconds, by the camera's clock."""

    what: Literal["subjects", "view", "health", "digest"]
    camera: str
    """The name under which its pictures are stored."""
    label: str
    """The name that the reader sees, which at an office includes the site."""
    time: float
    text: str
    batch: float
    """A camera's alerts with the same value are told together."""
    since: float
    """When the visit, or the digest's day, began."""
    sentence: str = ""
    kind: str = ""
    series: str = ""
    subject: int | None = None
    sequence: int | None = None
    """The keyframe that shows it, taken at `pictured`. With only that time, an early picture shows it."""
    pictured: float | None = None
    score: float = 0.0
