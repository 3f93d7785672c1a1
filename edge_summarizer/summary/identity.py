"""Saying whose a track is: a newcomer's, or that of someone who is in view, hidden or at rest."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import count

from edge_summarizer.gate.gate import Observation
from edge_summarizer.gate.parting import is_beside, is_figure
from edge_summarizer.gate.rect import Rect
from edge_summarizer.gate.rules import has_travelled, is_at_rest, is_vacated
from edge_summarizer.gate.tracking import Track
from edge_summarizer.samples import Polygon
from edge_summarizer.summary.head import VEHICLE
from edge_summarizer.summary.judge import Case, is_upright
from edge_summarizer.summary.visit import ANOTHER_SUBJECT, INSIDE, Visit

# How long one who has vanished may still come back
AT_BORDER_SECONDS = 3.0
HIDDEN_SECONDS = 10.0
FADED_SECONDS = 30.0
RESTING_SECONDS = 600.0
FADING_PIXELS = 400
MOST_ABSENT = 64
AWAY_SECONDS, RETURNING_SUBJECT = 2.0, 0.62
# Setting off is news only after a rest this long: a car drives away.
LONG_REST_SECONDS = 15.0
# In the subject's own lengths
PIECE_GAP = 0.25
STRAY_PER_SECOND = 0.4
WALKING_PER_SECOND, FAST_PER_SECOND = 0.3, 1.0
LONGEST_STRAY_SECONDS = 5.0
# Pieces that both move, and stay apart for this many samples, are two subjects.
PARTING_SAMPLES = 3
LEFT_BEHIND_SECONDS = 0.5
MOST_GROWTH = 3.0
# A person's pieces lie over each other.
STACKED_WIDTH, TALLEST = 1.3, 4.0
TAKEOVER_GAP_SECONDS = 0.9
SETTLED_SAMPLES = 3


class Identities:
    """Keeps the visits that have not ended, and which tracks are theirs."""

    def __init__(self, zones: Mapping[str, Polygon]) -> None:
        self._zones = zones
        self._numbers = count(1)
        self.owners: dict[Track, Visit] = {}
        self._absent: list[Visit] = []
        self._samples_apart: dict[Track, int] = {}

    def update(self, cases: Sequence[Case], seen: Observation) -> list[Visit]:
        """From the subjects' tracks that are seen now, the visits that are."""
        for case in cases:
            if self._is_taken_over(case, seen):
                self.lose(case.track, seen)
                case.start_again()
        pieces: dict[Visit, list[Case]] = {}
        # The largest first, so that a body is known before its pieces.
        for case in sorted(cases, key=lambda each: (each.track not in self.owners, -each.track.blob.area)):
            if case.track not in self.owners:
                self.owners[case.track] = self._known(case, seen) or Visit(next(self._numbers), case)
            pieces.setdefault(self.owners[case.track], []).append(case)
        return [each for visit, its in pieces.items() for each in self._follow(visit, its, seen)]

    def lose(self, track: Track, seen: Observation) -> None:
        """The track has ended."""
        self._samples_apart.pop(track, None)
        for resting in self._absent if is_vacated(track) else ():
            if resting.rest and resting.rest.share_in(track.blob.rect) > 0.5:
                resting.gone_time = min(resting.gone_time, seen.time + HIDDEN_SECONDS)
        visit = self.owners.pop(track, None)
        if visit and track is visit.case.track and not patience(visit, seen):
            self._disown(each for each, owner in self.owners.items() if owner is visit)
        if visit and visit not in self.owners.values():
            if is_at_rest(track) and not visit.rest:
                visit.rest = visit.blob.rect
            visit.gone_time = visit.seen_time + patience(visit, seen)
            self._absent.append(visit)

    def take_departed(self, time: float) -> list[Visit]:
        excess = len(self._absent) - MOST_ABSENT
        departed = [each for at, each in enumerate(self._absent) if each.gone_time <= time or at < excess]
        self._absent = [each for each in self._absent if each not in departed]
        return departed

    def take_all(self, keep_resting: bool) -> list[Visit]:
        resting = [each for each in self._absent if keep_resting and each.rest]
        departed = [
            each for each in dict.fromkeys([*self.owners.values(), *self._absent]) if each not in resting
        ]
        self.owners, self._absent, self._samples_apart = {}, resting, {}
        return departed

    def _follow(self, visit: Visit, cases: list[Case], seen: Observation) -> list[Visit]:
        """The visit, and any that its pieces turn out to be."""
        # What was left behind at a resting place is large, but it does not move.
        leader = max(cases, key=lambda each: each.track.blob.area * (0.1 + each.track.blob.motion))
        body, parted = leader.track.blob, []
        for case in cases:
            track = case.track
            if case is leader:
                continue
            if not track.blob.is_stirring:
                is_apart = leader.track.blob.rect.gap(track.blob.rect) > 0
                if is_apart and seen.time - track.stirred_time > LEFT_BEHIND_SECONDS:
                    self._disown([track])
                continue
            if is_piece(track, track.blob.rect, leader.track.blob.rect, visit):
                self._samples_apart.pop(track, None)
                body = body.joined(track.blob) if completes(track.blob.rect, body.rect, visit) else body
                continue
            self._samples_apart[track] = self._samples_apart.get(track, 0) + 1
            if self._samples_apart[track] >= PARTING_SAMPLES:
                self.owners[track] = Visit(next(self._numbers), case)
                parted += self._follow(self.owners[track], [case], seen)
        visit.follow(leader, body, seen, self._zones)
        leader.track.kind = visit.kind
        return [visit, *parted]

    def _disown(self, tracks: Iterable[Track]) -> None:
        """What a subject has left behind must not hand its id to the next one who stands there."""
        for track in list(tracks):
            track.is_subject, track.kind = False, None
            del self.owners[track]

    def _is_taken_over(self, case: Case, seen: Observation) -> bool:
        """Someone else may step into a track that was not seen for a while, and a car may drive into any."""
        visit, path = self.owners.get(case.track), case.track.path
        # At first only a part of it was in view, and that looks like anything.
        has_gap = len(path) > SETTLED_SAMPLES and path[-1].time - path[-2].time > TAKEOVER_GAP_SECONDS
        is_fresh = case.glance_time == seen.time
        is_overrun = (
            is_fresh
            and case.glances[-1].classes.argmax() == VEHICLE
            and not is_upright(case.track.blob)
            and bool(visit and visit.kind == "person")
        )
        return bool(
            visit and (has_gap or is_overrun) and is_fresh and visit.unlikeness(case) >= ANOTHER_SUBJECT
        )

    def _known(self, case: Case, seen: Observation) -> Visit | None:
        """Of the subjects who could have made this track, the one that looks most like it."""
        visits = dict.fromkeys([*self.owners.values(), *self._absent])
        options = {
            each: 0.0 if is_limb(case.track, each) else each.unlikeness(case)
            for each in visits
            if could_have_made(each, case.track, seen)
        }
        visit = min(options, key=options.__getitem__, default=None)
        if visit is None:
            return None
        # The longer it was out of sight, the likelier it is that this is someone else.
        was_away = not visit.rest and case.track.start_time - visit.seen_time > max(
            AWAY_SECONDS, 1.5 * seen.sample_seconds
        )
        if options[visit] >= (RETURNING_SUBJECT if was_away else ANOTHER_SUBJECT):
            return None
        if visit in self._absent:
            self._absent.remove(visit)
            if case.track.start_time - visit.seen_time < LONG_REST_SECONDS:
                visit.rest = None
        return visit


