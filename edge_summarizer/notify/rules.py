"""Decides who is told of which subject, and of which change of view. The clocks are the caller's.

A subject is heard of many times: in its messages, its keyframes, the status and the catch-up. Each rule
tells of it once, whichever comes first. docs/design/alerts.md has the reasons.
"""

from collections.abc import Iterable
from typing import NamedTuple

from edge_summarizer.messages.message import Header, ListedSubject, SubjectMessage, Visit
from edge_summarizer.notify.alert import Alert
from edge_summarizer.notify.routes import AlertRoute, EventSource
from edge_summarizer.notify.state import AlertState, SubjectRecord
from edge_summarizer.notify.wording import VIEW_CHANGES, subject_words

# Where there is no early picture, a keyframe comes within this time. After it, the alert goes as text.
PICTURE_WAIT_SECONDS = 12.0
# A person who fills this much of the picture's height is close to the lens, and can tamper with it.
CLOSE_HEIGHT = 0.5
SUSPECT_SECONDS = 30.0
# That person's early picture may be the only one, so an alert leaves time to fetch it.
SUSPECT_PICTURE_SECONDS = 3.0


class Mention(NamedTuple):
    """What one message says about one subject."""

    series: str
    subject: ListedSubject | Visit
    time: float
    arrived: float | None = None
    header: Header | None = None
    is_recap: bool = False
    """It sums up the visit so far, and does not say when the subject did what."""
    has_left: bool = False


class Suspect(NamedTuple):
    """A person who was close to a camera's lens."""

    series: str
    subject: int
    time: float


