"""Activity, scores and picks over time, to show why something was or was not picked."""

import io
from array import array
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from edge_summarizer.apps.watching import Report
from edge_summarizer.files import free_name, write_whole
from edge_summarizer.messages.message import Header

if TYPE_CHECKING:
    from matplotlib.axes import Axes

MARKS = {
    "activity": ("o", "#d9480f", "keyframe: activity"),
    "scene": ("s", "#2b8a3e", "keyframe: scene"),
    "withheld": ("x", "#495057", "withheld by the budget"),
}
MOST_NUMBERED_PICKS = 80


class Trace:
    """Pairs of time and value, in flat arrays: a day of video takes 14 MB."""

    def __init__(self) -> None:
        self._activity = array("d")
        self._ratings = array("d")
        self._picks: list[tuple[float, float, str, int]] = []

    def add(self, report: Report) -> None:
        if not report.is_end:
            self._activity.extend((report.time, report.activity))
        for rating in report.ratings:
            self._ratings.extend(rating)

    def add_pick(self, header: Header, time: float) -> None:
        kind = header.reason if header.sequence else "withheld"
        self._picks.append((time, header.score, kind, header.sequence))

    def write_plot(self, folder: Path, title: str) -> Path:
        # Importing it takes half a second, which a run without a plot should not pay.
        from matplotlib.figure import Figure

        figure = Figure(figsize=(14, 6), layout="constrained")
        figure.suptitle(title, parse_math=False)
        upper, lower = figure.subplots(2, sharex=True)
        self._draw_activity(upper)
        self._draw_scores(lower)
        figure.legend(loc="outside lower center", ncols=4, frameon=False)
        png = io.BytesIO()
        figure.savefig(png, format="png", dpi=110)
        path = free_name(folder / "plot.png")
        write_whole(path, png.getvalue())
        return path

    def _draw_activity(self, axes: "Axes") -> None:
        times, shares = np.reshape(self._activity, (-1, 2)).T
        axes.plot(times, 100 * shares, color="#1971c2", linewidth=1)
        # A far figure covers a thousandth of what a near truck does.
        axes.set_yscale("symlog", linthresh=0.1)
        axes.set_yticks([0, 0.1, 1, 10, 100], ["0", "0.1", "1", "10", "100"])
        axes.set(ylabel="Activity (% of the picture)", ylim=(0, 100))
        axes.grid(alpha=0.3)

    def _draw_scores(self, axes: "Axes") -> None:
        times, probabilities = np.reshape(self._ratings, (-1, 2)).T
        axes.plot(times, probabilities, ".", color="#748ffc", markersize=3, label="probability of a pick")
        for kind, (marker, colour, label) in MARKS.items():
            if points := [(time, score) for time, score, its_kind, _ in self._picks if its_kind == kind]:
                axes.plot(*zip(*points, strict=True), marker, color=colour, label=label)
        if len(self._picks) <= MOST_NUMBERED_PICKS:
            for time, score, _, number in self._picks:
                axes.annotate(
                    str(number or ""), (time, score), xytext=(0, 6), textcoords="offset points", ha="center"
                )
        axes.set(
            xlabel="Seconds from the start", ylabel="Probability, or a picture's score", ylim=(-0.03, 1.12)
        )
        axes.grid(alpha=0.3)
