"""Gives each subject its id, and keeps that id while the subject is hidden."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from math import inf, log

import numpy as np

from edge_summarizer.arrays import Floats
from edge_summarizer.samples import KINDS, NAMED_KINDS, TRAVELLER_SCORE, Kind, Subject
from edge_summarizer.track.appearance import colour_distance
from edge_summarizer.track.matching import cheapest_pairs
from edge_summarizer.track.places import Places, Route
from edge_summarizer.track.tracks import Track, Votes, centre_of

# A vanished subject keeps its id for this long, if it was last seen leaving the picture or if not.
AT_BORDER_SECONDS, HIDDEN_SECONDS = 2.0, 10.0
# Setting off is news only after a rest this long: a car drives away.
LONG_REST_SECONDS = 15.0
# These set the cost of matching a new track to a vanished subject.
SIZES_PER_SECOND = 0.5
# A fast vehicle cannot have stopped. It has gone at least this share of the way that its speed suggests.
LEAST_VEHICLE_WAY = 0.7
LARGEST_COST = 1.1
# Each other subject that is about makes a mix-up likelier, and so does a return from the border.
COMPANY_COST, MOST_COMPANY, BORDER_COST = 0.08, 4, 0.4
UNNAMED_CONFIDENCE = 0.3
# A subject has gone far after this many of its own sizes, and this many pixels. A flag's tip never does.
GONE_SIZES, GONE_PIXELS = 2.0, 48


@dataclass(frozen=True, eq=False)
class TrackedVisit:
    """A subject's stay. It outlives its tracks, which end when it is hidden for long."""

    id: int
    arrived_time: float
    track: Track
    """As it was last seen."""
    embedding: Floats
    origin: complex
    earlier_votes: Votes = field(default_factory=Votes)
    """Those of its earlier tracks."""
    route: Route = field(default_factory=Route)
    episode: int = 0
    """Rises when the subject is news again: it enters a zone, crosses a line, or sets off after a rest."""
    has_gone_far: bool = False
    rest: complex | None = None
    """Where it has had a long rest, until it sets off."""
    has_detector: bool = True

    @cached_property
    def kinds(self) -> Floats:
        """The probability of each kind."""
        votes = self.earlier_votes.plus(self.track.votes)
        if votes.has_name:
            named = votes.scores / votes.detections
        else:
            named = UNNAMED_CONFIDENCE * np.equal(NAMED_KINDS, "person") * (self.track.figure_share >= 0.5)
        return np.append(named, 1 - named.sum()).astype(np.float32)

    @cached_property
    def kind(self) -> Kind:
        named = self.kinds[:-1]
        return KINDS[named.argmax()] if named.any() else "other"

    @property
    def is_named(self) -> bool:
        """A guess from its shape counts only on a camera with no detector, as a limp flag is upright too."""
        return (
            self.earlier_votes.plus(self.track.votes).has_name if self.has_detector else self.kind != "other"
        )

    @property
    def is_protected(self) -> bool:
        """Such a subject always gets a picture: nothing that the camera learns can take it for a nuisance."""
        return self.has_gone_far or self.is_named

    @cached_property
    def subject(self) -> Subject:
        confidence = min(max(float(self.kinds[KINDS.index(self.kind)]), 0.0), 1.0)
        route = self.route
        return Subject(
            self.id, self.kind, confidence, self.track.box, route.zones, route.inside, route.crossed
        )

    @property
    def gone_time(self) -> float:
        """When it counts as having left, unless it is seen again."""
        return self.track.time + (AT_BORDER_SECONDS if self.track.is_leaving else HIDDEN_SECONDS)


