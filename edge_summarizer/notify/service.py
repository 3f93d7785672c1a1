"""`notify`: one loop over the cameras, the rules and the broker. Only sending has threads of its own."""

import hashlib
import logging
import math
import signal
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing
from functools import partial

import zmq

from edge_summarizer.delivery.follower import FetchedVisits, Position, Skipped, Spans, Update
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.messages.message import Gap, Header, Keyframe, Status, SubjectMessage
from edge_summarizer.monitoring.health import Health
from edge_summarizer.monitoring.server import serving
from edge_summarizer.notify.addresses import AddressBook
from edge_summarizer.notify.availability import survey
from edge_summarizer.notify.cameras import FollowedCamera, LocalCamera
from edge_summarizer.notify.config import DEFAULT_METRICS, NotifyConfig
from edge_summarizer.notify.copies import Copies
from edge_summarizer.notify.digest import last_day
from edge_summarizer.notify.early import EarlyFetcher
from edge_summarizer.notify.heartbeat import Heartbeat
from edge_summarizer.notify.metrics import NotifyMetrics
from edge_summarizer.notify.modes import ModeLog, Modes
from edge_summarizer.notify.notifications import compose
from edge_summarizer.notify.outages import Outages, faults_of
from edge_summarizer.notify.routes import AlertRoute, unknown_names
from edge_summarizer.notify.rules import Rules
from edge_summarizer.notify.sender import Sender
from edge_summarizer.notify.sources import Sources
from edge_summarizer.notify.state import Alert, AlertState
from edge_summarizer.notify.uplink import Uplink

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
ROUND_SECONDS = 1.0
# A backlog's alerts wait until all cameras have been caught up with for this long, and then go together.
SETTLE_SECONDS = 2.0
LONGEST_HOLD_SECONDS = 600.0
FIRST_ANSWER_SECONDS = 5.0
STOP_SECONDS = 5.0
# Waiting alerts are aged this many times within `retention.days`.
AGEING_STEPS = 72


def run_notify(config: NotifyConfig) -> None:
    stop, health = threading.Event(), Health()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with ExitStack() as stack:
        with health.starting(lambda: None):
            service = NotifyService(config, stack)
            try:
                listen = config.metrics.listen or DEFAULT_METRICS
                stack.enter_context(serving(listen, service.metrics.registry, health))
            except UserError:
                problem = f"Cannot serve metrics on {listen}. Choose another metrics.listen"
                if config.metrics.listen:
                    raise UserError(problem) from None
                log.warning("%s", problem)
        while not stop.is_set():
            service.turn()
            health.beat("Running")


