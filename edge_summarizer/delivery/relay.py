"""Accepts the daemon's peers, and carries their bytes to and from its ZeroMQ sockets.

ZeroMQ gathers all the frames of a message before it shows any, and no option limits their number. So
what a peer may send is limited here, before ZeroMQ sees it.
"""

import asyncio
import logging
import socket
import threading
import time
from collections.abc import Coroutine
from contextlib import closing, suppress
from functools import partial
from typing import Any

log = logging.getLogger(__name__)

# A peer may send this much at once, and earns it back byte for byte with what it is sent.
ALLOWANCE_BYTES = 16_384
CHUNK_BYTES = 65_536
DRAIN_SECONDS = 0.2
LOG_EVERY_SECONDS = 600


def _log_unless_out_of_descriptors(loop: asyncio.AbstractEventLoop, context: dict[str, Any]) -> None:
    """asyncio accepts again after a second, and a flood of peers must not flood the log."""
    if not isinstance(context.get("exception"), OSError):
        loop.default_exception_handler(context)


class Relay:
    """One thread for all listeners and connections. Any other thread may call it."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(_log_unless_out_of_descriptors)
        self._servers: dict[socket.socket, asyncio.Server] = {}
        self._log_due_seconds = 0.0
        self._thread = threading.Thread(target=self._loop.run_forever, name="relay", daemon=True)
        self._thread.start()

    def add(self, listener: socket.socket, target: str) -> None:
        """Takes the listener over. Its peers are joined to the Unix socket at `target`."""
        self._servers[listener] = self._run(asyncio.start_server(partial(self._join, target), sock=listener))

    def remove(self, listener: socket.socket) -> None:
        """Closes it. Those who came through it stay connected."""
        self._loop.call_soon_threadsafe(self._servers.pop(listener).close)

    def close(self) -> None:
        for listener in list(self._servers):
            self.remove(listener)
        self._run(self._end_connections())
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    def _run(self, coroutine: Coroutine[Any, Any, Any]) -> Any:
        return asyncio.run_coroutine_threadsafe(coroutine, self._loop).result()

    async def _end_connections(self) -> None:
        while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
            for task in (await asyncio.wait(tasks, timeout=DRAIN_SECONDS))[1]:
                task.cancel()

    async def _join(self, target: str, from_peer: asyncio.StreamReader, peer: asyncio.StreamWriter) -> None:
        allowance = ALLOWANCE_BYTES

        async def carry(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
            nonlocal allowance
            # Closing one side ends the other direction too.
            with suppress(OSError), closing(writer):
                while data := await reader.read(CHUNK_BYTES):
                    allowance = min(
                        ALLOWANCE_BYTES, allowance + (len(data) if writer is peer else -len(data))
                    )
                    if allowance < 0:
                        self._log_cut()
                        return peer.transport.abort()
                    writer.write(data)
                    await writer.drain()

        try:
            with suppress(OSError, asyncio.CancelledError):
                from_zeromq, zeromq = await asyncio.open_unix_connection(target)
                await asyncio.gather(carry(from_peer, zeromq), carry(from_zeromq, peer))
        finally:
            peer.transport.abort()

    def _log_cut(self) -> None:
        if time.monotonic() >= self._log_due_seconds:
            self._log_due_seconds = time.monotonic() + LOG_EVERY_SECONDS
            log.warning("Cut off a peer that sent far more than a request")
