"""`notify`: one loop over the cameras, the rules and the broker. Only sending has threads of its own."""

import hashlib
import logging
import signal
import threading
import time
from contextlib import ExitStack, closing
from functools import partial

import zmq

from edge_summarizer.delivery.inbox import Inbox
from edge_summarizer.errors import ConfigError, UserError
from edge_summarizer.messages.message import Gap, Keyframe, SubjectMessage
from edge_summarizer.monitoring.health import Health
from edge_summarizer.monitoring.server import serving
from edge_summarizer.notify.addresses import AddressBook
from edge_summarizer.notify.cameras import Cameras
from edge_summarizer.notify.config import DEFAULT_METRICS, NotifyConfig
from edge_summarizer.notify.courier import Courier
from edge_summarizer.notify.metrics import Metrics
from edge_summarizer.notify.rules import Route, Rules, last_due, unknown_names
from edge_summarizer.notify.state import Alert, State
from edge_summarizer.notify.uplink import Uplink
from edge_summarizer.notify.wording import compose
from edge_summarizer.store.catalog import read_catalog

log = logging.getLogger(__name__)

TICK_S = 0.25
ROUND_S = 1.0
# A backlog's alerts wait until all cameras have been caught up with for this long, and then go together.
SETTLE_S = 2.0
LONGEST_HOLD_S = 600.0
FIRST_ANSWER_S = 5.0
STOP_S = 5.0


def run_notify(config: NotifyConfig) -> None:
    stop, health = threading.Event(), Health()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stop.set())
    with ExitStack() as stack:
        with health.starting(lambda: None):
            service = Service(config, stack)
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


class Service:
    """Its parts are closed by `stack`."""

    def __init__(self, config: NotifyConfig, stack: ExitStack) -> None:
        self._config, self._folder = config, config.state_dir
        book = AddressBook(config)
        self._digest_to = book.of_digest
        limits = config.retention
        self._inbox = stack.enter_context(closing(Inbox(self._folder, limits.days, limits.size)))
        state = self._state = stack.enter_context(closing(State(self._folder)))
        self._rules = Rules(list(map(Route, config.rules, book.of_rules)), state)
        self.cameras = stack.enter_context(closing(Cameras(config, self._inbox)))
        self._uplink = stack.enter_context(closing(Uplink(config.mqtt, state))) if config.mqtt else None
        if dropped := state.drop_all_but(list(book.all)):
            log.warning("Dropped %d alerts for addresses that are no longer in the config", dropped)
        # What a crash left undone joins whatever the cameras have stored since.
        state.hold()
        for series in self._inbox.positions:
            self._apply_rules(series, is_backlog=True)
        self._couriers = [Courier(each, state, partial(compose, self._folder)) for each in book.all.values()]
        stack.callback(self._stop_couriers)
        self.metrics = Metrics(self.cameras, self._couriers, self._uplink, state)
        self._started_s = self._round_due_s = self._behind_s = time.monotonic()
        self._held_since_s: float | None = self._started_s
        self._unknown: list[str] = []
        if not self.cameras.all:
            log.warning(
                "No camera has run on this host yet. Start one, or name its state folder in `cameras`"
            )

    def turn(self) -> None:
        poller = zmq.Poller()
        self.cameras.register(poller)
        if self._uplink:
            self._uplink.register(poller)
        poller.poll(round(TICK_S * 1000))
        if self._uplink:
            self._uplink.listen(self.cameras.answered)
        for camera, step, is_backlog in self.cameras.work():
            match step:
                case Keyframe(header):
                    self._apply_rules(header.series, is_backlog)
                    self._on_alerts(is_backlog)
                    if self._uplink and not is_backlog:
                        self._uplink.on_keyframe(step)
                case SubjectMessage() if self._uplink:
                    self._uplink.on_subject(step)
                case Gap(_, _, first, last):
                    log.warning("Gap: %r no longer has keyframes %d to %d", camera.name, first, last)
        # Said too early, it would switch every camera off and on again.
        if self._uplink and not self._is_starting:
            self._uplink.speak(self.cameras.answered)
        if time.monotonic() >= self._round_due_s:
            self._round_due_s = time.monotonic() + ROUND_S
            self._make_round()

    @property
    def _is_starting(self) -> bool:
        is_early = time.monotonic() < self._started_s + FIRST_ANSWER_S
        return is_early and not all(camera.status for camera in self.cameras.all)

    def _apply_rules(self, series: str, is_backlog: bool) -> None:
        """To the stored pictures that they have not seen. The alerts and the position are saved as one."""
        position = f"position/{series}"
        with read_catalog(self._folder) as catalog, self._state.change():
            for row, header in catalog.headers(
                catalog.ids_after(series, self._state.recall(position, 0))
            ).items():
                self._rules.on_picture(row, header, is_backlog)
                self._state.note(position, header.sequence)

    def _on_alerts(self, is_held: bool) -> None:
        if is_held:
            self._behind_s = time.monotonic()
            self._held_since_s = self._held_since_s or self._behind_s
        else:
            for courier in self._couriers:
                courier.wake()

    def _make_round(self) -> None:
        for courier in self._couriers:
            if courier.crash:
                raise courier.crash
        self._check_names()
        for camera in self.cameras.all:
            is_known = camera.status or camera.is_silent
            if is_known and self._rules.on_health(
                camera.name, camera.live_status, time.time(), time.monotonic()
            ):
                self._on_alerts(is_held=False)
        self._queue_digest()
        self._release_backlog()
        self._inbox.prune()

    def _release_backlog(self) -> None:
        now_s = time.monotonic()
        if self._is_starting or any(camera.is_behind for camera in self.cameras.all):
            self._behind_s = now_s
        if self._held_since_s and now_s >= min(
            self._behind_s + SETTLE_S, self._held_since_s + LONGEST_HOLD_S
        ):
            self._held_since_s = None
            self._state.release()
            self._on_alerts(is_held=False)

    def _queue_digest(self) -> None:
        if not self._config.digest:
            return
        due, last = last_due(self._config.digest.at, time.time()), self._state.recall("digest")
        if due != last:
            with self._state.change():
                self._state.note("digest", due)
                # A first start sends none, and nor does a clock that was put back.
                if last is not None and due > last:
                    names = "\n".join(sorted({camera.name for camera in self.cameras.all}))
                    for address in self._digest_to:
                        self._state.add(address, Alert("digest", "", due, names), is_held=True)
                    self._on_alerts(is_held=True)

    def _check_names(self) -> None:
        """New rules must fit the cameras. Rules that once did keep running, since nobody may be watching."""
        cameras = self.cameras.all
        has_all = bool(cameras) and all(camera.status for camera in cameras)
        if not has_all and not any(camera.is_silent for camera in cameras):
            return
        unknown = unknown_names(self._config.rules, self.cameras.zones)
        named = repr([(rule.cameras, rule.zones) for rule in self._config.rules])
        version = hashlib.sha256(named.encode()).hexdigest()
        if not unknown:
            self._state.note("checked", version)
        elif has_all and self._state.recall("checked") != version:
            raise ConfigError(unknown[0])
        for line in unknown:
            if line not in self._unknown:
                log.warning("%s%s", line, "" if has_all else ", among the cameras that answer")
        self._unknown = unknown

    def _stop_couriers(self) -> None:
        deadline_s = time.monotonic() + STOP_S
        for courier in self._couriers:
            courier.stop()
        for courier in self._couriers:
            courier.join(max(0, deadline_s - time.monotonic()))
