"""What a camera shows of itself on the broker, and the messages by which Home Assistant finds it."""

import hashlib
import json
import re
from collections.abc import Iterable, Sequence
from itertools import product
from typing import NamedTuple, get_args

from edge_summarizer.messages.message import Status, Visit
from edge_summarizer.messages.modes import Mode
from edge_summarizer.messages.topics import topic_of
from edge_summarizer.samples import Kind

PREFIX = "homeassistant"
BIRTH_TOPIC = f"{PREFIX}/status"
ANY = "any"
KINDS = (ANY, *get_args(Kind))
ON_OFF = {True: b"ON", False: b"OFF"}


class Layout(NamedTuple):
    """The names that decide which sensors a camera has."""

    zones: Sequence[str] = ()
    lines: Sequence[str] = ()


class Sensor(NamedTuple):
    """`path` is its topic below the camera's. A counter has no `device_class`, and may lack a `state`."""

    path: tuple[str, ...]
    name: str
    device_class: str | None
    state: bytes | None


def sensors(layout: Layout, status: Status | None = None, present: Iterable[Visit] = ()) -> list[Sensor]:
    """With no status, the daemon is silent, and everything is off."""
    is_up = bool(status and status.camera_up and not status.frozen)
    found = [
        Sensor(("up",), "Up", "connectivity", ON_OFF[is_up]),
        Sensor(("blind",), "Blind", "problem", ON_OFF[bool(status and status.blind)]),
    ]
    here = {
        (zone, kind)
        for visit in (present if status else ())
        for zone in (None, *visit.zones)
        for kind in (ANY, visit.kind)
    }
    for zone, kind in product((None, *layout.zones), KINDS):
        path = ("occupancy", kind) if zone is None else ("zones", zone, kind)
        name = " ".join(filter(None, [zone, kind * (kind != ANY), "occupancy"]))
        found.append(
            Sensor(path, name if zone else name.capitalize(), "occupancy", ON_OFF[(zone, kind) in here])
        )
    for line, direction, kind in product(layout.lines, ("in", "out"), KINDS):
        counts = [each for each in (status.crossings if status else ()) if kind in (ANY, each.kind)]
        count = sum(each.count for each in counts if (each.line, each.direction) == (line, direction))
        name = " ".join(filter(None, [line, kind * (kind != ANY), direction]))
        found.append(Sensor(("lines", line, direction, kind), name, None, b"%d" % count if status else None))
    return found


def discovery(site: str, camera: str, layout: Layout) -> dict[str, bytes]:
    """By topic. No name gets into a template, and ids are hashes, since they may hold only ASCII."""
    device_id = f"edge_summarizer_{_hash(site, camera)}"
    site_topic, camera_topic = topic_of(site, "available"), topic_of(site, camera, "available")

    def entity(platform: str, path: tuple[str, ...], **fields: str) -> tuple[str, bytes]:
        # `up` has to say "off" when the daemon is silent, and not "unavailable".
        needed = [site_topic] if path == ("up",) else [site_topic, camera_topic]
        config = fields | {
            "unique_id": f"{device_id}_{_hash(*path)}",
            "availability": [{"topic": topic} for topic in needed],
            "availability_mode": "all",
            "device": {"identifiers": [device_id], "name": camera, "model": "edge-summarizer"},
        }
        return _topic(platform, site, f"{device_id}_{_hash(*path)}"), json.dumps(config).encode()

    picture = entity("camera", ("picture",), name="Latest picture", topic=topic_of(site, camera, "picture"))
    found = dict([picture])
    for path, name, device_class, _ in sensors(layout):
        # A count starts from zero with its daemon, which this state class takes for a new cycle.
        fields = {"device_class": device_class} if device_class else {"state_class": "total_increasing"}
        platform, topic = "binary_sensor" if device_class else "sensor", topic_of(site, camera, *path)
        found.update([entity(platform, path, name=name, state_topic=topic, **fields)])
    return found


def site_discovery(site: str) -> dict[str, bytes]:
    """The site is a device too, whose one entity sets the mode."""
    device_id = f"edge_summarizer_{_hash(site)}"
    config = {
        "name": "Mode",
        "unique_id": f"{device_id}_mode",
        "state_topic": topic_of(site, "mode"),
        "command_topic": topic_of(site, "mode", "set"),
        "options": get_args(Mode),
        "icon": "mdi:shield-home",
        "availability": [{"topic": topic_of(site, "available")}],
        "device": {"identifiers": [device_id], "name": site, "model": "edge-summarizer"},
    }
    return {_topic("select", site, f"{device_id}_mode"): json.dumps(config).encode()}


def first_format_topic(topic: str) -> str:
    """Where an earlier release left the same entity's message, with no level that an ACL could match."""
    _, platform, _, unique_id, _ = topic.split("/")
    return f"{PREFIX}/{platform}/{'/'.join(unique_id.rsplit('_', 1))}/config"


def _topic(platform: str, site: str, unique_id: str) -> str:
    """The site's name is a level of its own, so that an ACL can keep each site to its own entities."""
    node = site if re.fullmatch(r"[A-Za-z0-9_-]+", site) else _hash(site)
    return f"{PREFIX}/{platform}/{node}/{unique_id}/config"


def _hash(*names: str) -> str:
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:12]