def patience(visit: Visit, seen: Observation) -> float:
    """For how long a subject that has no track any more may still get one."""
    rect, velocity = visit.blob.rect, visit.case.track.velocity
    if visit.rest:
        return RESTING_SECONDS
    if not Rect(0, 0, *seen.size).holds(rect.centre + velocity * max(1.0, seen.sample_seconds)):
        return 0.0
    if rect.borders_touched(seen.picture.shape, margin=2):
        return AT_BORDER_SECONDS
    # A small thing may fade into the background.
    return FADED_SECONDS if visit.blob.area < FADING_PIXELS else HIDDEN_SECONDS


def could_have_made(visit: Visit, track: Track, seen: Observation) -> bool:
    """By time, place, size and motion. Looks are asked afterwards."""
    first, known, last = track.path[0], visit.case.track, visit.rest or visit.blob.rect
    has_outgrown = track.blob.area > MOST_GROWTH * visit.largest_area and visit.kind != "person"
    has_gone_out = visit.seen_time < first.time and not patience(visit, seen)
    if visit.gone_time <= first.time or has_gone_out or has_outgrown:
        return False
    if is_limb(track, visit):
        return True
    is_coming_in = first.blob.rect.borders_touched(seen.picture.shape, margin=2) > 0
    if is_coming_in and first.blob.rect.share_in(last) < 0.3:
        return False
    if visit.rest:
        return last.gap(first.blob.rect) < 0
    speed, own_speed = abs(known.velocity), abs(track.velocity)
    is_fast = max(speed, own_speed) > FAST_PER_SECOND * max(last.length, track.blob.rect.length)
    if is_fast and abs(known.velocity - track.velocity) > 0.6 * max(speed, own_speed) and len(track.path) > 2:
        return False
    is_walking = min(speed, own_speed) > WALKING_PER_SECOND * min(last.length, track.blob.rect.length)
    if is_walking and (known.velocity * track.velocity.conjugate()).real < -speed * own_speed / 2:
        return False
    if visit.seen_time >= first.time:
        # They were in view together, so the track must have broken off the subject's body.
        then = min(known.path, key=lambda point: abs(point.time - first.time))
        return is_piece(track, first.blob.rect, then.blob.rect, visit)
    # It may have gone on as it did or, if it was slow, have stopped.
    seconds = min(first.time - visit.seen_time, LONGEST_STRAY_SECONDS)
    onward = last.moved(known.velocity * seconds)
    reach = (PIECE_GAP + STRAY_PER_SECOND * seconds) * last.length
    return (onward if is_fast else last.union(onward)).gap(first.blob.rect) < reach


def is_limb(track: Track, visit: Visit) -> bool:
    """Something small that stirs within a person looks like anything, and is that person."""
    body = visit.rest or visit.extent
    is_small = MOST_GROWTH * track.blob.area < visit.largest_area and track.blob.rect.share_in(body) > INSIDE
    is_one_person = visit.kind == "person" and body.height > body.width
    return is_one_person and is_small and not has_travelled(track)


def is_piece(track: Track, rect: Rect, body: Rect, visit: Visit) -> bool:
    """Close by, and not someone else in a group of people."""
    is_walker = (
        track.is_companion
        or is_beside(rect, body)
        or (is_figure(rect) and has_travelled(track) and not completes(rect, body, visit))
    )
    is_close = rect.gap(body) < PIECE_GAP * max(rect.length, body.length)
    return is_limb(track, visit) or (is_close and not (visit.kind == "person" and is_walker))


def completes(rect: Rect, body: Rect, visit: Visit) -> bool:
    """Whether the two make one box: a vehicle behind a post, or a head over a pair of legs."""
    union = rect.union(body)
    is_stacked = (
        union.width <= STACKED_WIDTH * max(rect.width, body.width) and union.height <= TALLEST * union.width
    )
    return visit.kind == "vehicle" or (is_stacked and is_figure(union))
