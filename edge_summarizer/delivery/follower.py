"""Merges one daemon's live feed and catch-up replies into one ordered stream. It has no socket or clock."""

import logging
import re
from dataclasses import dataclass, field

from edge_summarizer.messages.message import Gap, Header, Keyframe, Span, Status, SubjectMessage, Visit
from edge_summarizer.messages.protocol import MARKS_PER_REQUEST, ProvenRequest, Reply, Series

log = logging.getLogger(__name__)

# Live keyframes that arrive ahead of their turn wait here, so a metered link need not carry them twice.
MAX_EARLY_BYTES = 8_000_000


@dataclass
class Position:
    """The last keyframe and the last span of a series that were passed on."""

    sequence: int = 0
    span: int = 0
    marks: dict[str, tuple[int, str]] = field(default_factory=dict)
    """The number and the mark of the last keyframe from each of the daemon's latest runs."""

    def pass_to(self, header: Header) -> None:
        self.sequence = max(self.sequence, header.sequence)
        self.note_mark(header.run, header.sequence, header.mark)

    def note_mark(self, run: str, sequence: int, mark: str) -> None:
        # A request has room only for marks like our own.
        if re.fullmatch(r"[0-9a-f]{1,32}", mark):
            self.marks[run] = (sequence, mark)
        if len(self.marks) > MARKS_PER_REQUEST:
            del self.marks[next(iter(self.marks))]


@dataclass(frozen=True)
class Spans:
    camera: str
    series: str
    spans: list[Span]


@dataclass(frozen=True)
class FetchedVisits:
    camera: str
    series: str
    span: int
    visits: list[Visit]
    is_live: bool = field(default=False, compare=False)


@dataclass(frozen=True)
class Skipped:
    """Keyframes from before the start, which the user does not want."""

    gap: Gap


Update = Keyframe | Header | Gap | Status | SubjectMessage | Spans | FetchedVisits | Skipped
"""A bare `Header` is that of a picture which the budget withheld."""


