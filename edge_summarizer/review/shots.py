"""Chooses the shots of a film: which visits it shows, which part of their video, and for how long."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cache
from math import ceil, inf
from pathlib import Path

import numpy as np

from edge_summarizer.arrays import Floats, knapsack
from edge_summarizer.clips.segments import Period, Segment, list_segments, periods_of
from edge_summarizer.clips.sources import SourceFile, list_sources
from edge_summarizer.messages.message import Header
from edge_summarizer.review.digest import candidates, embeddings_of, worth_of
from edge_summarizer.review.matches import MatchedPicture, Matches
from edge_summarizer.review.stays import Stays
from edge_summarizer.store.contents import Stay

# A still is as short as a shot gets. A shot with video lasts as long as its visit, within these.
SHORTEST_SECONDS, LONGEST_SECONDS = 2, 4
# One segment ends with its last frame, a little before the next begins.
JOINED_SECONDS = 1.0


@dataclass(frozen=True)
class Footage:
    """The video of one series: segments that a daemon kept, or the files that `summarize` read."""

    segments: list[Segment]
    sources: list[SourceFile]
    spans: list[Period]

    @classmethod
    def read(cls, folder: Path, series: str) -> "Footage":
        segments, sources = list_segments(folder, series), list_sources(folder, series)
        pieces = [(each.start, each.end) for each in segments]
        pieces += [(each.start.timestamp(), each.start.timestamp() + each.seconds) for each in sources]
        return cls(segments, sources, _joined(pieces))


@dataclass
class Shot:
    """`span` is the unbroken video of its visit. Without one, the shot is the still."""

    match: MatchedPicture
    footage: Footage
    span: Period | None
    seconds: int
    stay: Stay

    @property
    def video_seconds(self) -> float:
        return self.span[1] - self.span[0] if self.span else 0

    @property
    def period(self) -> Period:
        """What it shows: the time around its picture. If that is less than `seconds`, it plays slowly."""
        time, length = self.match.picture.header.time.timestamp(), min(self.seconds, self.video_seconds)
        first, last = self.span or (time, time)
        # A first picture is taken on arrival, and the time before it shows nobody.
        earliest, latest = sorted((self.stay.start, (self.stay.end or inf) - length))
        since = max(earliest, min(time - length / 2, latest))
        since = max(first, min(since, last - length))
        return since, since + length


def choose_shots(matches: Matches, seconds: int) -> list[Shot]:
    """They add up to `seconds`, unless there is no picture at all."""
    loaded = matches.load(candidates(matches, seconds // SHORTEST_SECONDS))
    # A restart or a dusk is no visit.
    loaded = [each for each in loaded if each.picture.header.reason != "scene"] or loaded
    if not loaded:
        return []
    shots = _shots_of(loaded, matches, seconds)
    lengths = np.array([each.seconds for each in shots])
    # Each second counts, or two dull stills would beat any one clip.
    is_chosen = knapsack(values_of([each.picture.header for each in loaded]) * lengths, lengths, seconds)
    chosen = [shots[place] for place in np.flatnonzero(is_chosen)]
    _lengthen(chosen, seconds - int(lengths[is_chosen].sum()))
    if matches.search.is_by_score:
        chosen.sort(key=lambda shot: -shot.match.picture.header.score)
    return chosen


def values_of(headers: list[Header]) -> Floats:
    """Each one's score, plus how unlike it is to every better one of its kinds."""
    scores, kinds = worth_of(headers)
    order, embeddings = np.argsort(-scores, kind="stable"), embeddings_of(headers)
    likeness = np.clip(embeddings @ embeddings.T, 0, 1) * (kinds @ kinds.T)
    to_better = np.tril(likeness[np.ix_(order, order)], -1).max(axis=1)
    values = scores.copy()
    # Above zero, so that even a twin with no score is taken while there is room.
    values[order] += 1.001 - to_better
    return values


def _shots_of(loaded: Sequence[MatchedPicture], matches: Matches, seconds: int) -> list[Shot]:
    @cache
    def footage_of(series: str) -> Footage:
        """A picture may come from a subscriber's folder, while its video lies in the camera's own."""
        folders = (each.camera.folder for each in matches.found if series in each.camera.series)
        found = [Footage.read(folder, series) for folder in folders]
        return max(found, key=lambda each: len(each.spans), default=Footage([], [], []))

    stays, shots = Stays(loaded), []
    for match in loaded:
        header = match.picture.header
        time, footage = header.time.timestamp(), footage_of(header.series)
        stay = stays.of(match) or Stay(time, time, is_reported=False)
        shot = Shot(match, footage, _nearest_span(footage.spans, stay, time), SHORTEST_SECONDS, stay)
        stayed = LONGEST_SECONDS if stay.end is None else ceil(stay.end - stay.start)
        wanted = max(SHORTEST_SECONDS, min(stayed, int(shot.video_seconds), LONGEST_SECONDS))
        shot.seconds = min(wanted, seconds)
        shots.append(shot)
    return shots


def _nearest_span(spans: Sequence[Period], stay: Stay, time: float) -> Period | None:
    """The video of that stay which is nearest to `time`. What holds only its margins does not count."""
    found = [
        (max(first, since), min(last, until))
        for since, until in periods_of(stay.start, stay.end)
        for first, last in spans
        if first < until and last > max(since, stay.start) and first <= (stay.end or until)
    ]
    return min(found, key=lambda span: max(span[0] - time, time - span[1]), default=None)


def _lengthen(shots: Sequence[Shot], spare_seconds: int) -> None:
    """Time that is left over goes to the shots that have more video, and then to all."""
    for _ in range(spare_seconds):
        with_more = [each for each in shots if each.video_seconds >= each.seconds + 1]
        min(with_more or shots, key=lambda each: each.seconds).seconds += 1


def _joined(pieces: Iterable[Period]) -> list[Period]:
    spans: list[Period] = []
    for first, last in sorted(pieces):
        if spans and first <= spans[-1][1] + JOINED_SECONDS:
            spans[-1] = spans[-1][0], max(spans[-1][1], last)
        else:
            spans.append((first, last))
    return spans
