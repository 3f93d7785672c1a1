"""`notify --test`: tries each camera, each address and the broker once. It may run beside the service."""

import secrets
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import NamedTuple

import zmq

from edge_summarizer.delivery.broker import Broker, Connected, Connection
from edge_summarizer.messages.topics import topic_of
from edge_summarizer.notify.addresses import AddressBook, Notification, SendResult
from edge_summarizer.notify.config import NotifyConfig
from edge_summarizer.notify.drawing import trial_card
from edge_summarizer.notify.heartbeat import ping
from edge_summarizer.notify.mqtt.uplink import broker_and_site
from edge_summarizer.notify.name_check import unknown_names
from edge_summarizer.notify.sources import Sources

CAMERAS_SECONDS = 5.0
BROKER_SECONDS = 25.0
ADDRESS_SECONDS = 30.0


class Finding(NamedTuple):
    is_good: bool
    text: str


def try_everything(config: NotifyConfig) -> Iterator[Finding]:
    addresses = list(AddressBook(config, ADDRESS_SECONDS).all.values())
    card = Notification("edge-summarizer: test", "Alerts will come here.", trial_card())
    mqtt = config.mqtt and broker_and_site(config.mqtt)
    yield from _try_cameras(config)
    with ThreadPoolExecutor(len(addresses) + 1) as pool:
        outcomes = pool.map(lambda address: address.send(card), addresses)
        broker = pool.submit(try_broker, *mqtt) if mqtt else None
        for address, outcome in zip(addresses, outcomes, strict=True):
            yield Finding(not outcome.problem, f"{address.label}: {_words(outcome)}")
        if broker:
            yield broker.result()
    if config.heartbeat:
        problem = ping(config.heartbeat)
        yield Finding(not problem, f"heartbeat: {problem or 'sent'}")


def _words(outcome: SendResult) -> str:
    return outcome.problem or (f"sent without the picture, as {outcome.remark}" if outcome.remark else "sent")


def _try_cameras(config: NotifyConfig) -> Iterator[Finding]:
    """One that is not running is no fault, since `notify` waits for it."""
    with closing(Sources(config)) as sources:
        for _ in _polling(sources.register, CAMERAS_SECONDS):
            list(sources.work())
            if sources.have_all_answered or not (sources.local or sources.brokers):
                break
        for link in sources.brokers:
            yield Finding(
                link.is_up, f"{link.name}: {'connected' if link.is_up else link.problem or 'no answer'}"
            )
    for camera in sources.cameras:
        state = "up" if camera.status and camera.status.camera_up else "down"
        yield Finding(
            True, f"camera {camera.origin.label}: {state if camera.status else 'its daemon does not answer'}"
        )
    if not (sources.local or sources.brokers):
        yield Finding(True, "cameras: none has run on this host yet")
    has_all = sources.have_all_answered
    for line in unknown_names(config.rules, sources.statuses):
        yield Finding(not has_all, line if has_all else f"{line}, among the cameras that answer")


def try_broker(broker: Broker, site: str) -> Finding:
    """A broker drops in silence what its ACL forbids, so we send ourselves a message."""
    topic, label = topic_of(site, f"test-{secrets.token_hex(4)}"), f"mqtt ({broker.label})"
    with closing(Connection(broker, [topic], is_quiet=True)) as connection:
        for _ in _polling(connection.register, BROKER_SECONDS):
            for item in connection.events():
                if not isinstance(item, Connected):
                    return Finding(True, f"{label}: connected, as site {site!r}")
                connection.publish(topic, b"test")
            if connection.problem:
                return Finding(False, f"{label}: {connection.problem}")
        denied = f"its ACL does not let us use {topic_of(site)}/#"
        return Finding(False, f"{label}: {denied if connection.is_up else 'no answer'}")


def _polling(register: Callable[[zmq.Poller], None], seconds: float) -> Iterator[None]:
    deadline_seconds = time.monotonic() + seconds
    while time.monotonic() < deadline_seconds:
        poller = zmq.Poller()
        register(poller)
        poller.poll(100)
        yield