class Follower:
    """Knows how far each series has come, and so what to pass on and what to ask for."""

    def __init__(self, positions: dict[str, Position], resume_only: frozenset[str] | None = None) -> None:
        """With `resume_only`, any camera that it does not name is followed from now on."""
        self._positions = positions
        self._resume_only = resume_only
        self._offered: list[Series] = []
        self._newest: dict[str, int] = {}
        self._has_spans: set[str] = set()
        # Those whose daemon has seen our marks. Until then, its numbers may not mean what ours do.
        self._agreed: set[str] = set()
        self._early: dict[tuple[str, int], Keyframe] = {}
        self._live_series = ""
        self._has_warned = False

    def request(self) -> ProvenRequest | None:
        """What to ask next, or None when there is nothing to catch up on."""
        if not self._offered:
            return ProvenRequest()
        for series in self._offered:
            if self._is_behind(series.id):
                position = self._position(series.id)
                marks = () if series.id in self._agreed else tuple(position.marks.values())
                return ProvenRequest(
                    series=series.id, after=position.sequence, span=position.span, marks=marks
                )
        return None

    def start_over(self) -> None:
        """The daemon may have changed, so ask again what it has."""
        self._offered = []
        self._newest.clear()
        self._has_spans.clear()
        self._agreed.clear()

    def on_keyframe(self, keyframe: Keyframe) -> list[Update]:
        header = keyframe.header
        self._live_series = header.series
        self._hear_of(header.series, header.sequence)
        is_next = header.sequence == self._positions.get(header.series, Position()).sequence + 1
        if header.series not in self._agreed or not is_next or self._is_behind_before(header.series):
            self._hold(keyframe)
            return []
        return self._pass_on(self._offered[-1], header.sequence - 1, keyframe)

    def on_status(self, status: Status) -> list[Update]:
        self._hear_of(status.series, status.sequence)
        if self._offered and status.span and not self._is_behind(status.series):
            known = self._position(status.series).span
            if status.span.number == known:
                return [Spans(status.camera, status.series, [status.span]), status]
            if status.span.number > known:
                self._has_spans.discard(status.series)
        return [status]

    def on_subject(self, message: SubjectMessage) -> list[Update]:
        """It waits for no picture. One that is lost is made up for when its span ends."""
        # A position, once made, would stop `_skip_backlog`.
        if message.series not in self._positions:
            return [message]
        span = self._positions[message.series].span
        return [FetchedVisits(message.camera, message.series, span, [message.visit], is_live=True), message]

    def on_reply(self, reply: Reply, keyframe: Keyframe | None) -> list[Update]:
        self._offered = reply.offered
        self._newest = {each.id: max(each.newest, self._newest.get(each.id, 0)) for each in reply.offered}
        # The reply may be older than the last live keyframe, whose series it then does not offer yet.
        kept = {*self._newest, self._live_series}
        self._early = {key: held for key, held in self._early.items() if key[0] in kept}
        updates = self._skip_backlog(reply.status)
        series = next((each for each in reply.offered if each.id == reply.request.series), None)
        if series is None:
            return updates
        self._agreed.add(series.id)
        if reply.request.after > series.newest:
            # What came live since under these numbers has moved to another series.
            self._newest[series.id] = series.newest
            self._early = {key: held for key, held in self._early.items() if key[0] != series.id}
            if series.id == reply.status.series:
                self._warn_of_reused_numbers(series, reply.request.after)
        updates += self._pass_on(series, reply.gap[1] if reply.gap else 0, keyframe)
        if reply.spans:
            position = self._position(series.id)
            position.span = max(position.span, reply.spans[-1].number)
            if reply.visits:
                updates.append(FetchedVisits(series.camera, series.id, position.span, reply.visits))
            updates.append(Spans(series.camera, series.id, reply.spans))
        if not reply.more:
            self._has_spans.add(series.id)
        return updates

    def _pass_on(self, series: Series, gone_through: int, keyframe: Keyframe | None) -> list[Update]:
        """Every keyframe whose turn has come, with a gap where the daemon has none and none came live."""
        position = self._position(series.id)
        ready = {
            number: self._early.pop((id_, number)) for id_, number in list(self._early) if id_ == series.id
        }
        if keyframe and keyframe.header.series == series.id:
            ready[keyframe.header.sequence] = keyframe
        updates: list[Update] = []
        for number in sorted({*ready, gone_through + 1}):
            last_gone = min(number - 1, gone_through)
            if last_gone > position.sequence:
                updates.append(Gap(series.camera, series.id, position.sequence + 1, last_gone))
                position.sequence = last_gone
            if number in ready and number == position.sequence + 1:
                updates.append(ready[number])
                position.pass_to(ready[number].header)
            elif number in ready:
                self._hold(ready[number])
        return updates

    def _hold(self, keyframe: Keyframe) -> None:
        header = keyframe.header
        held_bytes = sum(len(held.jpeg) + 1000 for held in self._early.values())
        is_new = header.sequence > self._positions.get(header.series, Position()).sequence
        if is_new and held_bytes < MAX_EARLY_BYTES:
            self._early[header.series, header.sequence] = keyframe

    def _hear_of(self, series: str, sequence: int) -> None:
        if self._offered and series == self._offered[-1].id:
            self._newest[series] = max(self._newest[series], sequence)
        else:
            self.start_over()

    def _skip_backlog(self, status: Status) -> list[Update]:
        resume_only, self._resume_only = self._resume_only, None
        if resume_only is None or status.camera in resume_only:
            return []
        updates: list[Update] = []
        for series in self._offered:
            if series.id not in self._positions:
                heard_live = [number - 1 for id_, number in self._early if id_ == series.id]
                last = min([series.newest, *heard_live])
                self._positions[series.id] = Position(last, status.span.number if status.span else 0)
                updates += [Skipped(Gap(series.camera, series.id, 1, last))] if last else []
        return updates

    def _position(self, series: str) -> Position:
        return self._positions.setdefault(series, Position())

    def _is_behind(self, series: str) -> bool:
        return series not in self._has_spans or self._position(series).sequence < self._newest[series]

    def _is_behind_before(self, series: str) -> bool:
        return any(self._is_behind(earlier.id) for earlier in self._offered if earlier.id != series)

    def _warn_of_reused_numbers(self, series: Series, received: int) -> None:
        if not self._has_warned:
            self._has_warned = True
            log.warning(
                "%r is back at keyframe %d, but %d were received. It was restored from a backup, "
                "which we cannot prove to it, so its keyframes up to that number are skipped.",
                *(series.camera, series.newest, received),
            )
