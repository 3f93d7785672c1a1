"""A loopback relay between an RTSP client and its server, for the faults that a good server never shows."""

import socket
import threading
from contextlib import suppress


class Relay:
    """`edit(channel, packet)` sees each RTP or RTCP packet, and returns the one to send on, or None.

    While `answers` is false, connections are accepted and then ignored.
    """

    def __init__(self, server_port, edit=lambda channel, packet: packet):
        self.edit = edit
        self.edit_reply = lambda body: body
        self.answers = True
        self.requests = b""
        self._server_port = server_port
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._sockets = []
        self.port = self._listener.getsockname()[1]

    def url(self, path="cam"):
        return f"rtsp://127.0.0.1:{self.port}/{path}"

    def cut(self):
        """Drops every open connection."""
        doomed, self._sockets = self._sockets, []
        _close(*doomed)

    def __enter__(self):
        _in_thread(self._accept)
        return self

    def __exit__(self, *exception):
        _close(self._listener)
        self.cut()

    def _accept(self):
        while True:
            client, _ = self._listener.accept()
            self._sockets.append(client)
            if self.answers:
                server = socket.socket()
                self._sockets.append(server)
                _in_thread(self._pass_requests, client, server)

    def _pass_requests(self, client, server):
        server.connect(("127.0.0.1", self._server_port))
        _in_thread(self._pass_replies, server, client)
        while data := client.recv(65536):
            self.requests = self.requests[-65536:] + data
            server.sendall(data)

    def _pass_replies(self, server, client):
        with server.makefile("rb") as incoming:
            while first := incoming.read(1):
                if first == b"$":
                    channel, size = incoming.read(1), int.from_bytes(incoming.read(2))
                    packet = incoming.read(size)
                    if channel and len(packet) == size and (packet := self.edit(channel[0], packet)):
                        client.sendall(b"$" + channel + len(packet).to_bytes(2) + packet)
                else:
                    client.sendall(first + self._read_reply(incoming))

    def _read_reply(self, incoming):
        head, size = b"", 0
        while (line := incoming.readline()).strip():
            if line.lower().startswith(b"content-length:"):
                size = int(line.partition(b":")[2])
            else:
                head += line
        body = self.edit_reply(incoming.read(size))
        return head + b"Content-Length: %d\r\n\r\n" % len(body) + body


def _in_thread(work, *sockets):
    def run():
        with suppress(OSError):
            work(*sockets)
        _close(*sockets)

    threading.Thread(target=run, daemon=True).start()


def _close(*sockets):
    for each in sockets:
        with suppress(OSError):
            each.shutdown(socket.SHUT_RDWR)
        each.close()
