"""`notify`: one loop over the cameras, the rules and the broker. Only sending has threads of its own."""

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
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import Gap, Header, Keyframe, Status, SubjectMessage
from edge_summarizer.monitoring.health import Health
from edge_summarizer.monitoring.server import serving
from edge_summarizer.notify.addresses import AddressBook
from edge_summarizer.notify.availability import survey
from edge_summarizer.notify.cameras import FollowedCamera, LocalCamera
from edge_summarizer.notify.config import DEFAULT_METRICS, NotifyConfig
from edge_summarizer.notify.copies import Copies
from edge_summarizer.notify.digest import queue_if_due
from edge_summarizer.notify.dispatcher import Dispatcher
from edge_summarizer.notify.early import EarlyFetcher
from edge_summarizer.notify.heartbeat import Heartbeat
from edge_summarizer.notify.metrics import NotifyMetrics
from edge_summarizer.notify.modes import ModeLog, Modes
from edge_summarizer.notify.mqtt.uplink import Uplink
from edge_summarizer.notify.name_check import NameCheck
from edge_summarizer.notify.notifications import compose
from edge_summarizer.notify.outages import Outages, faults_of
from edge_summarizer.notify.routes import AlertRoute
from edge_summarizer.notify.rules import Rules
from edge_summarizer.notify.sources import Sources
from edge_summarizer.notify.state import AlertState
from edge_summarizer.review.control_server import serving_control

log = logging.getLogger(__name__)

TICK_SECONDS = 0.25
ROUND_SECONDS = 1.0
# At the start, the cameras have this long to answer before any of them counts as down.
FIRST_ANSWER_SECONDS = 5.0


def run_notify(config: NotifyConfig) -> None:
    stop, health = threading.Event(), Health()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with ExitStack() as stack:
        with health.starting(lambda: None):
            service = NotifyService(config, stack)
            stack.enter_context(serving_control(config.state_dir, ("arm", "forget"), users=None))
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
        self._outages = Outages(routes, state, self._rules.with_suspect)
        self.sources = Sources(config, copies, *self._progress(), self._modes.mode_at)
        stack.callback(self.sources.close)
        self._uplink = Uplink(config.mqtt, state, self._modes) if config.mqtt else None
        if self._uplink:
            stack.callback(self._uplink.close)
        self._heartbeat = Heartbeat(config.heartbeat) if config.heartbeat else None
        self._dispatcher = Dispatcher(
            book, state, partial(compose, copies, config.page_url), config.retention.days
        )
        stack.callback(self._dispatcher.close)
        self._early = EarlyFetcher(state, copies, self._dispatcher.on_alerts)
        self._name_check = NameCheck(config.rules, state)
        self.metrics = NotifyMetrics(
            self.sources, self._dispatcher.senders, self._uplink, self._heartbeat, state, copies, self._modes
        )
        self._started_seconds = self._round_due_seconds = time.monotonic()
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
            if self._uplink and isinstance(camera, LocalCamera):
                self._uplink.pass_on(update, is_backlog)
        # Before the cameras have answered, the broker would be told that all of them are off.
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
            self._uplink.publish_mode()

    def _apply_rules(self, camera: FollowedCamera, update: Update, is_backlog: bool) -> None:
        state, rules, origin, now_seconds = self._state, self._rules, camera.origin, time.monotonic()
        match update:
            case Keyframe(header):
                self._copies.remember(update)
                if header.sequence > state.recall(f"position/{header.series}", 0):
                    state.note(f"position/{header.series}", header.sequence)
                    rules.on_picture(origin._replace(camera=header.camera), header, now_seconds, is_backlog)
                    self._dispatcher.on_alerts(is_backlog)
            case Header():
                rules.on_picture(origin, update, now_seconds)
                self._dispatcher.on_alerts()
            case SubjectMessage():
                if rules.on_subject(origin, update, now_seconds):
                    self._early.fetch(camera, update.series, now_seconds)
                self._dispatcher.on_alerts()
            case FetchedVisits(name, series, _, visits, False):
                # Catch-up repeats the visits of a whole span, which may have begun before we first listened.
                since = state.recall(f"first heard/{name}", math.inf)
                recent = [each for each in visits if each.left and each.left.timestamp() >= since]
                if rules.on_past_visits(origin._replace(camera=name), series, recent, now_seconds):
                    self._early.fetch(camera, series, now_seconds)
                    self._dispatcher.on_alerts(is_held=True)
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

    def _make_round(self) -> None:
        now_seconds, has_news = time.monotonic(), False
        for camera in self.sources.cameras:
            if (status := camera.live_status) and not camera.is_behind:
                present = list(camera.present.values())
                has_news |= self._rules.on_present(
                    camera.origin, status.series, present, camera.clock, now_seconds
                )
                self._early.fetch(camera, status.series, now_seconds)
        if not self._is_starting:
            self._name_check.run(self.sources)
            for origin, faults in survey(self.sources, self._state):
                has_news |= self._outages.on_health(origin, faults, time.time(), now_seconds)
            if self._heartbeat:
                self._heartbeat.tick(next(self._troubles(), None), now_seconds)
        if has_news:
            self._dispatcher.on_alerts()
        names, digest = {camera.name for camera in self.sources.cameras}, self._config.digest
        if digest and queue_if_due(self._state, digest.at, self._digest_to, names, time.time()):
            self._dispatcher.on_alerts(is_held=True)
        self._dispatcher.tick(self._is_starting or any(camera.is_behind for camera in self.sources.cameras))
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
        yield from (
            f"{sender.address.label} is failing" for sender in self._dispatcher.senders if sender.problem
        )
        if self._uplink and not self._uplink.is_up:
            yield "the broker is not connected"
        if self._state.is_failing or self._copies.is_failing:
            yield f"{self._config.state_dir} cannot be written"