class Rules:
    """Turns what the cameras send into alerts that wait in `state`. Each method says whether it made any."""

    def __init__(self, routes: list[AlertRoute], state: AlertState) -> None:
        self._routes, self._state = routes, state
        # For each camera's subjects in view, since when each has stood in its zones.
        self._entered: dict[str, dict[int, dict[str, float]]] = {}
        self._suspects: dict[str, Suspect] = {}

    def on_picture(
        self, origin: EventSource, header: Header, now_seconds: float, is_held: bool = False
    ) -> bool:
        """A header with no number is that of a picture which the budget withheld."""
        if header.reason == "scene":
            return self._on_view(origin, header, now_seconds, is_held)
        time = header.time.timestamp()
        mentions = [Mention(header.series, each, time, header=header) for each in header.subjects]
        return self._judge_all(origin, mentions, now_seconds, is_held)

    def on_subject(self, origin: EventSource, message: SubjectMessage, now_seconds: float) -> bool:
        time, arrived = message.time.timestamp(), message.arrived.timestamp()
        has_left = message.event == "left"
        if not has_left:
            self._note_zones(origin, message, time)
        mention = Mention(message.series, message, time, arrived, is_recap=has_left, has_left=has_left)
        return self._judge_all(origin, [mention], now_seconds, is_held=False)

    def on_present(
        self, origin: EventSource, series: str, visits: list[Visit], time: float, now_seconds: float
    ) -> bool:
        """Call each second with all who are in view. `time` is the present by the camera's clock."""
        known = self._entered.get(origin.label, {})
        self._entered[origin.label] = {each.id: known[each.id] for each in visits if each.id in known}
        for visit in visits:
            self._note_zones(origin, visit, time)
        mentions = [Mention(series, each, time, each.arrived.timestamp(), is_recap=True) for each in visits]
        return self._judge_all(origin, mentions, now_seconds, is_held=False)

    def on_past_visits(
        self, origin: EventSource, series: str, visits: Iterable[Visit], now_seconds: float
    ) -> bool:
        """From catch-up. The alerts are held, since more may follow."""
        mentions = [
            Mention(
                series, each, each.left.timestamp(), each.arrived.timestamp(), is_recap=True, has_left=True
            )
            for each in visits
            if each.left
        ]
        return self._judge_all(origin, mentions, now_seconds, is_held=True)

    def with_suspect(self, alert: Alert) -> Alert | None:
        """The alert with the picture of a person who was close to the lens just before, if there was one."""
        suspect = self._suspects.get(alert.label)
        if not suspect or abs(alert.since - suspect.time) > SUSPECT_SECONDS:
            return None
        sentence = f"{alert.sentence} A person was close to the lens just before."
        alert = alert._replace(sentence=sentence, series=suspect.series, subject=suspect.subject)
        picture = self._state.subject(suspect.series, suspect.subject).picture
        return alert._replace(sequence=picture[0], pictured=picture[1]) if picture else alert

    def _on_view(self, origin: EventSource, header: Header, now_seconds: float, is_held: bool) -> bool:
        # The daemon sends a withheld view again once the budget has room, and that is no new change.
        key, change = f"withheld view/{origin.label}", [header.change, *header.box]
        is_repeat = header.sequence and self._state.recall(key) == change
        self._state.note(key, None if header.sequence else change)
        if is_repeat or header.change not in VIEW_CHANGES:
            return False
        time, (text, sentence) = header.time.timestamp(), VIEW_CHANGES[header.change]
        alert = Alert("view", origin.camera, origin.label, time, text, time, time, sentence)._replace(
            series=header.series,
            subject=header.subjects[0].id if header.subjects else None,
            sequence=header.sequence or None,
            pictured=time,
            score=header.score,
        )
        is_tampering, picture_due_seconds = header.change == "moved", 0.0
        if is_tampering and (suspected := self.with_suspect(alert)):
            alert, picture_due_seconds = suspected, now_seconds + SUSPECT_PICTURE_SECONDS
        addresses = {
            address
            for route in self._routes
            if route.reports(header.change, origin)
            and (route.is_scheduled(time) if is_tampering else route.is_on(origin, time))
            for address in route.addresses
        }
        for address in addresses:
            self._state.add(address, alert, is_held, picture_due_seconds=picture_due_seconds)
        return bool(addresses)

    def _note_zones(self, origin: EventSource, subject: ListedSubject | Visit, time: float) -> None:
        subjects = self._entered.setdefault(origin.label, {})
        before = subjects.get(subject.id, {})
        inside = subject.zones if subject.inside is None else subject.inside
        subjects[subject.id] = {zone: before.get(zone, time) for zone in inside}

    def _judge_all(
        self, origin: EventSource, mentions: list[Mention], now_seconds: float, is_held: bool
    ) -> bool:
        with self._state.transaction():
            return sum(self._judge(origin, each, now_seconds, is_held) for each in mentions) > 0

    def _judge(self, origin: EventSource, mention: Mention, now_seconds: float, is_held: bool) -> bool:
        subject, header = mention.subject, mention.header
        record = self._state.subject(mention.series, subject.id)
        if mention.is_recap and record.has_left:
            return False
        record.has_left |= mention.has_left
        if header:
            record.score = max(record.score or 0, header.score)
            record.picture = (header.sequence, mention.time) if header.sequence else record.picture
        if (
            isinstance(subject, ListedSubject)
            and subject.kind == "person"
            and subject.box.height >= CLOSE_HEIGHT
        ):
            self._suspects[origin.label] = Suspect(mention.series, subject.id, mention.time)
        # When several rules fire for one address, the alert that can go soonest is the one that goes.
        soonest: dict[str, tuple[float, float, Alert]] = {}
        for route in self._routes:
            if not (route.reports("subjects", origin) and route.fits(subject, record.score)):
                continue
            if route.key in record.told:
                if header and route.is_on(origin, mention.time):
                    self._state.attach(route.addresses, subject.id, header)
            elif (time := self._time_to_tell(origin, route, mention, record)) is not None:
                record.told.append(route.key)
                alert, cooldown_end_seconds = self._alert(origin, route, mention, record, time, now_seconds)
                # Someone who only stays, or is gone, will not be pictured anew.
                has_last_picture = (
                    header or mention.has_left or (route.rule.min_stay_seconds and alert.sequence)
                )
                picture_due_seconds = 0 if has_last_picture else now_seconds + PICTURE_WAIT_SECONDS
                for address in route.addresses:
                    if address not in soonest or cooldown_end_seconds < soonest[address][0]:
                        soonest[address] = cooldown_end_seconds, picture_due_seconds, alert
        for address, (cooldown_end_seconds, picture_due_seconds, alert) in soonest.items():
            self._state.add(address, alert, is_held, cooldown_end_seconds, picture_due_seconds)
        self._state.note_subject(mention.series, subject.id, record)
        return bool(soonest)

    def _time_to_tell(
        self, origin: EventSource, route: AlertRoute, mention: Mention, record: SubjectRecord
    ) -> float | None:
        """When the subject came to fit the rule, if it has and the rule was on then."""
        rule, earliest, latest = route.rule, mention.time, mention.time
        if rule.min_stay_seconds:
            start = self._start_of_stay(origin, route, mention)
            if start is None or mention.time - start < rule.min_stay_seconds:
                return None
            if mention.is_recap:
                earliest = latest = start + rule.min_stay_seconds
        elif mention.is_recap and mention.arrived is not None:
            earliest = mention.arrived
            latest = mention.time if rule.zones or rule.lines or rule.direction else earliest
        if route.key in record.passed_over and mention.is_recap:
            return None
        if route.is_on(origin, earliest) and route.is_on(origin, latest):
            return earliest
        record.passed_over = [*{*record.passed_over, route.key}]
        return None

    def _start_of_stay(self, origin: EventSource, route: AlertRoute, mention: Mention) -> float | None:
        entered = self._entered.get(origin.label, {}).get(mention.subject.id)
        # Of a visit that was not followed live, only the whole length is known.
        if entered is None or not route.rule.zones:
            return mention.arrived
        return min((time for zone, time in entered.items() if zone in route.rule.zones), default=None)

    def _alert(
        self,
        origin: EventSource,
        route: AlertRoute,
        mention: Mention,
        record: SubjectRecord,
        time: float,
        now_seconds: float,
    ) -> tuple[Alert, float]:
        """Also says when, on the running clock, its cooldown ends."""
        subject, batch = mention.subject, self._batch(origin, route, mention.subject.kind, time, now_seconds)
        text, sentence = subject_words(route.rule, subject, route.crossings(subject))
        since = time if mention.arrived is None else mention.arrived
        alert = Alert("subjects", origin.camera, origin.label, time, text, batch, since, sentence)
        alert = alert._replace(
            kind=subject.kind, series=mention.series, subject=subject.id, score=record.score or 0
        )
        if record.picture and route.is_on(origin, record.picture[1]):
            alert = alert._replace(sequence=record.picture[0], pictured=record.picture[1])
        return alert, now_seconds + batch - time if batch > time else 0

    def _batch(
        self, origin: EventSource, route: AlertRoute, kind: str, time: float, now_seconds: float
    ) -> float:
        """When to tell of a subject who came at `time`: then, or with the others at the cooldown's end."""
        # Each kind has its own cooldown, so that a passing car does not delay the person who follows it.
        key, cooldown = f"cooldown/{route.key}/{kind}/{origin.label}", route.rule.cooldown_seconds
        batch: float | None = self._state.recall(key)
        if batch is None or not batch - cooldown <= time < batch + cooldown:
            batch = time
        elif time > batch and not self._state.awaits_picture(origin.label, batch, now_seconds):
            batch += cooldown
        self._state.note(key, batch)
        return batch
