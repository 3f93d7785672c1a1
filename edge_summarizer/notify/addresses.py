"""Sending through Apprise. An address may hold a token, so only its place in the file is ever shown."""

import hashlib
import json
import logging
import os
import re
import time
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import apprise
from apprise.attachment.file import AttachFile
from apprise.plugins.ntfy import NotifyNtfy

from edge_summarizer.errors import ConfigError
from edge_summarizer.notify.config import NotifyConfig, Recipients, read_secret

# These loggers would print addresses, so a failure is read from Apprise's result instead.
for _name in ("apprise", "urllib3"):
    logging.getLogger(_name).propagate = False
    logging.getLogger(_name).addHandler(logging.NullHandler())
# Only at this level does it pass on a mail server's answer.
logging.getLogger("apprise").setLevel(logging.DEBUG)

# Apprise's own four seconds are too few for a picture on a weak mobile link.
TIMEOUT_SECONDS = 120.0
TEMPORARY_STATUS = re.compile(r"408|429|5\d\d")
# ntfy turns a longer text into an attachment, or fails. Apprise's own limit counts characters, and is higher.
NTFY_TEXT_BYTES = 4000
NTFY_REFUSALS = {
    "40014": "this ntfy server takes no attachments. Set its base-url and attachment-cache-dir",
    "41301": "it is beyond this ntfy server's limit on the size or the sum of attachments",
}


@dataclass(frozen=True)
class Notification:
    title: str
    body: str
    jpeg: bytes | None = field(default=None, repr=False)


class SendResult(NamedTuple):
    """With no `problem`, the notification has arrived. `remark` then says why its picture has not."""

    problem: str | None = None
    is_temporary: bool = False
    remark: str | None = None


class Destination:
    """`key` tells it from others across restarts, and `label` names it to the user."""

    def __init__(self, url: str, place: str, timeout_seconds: float = TIMEOUT_SECONDS) -> None:
        # At its own time limit, Apprise would report a failure and yet let the sending go on.
        asset = apprise.AppriseAsset(service_timeout=0)
        service = apprise.Apprise.instantiate(url, asset=asset)
        if service is None:
            raise ConfigError(
                f"{place} is not an address that Apprise knows. They look like ntfys://HOST/TOPIC, "
                "or for a webhook json://HOST/PATH (jsons:// for https)"
            )
        if "rto=" not in url:
            service.socket_read_timeout = timeout_seconds
        if "cto=" not in url:
            service.socket_connect_timeout = timeout_seconds
        # The service would refuse a summary that is too long for it.
        if "overflow=" not in url:
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        self.key = hashlib.sha256(url.encode()).hexdigest()[:16]
        self.label = f"{place} ({service.service_name})"
        self._service, self._apprise = service, apprise.Apprise(service, asset=asset)

    def send(self, notification: Notification, reached: set[str] | None = None) -> SendResult:
        """One address may have several recipients. Those in `reached` are skipped, and new ones are added."""
        reached = set() if reached is None else reached
        if not notification.jpeg:
            return self._notify(notification, reached, None)
        began_seconds = time.monotonic()
        outcome = self._notify_with_picture(notification, notification.jpeg, reached)
        is_too_slow = time.monotonic() - began_seconds >= self._service.socket_connect_timeout
        if outcome.problem and (is_too_slow or not outcome.is_temporary):
            # The service may have refused only the picture, so the text is tried without it.
            text_only = self._notify(notification, reached, None)
            return text_only if text_only.problem else SendResult(remark=outcome.problem)
        return outcome

    def _notify_with_picture(self, notification: Notification, jpeg: bytes, reached: set[str]) -> SendResult:
        # Many services need a file. One in memory works on a full disk, and no crash leaves it behind.
        with os.fdopen(os.memfd_create("picture"), "wb") as file:
            file.write(jpeg)
            file.flush()
            os.utime(file.fileno(), (0, 0))
            picture = AttachFile(f"/proc/self/fd/{file.fileno()}", name="picture.jpg", mimetype="image/jpeg")
            outcome = self._notify(notification, reached, picture)
            # Some services claim to take attachments and then drop them. They never read the file.
            was_read = os.fstat(file.fileno()).st_atime > 0
        return (
            outcome if outcome.problem or was_read else SendResult(remark="this kind of address takes none")
        )

    def _notify(
        self, notification: Notification, reached: set[str], picture: AttachFile | None
    ) -> SendResult:
        _skip_reached(self._service, reached)
        body = notification.body
        while isinstance(self._service, NotifyNtfy) and len(json.dumps(body)) > NTFY_TEXT_BYTES:
            body = f"{body[: len(body) * 9 // 10]}..."
        with self._apprise.notify(
            body,
            # A line break in a title would begin a new mail header.
            " ".join(notification.title.split()),
            # Declared as text, it is escaped for the services that take HTML or Markdown.
            body_format=apprise.NotifyFormat.TEXT,
            attach=picture,
            log_level=logging.DEBUG,
        ) as result:
            if result:
                return SendResult()
            # The other debug lines quote our own text, which must not pass for a server's answer.
            entries = [each for each in result.logs() if each.level != "INFO"]
            lines = [
                e.message for e in entries if e.level != "DEBUG" or re.match(r"\w+ Exception", e.message)
            ]
            return _failure("\n".join(lines))


def _skip_reached(service: apprise.NotifyBase, reached: set[str]) -> None:
    """Apprise asks these two methods about each recipient, but by itself remembers only within one call."""
    piece = 0

    def slot(key: object, per_message: bool) -> str:
        return f"{0 if per_message else piece} {key!r}"

    def is_delivered(key: object, per_message: bool = False) -> bool:
        nonlocal piece
        # A bare object stands for a whole piece of a split message, and is asked about first.
        piece += type(key) is object
        return slot(key, per_message) in reached

    def mark_delivered(key: object, per_message: bool = False) -> None:
        reached.add(slot(key, per_message))

    hooked: Any = service
    hooked.is_delivered, hooked.mark_delivered = is_delivered, mark_delivered


def _failure(complaints: str) -> SendResult:
    """In our words, since a service's may hold part of its address."""
    # ntfy adds two digits of its own to the HTTP status.
    codes = re.findall(r"error=([1-5]\d\d(?:\d\d)?)\b", complaints)
    mail_codes = re.findall(r"(?:\(|was refused: )([45]\d\d)(?:, | )b['\"]", complaints)
    if status := next((code[:3] for code in codes if TEMPORARY_STATUS.match(code)), None):
        return SendResult(f"the server answered with HTTP status {status}", is_temporary=True)
    if mail_codes:
        return SendResult(f"the mail server answered with code {min(mail_codes)}", min(mail_codes) < "500")
    if re.search(r"(?i)connection|timed? ?out|socket exception", complaints):
        return SendResult("the server could not be reached, or did not answer", is_temporary=True)
    if codes:
        return SendResult(NTFY_REFUSALS.get(codes[0], f"the server answered with HTTP status {codes[0][:3]}"))
    return SendResult("the service did not take it. Try the address with `apprise -vv -b test ADDRESS`")


class AddressBook:
    """One `Destination` for each, however many rules name it. The rules and the digest get their keys."""

    def __init__(self, config: NotifyConfig, timeout_seconds: float = TIMEOUT_SECONDS) -> None:
        self._timeout_seconds = timeout_seconds
        self.all: dict[str, Destination] = {}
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
        addresses = [Destination(url, where, self._timeout_seconds) for where, url in urls.items()]
        return sorted({self.all.setdefault(address.key, address).key for address in addresses})
