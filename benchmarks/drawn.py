"""Judging keyframes against a drawn scene's known events."""

from collections.abc import Sequence
from dataclasses import dataclass

from edge_summarizer.samples import Box, Pick, S
from edge_summarizer.tools.scene import Event, Scene


@dataclass(frozen=True)
class Judged:
    missed: list[Event]
    false_times: list[float]
    events: int
    repeats: int
    pictures: int

    @property
    def f(self) -> float:
        recall = 1 - len(self.missed) / self.events if self.events else 1
        precision = 1 - (len(self.false_times) + self.repeats) / self.pictures if self.pictures else 1
        return 2 * recall * precision / (recall + precision) if recall + precision else 0


def judge(scene: Scene, picks: Sequence[Pick[S]], since: float = 0) -> Judged:
    """A keyframe is false unless its box touches a subject. An event pays for two, and one more per 20 s."""
    events = [event for event in scene.events if event.start >= since]
    picks = [pick for pick in picks if pick.sample.time > since]
    allowance = {id(event): 2 + int((event.end - event.start) // 20) for event in scene.events}
    false_times, repeats = [], 0
    for pick in picks:
        time = pick.sample.time
        shown = [event for event in scene.events_at(time) if touches(event.box(time), pick.box)]
        if pick.reason == "scene":
            false_times += [] if scene.script.view_changes else [time]
        elif payer := next((event for event in shown if allowance[id(event)]), None):
            allowance[id(payer)] -= 1
        elif shown:
            repeats += 1
        else:
            false_times.append(time)
    true_times = [pick.sample.time for pick in picks if pick.sample.time not in false_times]
    missed = [event for event in events if not any(event.start <= time <= event.end for time in true_times)]
    return Judged(missed, false_times, len(events), repeats, len(picks))


def touches(first: Box | None, second: Box) -> bool:
    return first is not None and (
        max(first.left, second.left) <= min(first.right, second.right)
        and max(first.top, second.top) <= min(first.bottom, second.bottom)
    )
