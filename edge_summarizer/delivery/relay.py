"""Accepts the daemon's peers, and carries their bytes to and from its ZeroMQ sockets.

ZeroMQ gathers all the frames of a message before it shows any, and has no limit on their number. So
what a peer may send is limited here, before ZeroMQ sees it.
"""

import asyncio
import logging
import socket
import threading
import time
from contextlib import suppress

log = logging.getLogger(__name__)

# A peer may send this much at once, and earns it back byte for byte with what it is sent.
ALLOWANCE = 16_384
CHUNK_SIZE = 131_072
DRAIN_S = 0.2
LOG_EVERY_S = 600


class Relay:
    """One thread for all listeners and connections. Any thread may call it."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._loop.set_exception_handler(self._on_crash)
        self._ended = self._loop.create_future()
        self._listeners: dict[socket.socket, asyncio.Task[None]] = {}
        self._connections: set[asyncio.Task[None]] = set()
        self._log_due_s = 0.0
        self._thread = threading.Thread(target=self._run, name="relay", daemon=True)
        self._thread.start()

    def add(self, listener: socket.socket, target: str) -> None:
        """Takes the listener over. Its peers are joined to the Unix socket at `target`."""

        def start() -> None:
            self._listeners[listener] = self._loop.create_task(self._accept(listener, target))
            self._listeners[listener].add_done_callback(lambda task: task.cancelled() or task.result())

        listener.setblocking(False)
        self._loop.call_soon_threadsafe(start)

    def remove(self, listener: socket.socket) -> None:
        """Closes it. Those who came through it stay connected."""
        self._loop.call_soon_threadsafe(lambda: self._listeners.pop(listener).cancel())

    def close(self) -> None:
        def end() -> None:
            if not self._ended.done():
                self._ended.set_result(None)

        self._loop.call_soon_threadsafe(end)
        self._thread.join()
        self._loop.close()

    def _run(self) -> None:
        self._loop.run_until_complete(self._serve())

    async def _serve(self) -> None:
        try:
            await self._ended
            if self._connections:
                await asyncio.wait(self._connections, timeout=DRAIN_S)
        finally:
            while tasks := asyncio.all_tasks() - {asyncio.current_task()}:
                for task in tasks:
                    task.cancel()
                await asyncio.wait(tasks)

    def _on_crash(self, loop: asyncio.AbstractEventLoop, context: dict[str, object]) -> None:
        """Ends the thread, which the daemon notices. asyncio would only log it."""
        if isinstance(error := context.get("exception"), Exception) and not self._ended.done():
            self._ended.set_exception(error)

    async def _accept(self, listener: socket.socket, target: str) -> None:
        with listener:
            while True:
                try:
                    peer, _ = await self._loop.sock_accept(listener)
                except OSError:  # Out of descriptors, for now.
                    await asyncio.sleep(0.5)
                    continue
                task = self._loop.create_task(self._join(peer, target))
                self._connections.add(task)
                task.add_done_callback(self._connections.discard)

    async def _join(self, peer: socket.socket, target: str) -> None:
        loop, allowance = self._loop, ALLOWANCE

        async def inward() -> None:
            nonlocal allowance
            with suppress(OSError):
                while data := await loop.sock_recv(peer, ALLOWANCE):
                    allowance -= len(data)
                    if allowance < 0:
                        return self._log_cut()
                    await loop.sock_sendall(inner, data)

        async def outward() -> None:
            nonlocal allowance
            with suppress(OSError):
                while data := await loop.sock_recv(inner, CHUNK_SIZE):
                    allowance = min(ALLOWANCE, allowance + len(data))
                    await loop.sock_sendall(peer, data)

        with suppress(OSError), peer, socket.socket(socket.AF_UNIX) as inner:
            inner.setblocking(False)
            inner.connect(target)
            ways = [loop.create_task(inward()), loop.create_task(outward())]
            try:
                await asyncio.wait(ways, return_when=asyncio.FIRST_COMPLETED)
            finally:
                for way in ways:
                    way.cancel()
                await asyncio.wait(ways)

    def _log_cut(self) -> None:
        if time.monotonic() >= self._log_due_s:
            self._log_due_s = time.monotonic() + LOG_EVERY_S
            log.warning("Cut off a peer that sent far more than a request")
