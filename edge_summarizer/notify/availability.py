"""Finds what is wrong with each camera, site and broker at this moment."""

from collections.abc import Iterator

from edge_summarizer.delivery.broker_link import BrokerLink
from edge_summarizer.messages.modes import FIRST_MODE
from edge_summarizer.notify.outages import Fault, Faults, faults_of
from edge_summarizer.notify.routes import EventSource
from edge_summarizer.notify.sources import Sources
from edge_summarizer.notify.state import AlertState

SILENT_SITE = Fault("down: it has fallen silent", "Its power, its link or its `notify` has failed.")


def survey(sources: Sources, state: AlertState) -> Iterator[tuple[EventSource, Faults]]:
    """The cameras of a silent site are left out, and so are the sites on a broker that is out of reach."""
    for camera in sources.local:
        if camera.status or camera.is_silent:
            advice = f"Its state folder is {camera.folder}. If the camera is gone for good, remove that."
            yield camera.origin, faults_of(camera.live_status, advice if camera.folder else "")
    for link in sources.brokers:
        sites = _known_sites(sources, link, state)
        everyone = {name for site, cameras in sites.items() for name in _names(site, cameras)}
        fault = None if link.is_up else Fault(f"down: {link.problem or 'no answer'}")
        yield _origin(link.name, everyone), {"down": fault}
        for site, cameras in sites.items() if link.is_up else ():
            fault = None if link.online.get(site) else SILENT_SITE
            yield _origin(f"site {site}", _names(site, cameras)), {"down": fault}
    for remote in sources.remote.values():
        if remote.link.is_up and remote.link.online.get(remote.site) and (remote.status or remote.is_silent):
            yield remote.origin, faults_of(remote.live_status)


def _known_sites(sources: Sources, link: BrokerLink, state: AlertState) -> dict[str, list[str]]:
    """With their cameras. They are noted, since a broker that restarts may forget a dead site."""
    sites: dict[str, list[str]] = {site: [] for site in link.online} | state.recall(f"sites/{link.name}", {})
    for camera in sources.remote.values():
        if camera.link is link and camera.own_name not in sites.setdefault(camera.site, []):
            sites[camera.site].append(camera.own_name)
    state.note(f"sites/{link.name}", sites)
    return sites


def _names(site: str, cameras: list[str]) -> set[str]:
    return {*cameras, *(f"{site}/{name}" for name in cameras)}


def _origin(label: str, names: set[str]) -> EventSource:
    return EventSource("", label, frozenset(names), lambda _: FIRST_MODE)
