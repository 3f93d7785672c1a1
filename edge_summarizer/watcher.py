"""One sample's way from pixels to subjects: motion, detect, track, embed."""

from collections.abc import Sequence
from dataclasses import replace
from math import inf
from typing import Generic, Literal

import cv2
import numpy as np

from edge_summarizer.changes import Changes
from edge_summarizer.detect.named import detect
from edge_summarizer.detect.schedule import CALLS_PER_SECOND, Schedule
from edge_summarizer.detect.unnamed import detect_unnamed
from edge_summarizer.embed import Embedder
from edge_summarizer.motion.detector import BLOCKING_SHARE, MotionDetector
from edge_summarizer.motion.lasting import LastingChange
from edge_summarizer.motion.motion import Motion, ViewChange
from edge_summarizer.samples import Box, Detector, Encode, Polygon, S, Subject
from edge_summarizer.select.moments import HINDSIGHT_SECONDS, Moments
from edge_summarizer.select.results import Note, Passage, Results
from edge_summarizer.select.sightings import Moment, NewView
from edge_summarizer.select.visit_filter import VisitFilter
from edge_summarizer.track.places import Places
from edge_summarizer.track.tracker import Tracker
from edge_summarizer.track.tracks import Track
from edge_summarizer.track.visits import TrackedVisit, Visits


