"""Keeps a background of whatever the camera shows, as it is moved, covered, darkened and lit again."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Literal, NamedTuple

from edge_summarizer.arrays import Pixels
from edge_summarizer.motion.images import filled
from edge_summarizer.motion.lasting import LastingChange, LastingChanges, left_or_taken
from edge_summarizer.motion.motion import Motion, ViewChange
from edge_summarizer.motion.regions import LIGHT_LIKENESS, Region
from edge_summarizer.motion.subtractor import Subtractor, tolerance
from edge_summarizer.motion.view import FOUND_MATCH, LASTING_SECONDS, View
from edge_summarizer.samples import Box, Detection, Polygon, Sample

PICTURE_PIXELS = 320 * 180
# A light that goes off after every visitor must not flood anyone with black pictures.
MOST_SAVED_DARK_PICTURES = 2.0
SECONDS_PER_DARK_PICTURE = 1800.0
# Behind a subject that covers this share of the picture, too little of the view is left to judge it by.
# A hand over the lens is such a subject too, so the view is judged anyway after this many seconds.
BLOCKING_SHARE, LONGEST_BLOCK_SECONDS = 0.25, 24.0
LEAST_THING_PIXELS = 60
# A box that lies this much inside the ignored areas is ignored too.
IGNORED_SHARE = 0.9


def small_size(width: int, height: int) -> tuple[int, int]:
    scale = min(1.0, (PICTURE_PIXELS / (width * height)) ** 0.5)
    return max(32, 8 * round(width * scale / 8)), max(32, 8 * round(height * scale / 8))


class KnownView(NamedTuple):
    subtractor: Subtractor
    view: View


class MotionDetector:
    """While a view is hidden its background is set aside, so whoever is there afterwards is foreground."""

    def __init__(self, sensitivity: float = 0.5, ignore: Sequence[Polygon] = ()) -> None:
        self._sensitivity, self._ignore = sensitivity, ignore
        self._size: tuple[int, int] | None = None
        self._current: KnownView | None = None
        self._view_before_dark: KnownView | None = None
        self._lasting: LastingChanges | None = None
        self._recognised_time = 0.0
        self._lost_time: float | None = None
        self._lit_time: float | None = None
        self._returned_time: float | None = None
        self._dark_credit_time = -float("inf")
        self.is_blind = False

    @property
    def view(self) -> View | None:
        """The view, while it is settled and shows something."""
        is_known = not self.is_blind and self._lit_time is None
        return self._current.view if self._current and is_known else None

    def replace_ignored(self, ignore: Sequence[Polygon]) -> None:
        """The view is opened anew, since the background knows nothing of what was ignored."""
        if ignore != self._ignore:
            self._ignore, self._current, self._view_before_dark, self._lasting = ignore, None, None, None
            self._lost_time = self._lit_time = self._returned_time = None

    def push(self, sample: Sample, subjects: Sequence[Box] = ()) -> Motion:
        """`subjects` are those that moved in the previous sample."""
        # The first sample's size holds for all, even if the stream's changes.
        self._size = self._size or small_size(sample.width, sample.height)
        motion = self._push(sample.rgb(*self._size), sample.time, subjects)
        return replace(motion, is_blind=self.is_blind)

    def outside_ignored(self, detections: list[Detection], motion: Motion) -> list[Detection]:
        """Drops the detections in ignored areas, so that a subject who walks into one is not followed."""
        if not (self._ignore and detections):
            return detections
        ignored = filled(self._ignore, motion.size)
        return [each for each in detections if ignored[motion.rect(each.box).slices].mean() < IGNORED_SHARE]

    def lasting_changes(self, motion: Motion, subjects: Sequence[Box]) -> list[LastingChange]:
        """Call it after `push`, with everyone who is in view. Any upset of the view starts it again."""
        if motion.is_upset or motion.view_change or self._returned_time is not None or not self.view:
            self._lasting = None
            return []
        if self._lasting is None:
            self._lasting = LastingChanges(motion, tolerance(motion.size, self._sensitivity, self._ignore))
        return self._lasting.push(motion, subjects)

    def _push(self, picture: Pixels, time: float, subjects: Sequence[Box]) -> Motion:
        if self._current is None:
            self._start(picture, time)
            return Motion(time, picture, view_change=ViewChange("opened", time))
        subtractor, view = self._current
        is_settled = view.doubted_since is self._lost_time is self._lit_time is None
        if is_settled and (motion := subtractor.skip(picture, time)):
            return motion
        outlines = view.outlines(picture)
        is_blank = view.is_blank(outlines)
        if not any(box.area > BLOCKING_SHARE for box in subjects) or not view.differs(view.known, outlines):
            self._recognised_time = time
        is_blocked = 0 < time - self._recognised_time < LONGEST_BLOCK_SECONDS
        if is_blocked and not self.is_blind and not view.is_dark_or_flat(picture):
            view.doubted_since = self._lost_time = None
            return subtractor.subtract(picture, time, subjects)
        if is_blank and not view.is_blank(view.known) and view.differs(view.known, outlines):
            return Motion(time, picture, view_change=self._lose(self._current, picture, time), is_upset=True)
        self._lost_time = None
        hidden = self._view_before_dark
        if not is_blank and hidden and not hidden.view.differs(hidden.view.known, outlines, FOUND_MATCH):
            subtractor, view = self._current = hidden
            self._view_before_dark, self._lit_time, self._returned_time = None, None, time
        elif not is_blank and self.is_blind and view.differs(view.known, outlines):
            # Whoever comes with the light will not wait for the view to settle.
            self._start(picture, time)
            self._lit_time = time
            return Motion(time, picture)
        motion = subtractor.subtract(picture, time, subjects)
        if view.has_moved(outlines, motion):
            self._start(picture, time)
            self._view_before_dark = self._lit_time = None
            return Motion(time, picture, view_change=ViewChange("moved", view.doubted_since or time))
        self.is_blind = is_blank and (self._view_before_dark is not None or view.is_dark_or_flat(picture))
        is_upset = view.doubted_since is not None
        return replace(motion, view_change=self._change_after_dark(motion, subjects), is_upset=is_upset)

    def _start(self, picture: Pixels, time: float) -> None:
        view = View(picture, self._ignore)
        self._current = KnownView(Subtractor(picture, time, self._sensitivity, self._ignore), view)
        self.is_blind = view.is_blank(view.known) and view.is_dark_or_flat(picture)

    def _lose(self, known: KnownView, picture: Pixels, time: float) -> ViewChange | None:
        since = self._lost_time = time if self._lost_time is None else self._lost_time
        if time - since < LASTING_SECONDS:
            return None
        # A view that never settled is worth less than the one before it.
        self._view_before_dark = self._view_before_dark or known
        self._lost_time = self._lit_time = self._returned_time = None
        self._start(picture, time)
        self.is_blind = True
        earliest = time - (MOST_SAVED_DARK_PICTURES - 1) * SECONDS_PER_DARK_PICTURE
        credit_time = max(self._dark_credit_time, earliest)
        if credit_time > time:
            return None
        self._dark_credit_time = credit_time + SECONDS_PER_DARK_PICTURE
        return ViewChange("blinded", since)

    def _change_after_dark(self, motion: Motion, subjects: Sequence[Box]) -> ViewChange | None:
        """What can be said only a while after the light came."""
        if self._lit_time is not None and motion.time - self._lit_time >= LASTING_SECONDS:
            what: Literal["moved", "opened"] = "moved" if self._view_before_dark else "opened"
            self._view_before_dark = self._lit_time = None
            return ViewChange(what, motion.time)
        if self._returned_time is None:
            return None
        is_last_chance = motion.time - self._returned_time >= LASTING_SECONDS
        things = [
            each.blob
            for each in motion.regions
            if each.start_time == self._returned_time
            and (is_last_chance or each.is_vacated)
            and is_thing(each)
            and all(each.blob.rect.gap(motion.rect(box)) >= 0 for box in subjects)
        ]
        if things or is_last_chance:
            self._returned_time = None
        if not things or motion.comparison is None:
            return None
        thing = max(things, key=lambda blob: blob.area)
        return ViewChange(left_or_taken(thing, motion.comparison), motion.time, motion.box(thing.rect))


def is_thing(region: Region) -> bool:
    """A lasting difference from the background that is not light: something was left or taken."""
    return (
        region.is_still and region.blob.area >= LEAST_THING_PIXELS and region.blob.likeness < LIGHT_LIKENESS
    )