class Visits:
    def __init__(self, places: Places, has_detector: bool = True) -> None:
        self.places, self._has_detector = places, has_detector
        self._ids = count(1)
        self._open: dict[int, TrackedVisit] = {}
        """By the number of its last track."""
        self._routes: dict[int, Route] = {}

    def update(self, tracks: Sequence[Track], embeddings: Mapping[int, Floats]) -> list[TrackedVisit]:
        """The visits that are seen now."""
        # A fast car has passed a zone or two by the time that it is known to be a subject.
        routes = self._routes
        self._routes = {
            each.number: self.places.follow(routes.get(each.number, Route()), each.footing)
            for each in tracks
            if each.evidence and not each.is_subject and each.is_seen
        }
        seen = {each.number: each for each in tracks if each.is_subject and each.is_seen}
        new = [each for number, each in seen.items() if number not in self._open]
        absent = [each for number, each in self._open.items() if number not in seen]
        returned = recognise(new, absent, embeddings, company=len(self._open) - 1)
        for track in new:
            if visit := returned.get(track):
                del self._open[visit.track.number]
                visit = replace(visit, earlier_votes=visit.earlier_votes.plus(visit.track.votes))
            else:
                route = routes.get(track.number, Route())
                embedding = embeddings[track.number]
                visit = TrackedVisit(
                    next(self._ids),
                    track.start_time,
                    track,
                    embedding,
                    centre_of(track.edges),
                    route=route,
                    has_detector=self._has_detector,
                )
            self._open[track.number] = visit
        for number, track in seen.items():
            self._open[number] = self._follow(self._open[number], track, embeddings[number])
        return [self._open[number] for number in seen]

    def take_departed(self, time: float, keep_resting: bool = False) -> list[TrackedVisit]:
        """Ends the visits that were over by then."""
        left = [
            each
            for each in self._open.values()
            if each.gone_time <= time and (each.track.is_moving or not keep_resting)
        ]
        self._open = {number: each for number, each in self._open.items() if each not in left}
        return left

    def _follow(self, visit: TrackedVisit, track: Track, embedding: Floats) -> TrackedVisit:
        is_shadow = track.is_cut_figure and track.match.score <= TRAVELLER_SCORE
        route = visit.route if is_shadow else self.places.follow(visit.route, track.footing)
        is_elsewhere = (route.zones, route.crossed) != (visit.route.zones, visit.route.crossed)
        place = centre_of(track.edges)
        rest = centre_of(track.spot) if track.time - track.moved_time > LONG_REST_SECONDS else visit.rest
        # Someone who waits shifts about, and has not set off until they are a whole size away.
        least_way = 0 if track.votes.is_vehicle else track.size
        has_set_off = rest is not None and track.is_moving and abs(place - rest) > least_way
        way = abs(place - visit.origin)
        return replace(
            visit,
            track=track,
            embedding=embedding,
            route=route,
            rest=None if has_set_off else rest,
            episode=visit.episode + (is_elsewhere or has_set_off),
            has_gone_far=visit.has_gone_far or way > max(GONE_SIZES * track.size, GONE_PIXELS),
        )


def recognise(
    tracks: Sequence[Track], absent: Sequence[TrackedVisit], embeddings: Mapping[int, Floats], company: int
) -> dict[Track, TrackedVisit]:
    """Which new tracks are those of subjects that had vanished."""
    if not tracks or not absent:
        return {}
    costs = np.array(
        [[return_cost(visit, each, embeddings[each.number]) for visit in absent] for each in tracks]
    )
    costs += COMPANY_COST * min(company, MOST_COMPANY)
    return {tracks[row]: absent[column] for row, column in cheapest_pairs(costs, LARGEST_COST)}


def return_cost(visit: TrackedVisit, track: Track, embedding: Floats) -> float:
    last = visit.track
    if track.votes.has_name and last.votes.has_name and track.votes.is_vehicle != last.votes.is_vehicle:
        return inf
    # A car that has left cannot turn round unseen, and the next one comes in at the same place.
    if last.votes.is_vehicle and last.is_moving and last.is_leaving:
        return inf
    seconds = min(track.time - last.match.time, HIDDEN_SECONDS) * last.is_moving
    # It may have gone on at any speed up to its own.
    way, offset = last.match.velocity * seconds, centre_of(track.edges) - centre_of(last.match.edges)
    least = LEAST_VEHICLE_WAY if last.votes.is_vehicle and abs(last.match.velocity) > last.size else 0
    along = min(max((offset * way.conjugate()).real / max(abs(way) ** 2, 1e-9), least), 1.3)
    miss = abs(offset - along * way) / (max(last.size, track.size) * (1 + SIZES_PER_SECOND * seconds))
    looks = 1 - float(embedding @ visit.embedding)
    colours = float(colour_distance(track.colours, last.colours, min(track.size, last.size)))
    return (
        0.5 * miss
        + 0.5 * looks
        + 2 * colours
        + 0.3 * abs(log(track.size / last.size))
        + BORDER_COST * last.is_leaving
    )
