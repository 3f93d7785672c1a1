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
from edge_summarizer.notify.addresses import AddressBook
from edge_summarizer.notify.cameras import Cameras
from edge_summarizer.notify.config import NotifyConfig
from edge_summarizer.notify.rules import unknown_names
from edge_summarizer.notify.uplink import broker_and_site
from edge_summarizer.notify.wording import trial_card

CAMERAS_S = 5.0
BROKER_S = 25.0


class Finding(NamedTuple):
    is_good: bool
    text: str


def try_everything(config: NotifyConfig) -> Iterator[Finding]:
    addresses, card = list(AddressBook(config).all.values()), trial_card()
    mqtt = config.mqtt and broker_and_site(config.mqtt)
    yield from _try_cameras(config)
    with ThreadPoolExecutor(len(addresses) + 1) as pool:
        problems = pool.map(lambda address: address.send(card), addresses)
        broker = pool.submit(try_broker, *mqtt) if mqtt else None
        for address, problem in zip(addresses, problems, strict=True):
            yield Finding(not problem, f"{address.label}: {problem or 'sent'}")
        if broker:
            yield broker.result()


def _try_cameras(config: NotifyConfig) -> Iterator[Finding]:
    """One that is not running is no fault, since `notify` waits for it."""
    with closing(Cameras(config, inbox=None)) as cameras:
        for _ in _polling(cameras.register, CAMERAS_S):
            list(cameras.work())
            if all(camera.status for camera in cameras.all):
                break
    for camera in cameras.all:
        state = "up" if camera.status and camera.status.camera_up else "down"
        yield Finding(
            True, f"camera {camera.name}: {state if camera.status else 'its daemon does not answer'}"
        )
    if not cameras.all:
        yield Finding(True, "cameras: none has run on this host yet")
    has_all = bool(cameras.all) and all(camera.status for camera in cameras.all)
    for line in unknown_names(config.rules, cameras.zones):
        yield Finding(not has_all, line if has_all else f"{line}, among the cameras that answer")


def try_broker(broker: Broker, site: str) -> Finding:
    """A broker drops in silence what its ACL forbids, so we send ourselves a message."""
    topic, label = topic_of(site, f"test-{secrets.token_hex(4)}"), f"mqtt ({broker.label})"
    with closing(Connection(broker, [topic], is_quiet=True)) as connection:
        for _ in _polling(connection.register, BROKER_S):
            for item in connection.news():
                if not isinstance(item, Connected):
                    return Finding(True, f"{label}: connected, as site {site!r}")
                connection.publish(topic, b"test")
            if connection.problem:
                return Finding(False, f"{label}: {connection.problem}")
        denied = f"its ACL does not let us use {topic_of(site)}/#"
        return Finding(False, f"{label}: {denied if connection.is_up else 'no answer'}")


def _polling(register: Callable[[zmq.Poller], None], seconds: float) -> Iterator[None]:
    deadline_s = time.monotonic() + seconds
    while time.monotonic() < deadline_s:
        poller = zmq.Poller()
        register(poller)
        poller.poll(100)
        yield
