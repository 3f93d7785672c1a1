"""Sending through Apprise. An address may hold a token, so only its place in the file is ever shown."""

import hashlib
import logging
import re
from dataclasses import dataclass, field

import apprise
from apprise.attachment.memory import AttachMemory

from edge_summarizer.errors import ConfigError
from edge_summarizer.notify.config import NotifyConfig, Recipients, read_secret

# These quote addresses. What Apprise has to say of a failure is read from its result instead.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())

# Apprise's own four seconds are too few for a picture on a weak mobile link.
TIMEOUT_S = 30.0


@dataclass(frozen=True)
class Notification:
    title: str
    body: str
    jpeg: bytes | None = field(default=None, repr=False)


class Address:
    """`key` tells it from others across restarts, and `label` names it to the user."""

    def __init__(self, url: str, place: str) -> None:
        service = apprise.Apprise.instantiate(url)
        if service is None:
            raise ConfigError(
                f"{place} is not an address that Apprise knows. They look like ntfys://HOST/TOPIC, "
                "or for a webhook json://HOST/PATH (jsons:// for https)"
            )
        if "rto=" not in url:
            service.socket_read_timeout = TIMEOUT_S
        if "cto=" not in url:
            service.socket_connect_timeout = TIMEOUT_S
        # A summary that is too long for the service would be refused for ever.
        if "overflow=" not in url:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        self.key = hashlib.sha256(url.encode()).hexdigest()[:16]
        self.label = f"{place} ({service.service_name})"
        self._takes_pictures = bool(service.attachment_support)
        self._apprise = apprise.Apprise(service)

    def send(self, notification: Notification) -> str | None:
        """What went wrong, or None."""
        jpeg = notification.jpeg if self._takes_pictures else None
        with self._apprise.notify(
            notification.body,
            # A line break in a title would begin a new mail header.
            " ".join(notification.title.split()),
            # Declared as text, it is escaped for the services that take HTML or Markdown.
            body_format=apprise.NotifyFormat.TEXT,
            attach=AttachMemory(jpeg, "picture.jpg", "image/jpeg") if jpeg else None,
        ) as result:
            return None if result else _reason(" ".join(entry.message for entry in result.logs()))


def _reason(complaints: str) -> str:
    """In our words, since a service's may hold part of its address."""
    if status := re.search(r"error=([1-5]\d\d)\b", complaints):
        return f"the server answered with HTTP status {status[1]}"
    if re.search(r"(?i)connection|timed? ?out", complaints):
        return "the server could not be reached, or refused the connection or the login"
    return "the service did not take it. Try the address with `apprise -vv -b test ADDRESS`"


class AddressBook:
    """One `Address` for each, however many rules name it. The rules and the digest get their keys."""

    def __init__(self, config: NotifyConfig) -> None:
        self.all: dict[str, Address] = {}
        self.of_rules = [self._add(rule, f"rules[{place}]") for place, rule in enumerate(config.rules)]
        self.of_digest = self._add(config.digest, "digest") if config.digest else []

    def _add(self, recipients: Recipients, place: str) -> list[str]:
        several = len(recipients.to) > 1
        urls = {f"{place}.to" + f"[{n}]" * several: url for n, url in enumerate(recipients.to)}
        if recipients.to_file:
            lines = map(str.strip, read_secret(recipients.to_file, f"{place}.to_file").splitlines())
            found = {n: line for n, line in enumerate(lines, 1) if line and not line.startswith("#")}
            if not found:
                raise ConfigError(f"{place}.to_file names a file with no address in it")
            urls |= {f"{place}.to_file line {n}": url for n, url in found.items()}
        addresses = [Address(url, where) for where, url in urls.items()]
        return sorted({self.all.setdefault(address.key, address).key for address in addresses})
