"""Publishes a site's messages to its broker, so that a large picture never delays a small state."""

from collections import deque
from typing import NamedTuple

from edge_summarizer.delivery.broker import Connection
from edge_summarizer.messages.topics import topic_of

# States overtake all that waits in the queue, so only this much, or one picture, can be in their way.
MAX_UNCONFIRMED_BYTES = 100_000
# Beyond this, live pictures are left out, and an office catches up with them later.
MAX_QUEUED_BYTES = 8_000_000


class QueuedMessage(NamedTuple):
    topic: str
    payload: bytes
    retain: bool = False


class Publisher:
    """States go at once through `retain`. Pictures, and what must stay behind them, wait in `queue`."""

    def __init__(self, connection: Connection, site: str) -> None:
        self.connection, self.site = connection, site
        self.queue: deque[QueuedMessage] = deque()
        self.retained: dict[str, bytes] = {}
        """What the broker is known to hold, by topic."""

    @property
    def has_room(self) -> bool:
        return self.connection.is_up and sum(len(each.payload) for each in self.queue) < MAX_QUEUED_BYTES

    def topic(self, *path: str) -> str:
        return topic_of(self.site, *path)

    def retain(self, topic: str, value: bytes) -> None:
        """Sends nothing if the broker has that value already."""
        if self.retained.get(topic) != value:
            self.retained[topic] = value
            self.connection.publish(topic, value, retain=True)

    def send_queued(self) -> None:
        connection = self.connection
        while connection.is_up and self.queue and connection.unconfirmed_bytes < MAX_UNCONFIRMED_BYTES:
            connection.publish(*self.queue.popleft(), qos=1)