class Watcher(Generic[S]):
    """Finds and follows the subjects in each sample. This takes most of the CPU, and does not use the GRU."""

    def __init__(
        self,
        encode: Encode,
        detector: Detector | None,
        sensitivity: float = 0.5,
        ignore: Sequence[Polygon] = (),
        places: Places | None = None,
    ) -> None:
        self.motion = MotionDetector(sensitivity, ignore)
        self._detector, self._schedule = detector, Schedule()
        self._tracker = Tracker()
        self._embedder = Embedder(encode)
        self._visits = Visits(places or Places(), has_detector=detector is not None)
        self.visit_filter = VisitFilter()
        self._moments = Moments[S]()
        self._changes = Changes(detector) if detector else None
        self._in_front: list[Box] = []
        self._announced: dict[int, Subject] = {}

    @property
    def waiting(self) -> list[S]:
        return self._moments.waiting

    def replace_areas(self, ignore: Sequence[Polygon], places: Places) -> None:
        """Replaces the ignored areas, zones and lines, without ending any track or visit."""
        self.motion.replace_ignored(ignore)
        self._visits.places = places

    def limit_detector(self, share: float) -> None:
        """Limits the detector to this share of its usual highest rate of calls."""
        self._schedule.calls_per_second = share * CALLS_PER_SECOND

    def push(self, sample: S, results: Results[S], lag_seconds: float = 0) -> list[Moment[S] | NewView[S]]:
        """`lag_seconds` is how much video is waiting behind this sample."""
        embedded_before = self._embedder.calls
        motion = self.motion.push(sample, self._in_front)
        found: list[Moment[S] | NewView[S]] = []
        # Tracks cannot be followed into another view, or into the dark.
        if (change := motion.view_change) and change.what in ("moved", "blinded"):
            found += self.flush(results, keep_resting=change.what == "blinded")
        elif change and change.what != "opened":
            change = self._changed_in_the_dark(change, sample, motion, results)
        tracks = self._track(sample, motion, lag_seconds, results)
        visits = self._visits.update(tracks, self._embedder.update(sample, tracks))
        visits = self.visit_filter.apply(visits)
        self._note_activity(visits, results)
        self._announce_arrivals(visits, results)
        # The chooser gets each sample late, so that it can pick one from before a track became a subject.
        self._moments.add(sample, tracks, visits)
        found += self._moments.release(sample.time - HINDSIGHT_SECONDS)
        for each in [change] if change else self._left_or_taken(sample, motion, visits, results):
            found.append(NewView(sample, self._embedder.embed(sample, each.box), each, motion.is_blind))
        # A visit may end only after its last sightings have been released to the chooser.
        self._depart(self._visits.take_departed(sample.time - HINDSIGHT_SECONDS), results)
        results.is_blind, results.embedded = motion.is_blind, self._embedder.calls - embedded_before
        return found

    def flush(self, results: Results[S], keep_resting: bool = True) -> list[Moment[S]]:
        """No more samples are coming for now, so everyone who moves has left."""
        moments = self._moments.release(inf)
        self._tracker.interrupt(keep_resting)
        self._in_front = []
        self._depart(self._visits.take_departed(inf, keep_resting), results)
        results.is_blind = self.motion.is_blind
        return moments

    def _track(self, sample: S, motion: Motion, lag_seconds: float, results: Results[S]) -> list[Track]:
        predicted = self._tracker.predict(motion)
        roi = self._schedule.roi_for(motion, predicted) if self._detector else None
        if self._schedule.must_wait(motion.time, lag_seconds) and roi:
            roi, results.postponed = None, 1
        named = detect(self._detector, sample, roi) if self._detector and roi else []
        named = self.motion.outside_ignored(named, motion)
        tracks = self._tracker.update(motion, roi, named, detect_unnamed(motion))
        if roi:
            self._schedule.note_call(motion, tracks)
            results.detected += 1
            results.notes += [Note(motion.time, refusal(each)) for each in tracks if is_refused(each)]
        return tracks

    def _left_or_taken(
        self, sample: S, motion: Motion, visits: Sequence[TrackedVisit], results: Results[S]
    ) -> list[ViewChange]:
        """Finds things that were left or taken. It takes the detector to tell them from a seated person."""
        if not self._changes:
            return []
        self._changes.note(sample.time, [each.subject for each in visits if each.track.is_matched])
        lasting = self.motion.lasting_changes(motion, [each.track.box for each in visits])
        results.detected += 2 * len(lasting)
        return [
            ViewChange(each.what, sample.time, each.box, self._changes.doer(each))
            for each in lasting
            if self._changes.is_left_or_taken(each, sample)
        ]

    def _changed_in_the_dark(
        self, change: ViewChange, sample: S, motion: Motion, results: Results[S]
    ) -> ViewChange:
        """A car that came or went meanwhile was not left or taken, but the view still deserves a picture."""
        if self._changes and motion.comparison:
            results.detected += 2
            what: Literal["left", "taken"] = "left" if change.what == "left" else "taken"
            before = np.asarray(cv2.convertScaleAbs(motion.comparison.expected), np.uint8)
            if self._changes.is_left_or_taken(lasting := LastingChange(what, change.box, before), sample):
                return change._replace(subject=self._changes.doer(lasting))
        return change._replace(what="opened")

    def _note_activity(self, visits: Sequence[TrackedVisit], results: Results[S]) -> None:
        moving = [each for each in visits if each.track.is_moving]
        self._in_front = [
            each.track.box for each in visits if each in moving or each.track.box.area > BLOCKING_SHARE
        ]
        results.activity = min(1.0, sum(each.track.box.area for each in moving))
        results.is_busy = any(each.is_protected for each in moving)

    def _announce_arrivals(self, visits: Sequence[TrackedVisit], results: Results[S]) -> None:
        """Adds a passage for each arrival, and each change of kind, zones or crossings. These fire alerts."""
        for visit in visits:
            time, subject, before = visit.track.time, visit.subject, self._announced.get(visit.id)
            if before and replace(before, box=subject.box, confidence=subject.confidence) == subject:
                continue
            self._announced[visit.id] = subject
            event: Literal["arrived", "changed"] = "changed" if before else "arrived"
            results.passages.append(Passage(event, time, subject, time - visit.arrived_time))
            if not before or before.kind != subject.kind:
                results.notes.append(Note(time, described(visit)))

    def _depart(self, visits: Sequence[TrackedVisit], results: Results[S]) -> None:
        results.notes += [
            Note(each.track.time, f"{placed(each.track)} was passed over: it is like a known nuisance")
            for each in visits
            if each.id not in self._announced
        ]
        visits = self.visit_filter.take_shown(visits)
        for visit in visits:
            del self._announced[visit.id]
            time = visit.track.time
            results.passages.append(Passage("left", time, visit.subject, time - visit.arrived_time))
        results.trails += self._moments.take_trails(visits)


def described(visit: TrackedVisit) -> str:
    subject, is_named = visit.subject, visit.track.votes.has_name
    why = "the detector names it" if is_named else "it travels, but the detector has no name for it"
    return f"{placed(visit.track)} is subject {subject.id} ({subject.kind} {subject.confidence:.2f}): {why}"


def is_refused(track: Track) -> bool:
    """Whether to log that a track is no subject. That is done once, at its third detection."""
    return track.is_matched and track.votes.detections == 3 and not track.is_subject


def refusal(track: Track) -> str:
    why = (
        "the detector is not sure of it, or it has not travelled"
        if track.evidence
        else "it is part of the scene"
    )
    return f"{placed(track)} is no subject so far: {why}"


def placed(track: Track) -> str:
    box = track.box
    return f"Track {track.number} at ({(box.left + box.right) / 2:.2f}, {(box.top + box.bottom) / 2:.2f})"