class NotifyService:
    """Its parts are closed by `stack`."""

    def __init__(self, config: NotifyConfig, stack: ExitStack) -> None:
        self._config, book = config, AddressBook(config)
        self._digest_to = book.of_digest
        copies = self._copies = stack.enter_context(closing(Copies(config.state_dir, config.retention)))
        state = self._state = stack.enter_context(closing(AlertState(config.state_dir)))
        self._modes = Modes(config.state_dir)
        self._modes.read()
        self._mode_log = ModeLog(self._modes, state.recall("logged mode"))
        routes = list(map(AlertRoute, config.rules, book.of_rules))
        self._rules = Rules(routes, state)
        self._early = EarlyFetcher(state, copies, lambda: self._on_alerts(is_held=False))
        self._outages = Outages(routes, state, self._rules.with_suspect)
        self.sources = Sources(config, copies, *self._progress(), self._modes.mode_at)
        stack.callback(self.sources.close)
        self._uplink = Uplink(config.mqtt, state, self._modes) if config.mqtt else None
        if self._uplink:
            stack.callback(self._uplink.close)
        self._heartbeat = Heartbeat(config.heartbeat) if config.heartbeat else None
        if dropped := state.drop_all_but(book.all):
            log.warning("Dropped %d alerts for addresses that are no longer in the config", dropped)
        # What a crash left undone joins whatever the cameras have stored since.
        state.hold()
        self._senders = [
            Sender(each, state, partial(compose, copies, config.page_url)) for each in book.all.values()
        ]
        for sender in self._senders:
            sender.start()
        stack.callback(self._stop_senders)
        self.metrics = NotifyMetrics(
            self.sources, self._senders, self._uplink, self._heartbeat, state, copies, self._modes
        )
        self._started_seconds = self._round_due_seconds = self._behind_seconds = self._aged_seconds = (
            time.monotonic()
        )
        self._held_since_seconds: float | None = self._started_seconds
        self._unknown: list[str] = []
        if not (self.sources.local or self.sources.brokers):
            log.warning(
                "No camera has run on this host yet. Start one, or name its state folder in `cameras`"
            )

    def turn(self) -> None:
        poller = zmq.Poller()
        self.sources.register(poller)
        if self._uplink:
            self._uplink.register(poller)
        poller.poll(round(TICK_SECONDS * 1000))
        if self._uplink:
            self._uplink.receive(self.sources.answered)
        self._follow_mode()
        for camera, update, is_backlog in self.sources.work():
            # The rules come first. After a crash in between, the picture is fetched again and gives no alert.
            with self._state.transaction():
                self._apply_rules(camera, update, is_backlog)
            self._state.save()
            self._copies.keep(update)
            if isinstance(camera, LocalCamera):
                self._pass_on(update, is_backlog)
        # Said too early, it would switch every camera off and on again.
        if self._uplink and not self._is_starting:
            self._uplink.publish_state(self.sources.answered)
        if time.monotonic() >= self._round_due_seconds:
            self._round_due_seconds = time.monotonic() + ROUND_SECONDS
            self._make_round()

    @property
    def _is_starting(self) -> bool:
        return (
            time.monotonic() < self._started_seconds + FIRST_ANSWER_SECONDS
            and not self.sources.have_all_answered
        )

    def _progress(self) -> tuple[dict[str, Position], frozenset[str]]:
        """Where to resume each series, and the cameras that are known. Notes stand in for a lost index."""
        inbox, state = self._copies.inbox, self._state
        positions = inbox.positions if inbox else {}
        sequences, spans = state.recall_all("position/"), state.recall_all("span/")
        for series in {*sequences, *spans}:
            position = positions.setdefault(series, Position())
            position.sequence = position.sequence or sequences.get(series, 0)
            position.span = position.span or spans.get(series, 0)
        return positions, frozenset(state.recall_all("first heard/")).union(inbox.cameras if inbox else ())

    def _follow_mode(self) -> None:
        self._mode_log.update()
        self._state.note("logged mode", self._mode_log.last_logged)
        if self._uplink:
            self._uplink.on_mode()

    def _apply_rules(self, camera: FollowedCamera, update: Update, is_backlog: bool) -> None:
        state, rules, origin, now_seconds = self._state, self._rules, camera.origin, time.monotonic()
        match update:
            case Keyframe(header):
                self._copies.remember(update)
                if header.sequence > state.recall(f"position/{header.series}", 0):
                    state.note(f"position/{header.series}", header.sequence)
                    rules.on_picture(origin._replace(camera=header.camera), header, now_seconds, is_backlog)
                    self._on_alerts(is_backlog)
            case Header():
                rules.on_picture(origin, update, now_seconds)
                self._on_alerts(is_held=False)
            case SubjectMessage():
                if rules.on_subject(origin, update, now_seconds):
                    self._early.fetch(camera, update.series, now_seconds)
                self._on_alerts(is_held=False)
            case FetchedVisits(name, series, _, visits, False):
                # Catch-up repeats the visits of a whole span, which may have begun before we first listened.
                since = state.recall(f"first heard/{name}", math.inf)
                recent = [each for each in visits if each.left and each.left.timestamp() >= since]
                if rules.on_past_visits(origin._replace(camera=name), series, recent, now_seconds):
                    self._early.fetch(camera, series, now_seconds)
                    self._on_alerts(is_held=True)
            case Status(camera=name, time=now):
                state.note(
                    f"first heard/{name}", min(now.timestamp(), state.recall(f"first heard/{name}", math.inf))
                )
            case Spans(_, series, spans):
                state.note(f"span/{series}", spans[-1].number)
            case Skipped(gap):
                state.note(f"position/{gap.series}", gap.last)
            case Gap(_, _, first, last):
                log.warning("Gap: %r no longer has keyframes %d to %d", camera.name, first, last)

    def _pass_on(self, update: Update, is_backlog: bool) -> None:
        match update:
            case Keyframe() if self._uplink and not is_backlog:
                self._uplink.on_keyframe(update)
            case Header() if self._uplink:
                self._uplink.on_withheld(update)
            case SubjectMessage() if self._uplink:
                self._uplink.on_subject(update)

    def _on_alerts(self, is_held: bool) -> None:
        if is_held:
            self._behind_seconds = time.monotonic()
            self._held_since_seconds = self._held_since_seconds or self._behind_seconds
        else:
            for sender in self._senders:
                sender.wake()

    def _make_round(self) -> None:
        for sender in self._senders:
            if sender.crash:
                raise sender.crash
        self._check_names()
        now_seconds, has_news = time.monotonic(), False
        for camera in self.sources.cameras:
            if (status := camera.live_status) and not camera.is_behind:
                present = list(camera.present.values())
                has_news |= self._rules.on_present(
                    camera.origin, status.series, present, camera.clock, now_seconds
                )
                self._early.fetch(camera, status.series, now_seconds)
        if not self._is_starting:
            for origin, faults in survey(self.sources, self._state):
                has_news |= self._outages.on_health(origin, faults, time.time(), now_seconds)
            if self._heartbeat:
                self._heartbeat.tick(next(self._troubles(), None), now_seconds)
        if has_news:
            self._on_alerts(is_held=False)
        self._queue_digest()
        self._release_backlog()
        self._expire_alerts()
        self._state.save()
        self._copies.prune()

    def _troubles(self) -> Iterator[str]:
        """What may keep an alert from its owner. A blind view is left out, as many are dark each night."""
        if not (self.sources.local or self.sources.brokers):
            yield "there is no camera"
        yield from (
            f"{each.name!r} is down" for each in self.sources.local if faults_of(each.live_status)["down"]
        )
        yield from (f"{link.name} is out of reach" for link in self.sources.brokers if not link.is_up)
        yield from (f"{sender.address.label} is failing" for sender in self._senders if sender.problem)
        if self._uplink and not self._uplink.is_up:
            yield "the broker is not connected"
        if self._state.is_failing or self._copies.is_failing:
            yield f"{self._config.state_dir} cannot be written"

    def _release_backlog(self) -> None:
        now_seconds = time.monotonic()
        if self._is_starting or any(camera.is_behind for camera in self.sources.cameras):
            self._behind_seconds = now_seconds
        if self._held_since_seconds and now_seconds >= min(
            self._behind_seconds + SETTLE_SECONDS, self._held_since_seconds + LONGEST_HOLD_SECONDS
        ):
            self._held_since_seconds = None
            self._state.release()
            self._on_alerts(is_held=False)

    def _expire_alerts(self) -> None:
        longest_seconds, passed_seconds = (
            self._config.retention.days * 86400,
            time.monotonic() - self._aged_seconds,
        )
        if passed_seconds >= min(longest_seconds / AGEING_STEPS, 3600):
            self._aged_seconds += passed_seconds
            if dropped := self._state.expire(passed_seconds, longest_seconds):
                log.warning("Dropped %d alerts that have waited for longer than retention.days", dropped)

    def _queue_digest(self) -> None:
        if not self._config.digest:
            return
        (since, due), last = last_day(self._config.digest.at, time.time()), self._state.recall("digest")
        if due != last:
            with self._state.transaction():
                self._state.note("digest", due)
                # A first start sends none, and nor does a clock that was put back.
                if last is not None and due > last:
                    names = "\n".join(sorted({camera.name for camera in self.sources.cameras}))
                    for address in self._digest_to:
                        self._state.add(
                            address, Alert("digest", "", "", due, names, due, since), is_held=True
                        )
                    self._on_alerts(is_held=True)

    def _check_names(self) -> None:
        """New rules must fit the cameras. Rules that once did keep running, since nobody may be watching."""
        has_all = self.sources.have_all_answered
        if self._is_starting or not (
            has_all or self.sources.brokers or any(c.is_silent for c in self.sources.local)
        ):
            return
        unknown = unknown_names(self._config.rules, self.sources.statuses)
        named = repr([(rule.cameras, rule.zones, *rule.lines) for rule in self._config.rules])
        version = hashlib.sha256(named.encode()).hexdigest()
        if not unknown:
            self._state.note("checked", version)
        elif has_all and self._state.recall("checked") != version:
            raise ConfigError(unknown[0])
        for line in unknown:
            if line not in self._unknown:
                log.warning("%s%s", line, "" if has_all else ", among the cameras that answer")
        self._unknown = unknown

    def _stop_senders(self) -> None:
        deadline_seconds = time.monotonic() + STOP_SECONDS
        for sender in self._senders:
            sender.stop()
        for sender in self._senders:
            sender.join(max(0, deadline_seconds - time.monotonic()))
