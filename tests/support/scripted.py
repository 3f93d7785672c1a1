"""Cameras on loopback whose every answer a test can script, for the habits that MediaMTX does not have."""

import hashlib
import http.client
import itertools
import socketserver
import ssl
import struct
import subprocess
import threading
import time
from contextlib import suppress
from typing import NamedTuple
from urllib.request import parse_http_list, parse_keqv_list

import av


class Request(NamedTuple):
    method: str
    target: str
    headers: http.client.HTTPMessage


class ScriptedCamera(socketserver.ThreadingTCPServer):
    """`refuse(request)` may return a status, with header lines after it, to send in place of the answer."""

    daemon_threads, block_on_close = True, False
    scheme = protocol = ""

    def __init__(self, refuse=lambda request: None, certificate=None):
        super().__init__(("127.0.0.1", 0), socketserver.BaseRequestHandler)
        self.refuse, self.requests, self.port = refuse, [], self.server_address[1]
        self._tls = certificate and ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        if certificate:
            self._tls.load_cert_chain(certificate.path, certificate.path.with_suffix(".key"))

    def url(self, path="/cam", login="", host="127.0.0.1"):
        return f"{self.scheme}{'s' if self._tls else ''}://{login and login + '@'}{host}:{self.port}{path}"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=[0.02], daemon=True).start()
        return self

    def __exit__(self, *exception):
        self.shutdown()
        self.server_close()

    def finish_request(self, link, client):
        with suppress(OSError), self._tls.wrap_socket(link, server_side=True) if self._tls else link as link:
            self._converse(link)

    def _converse(self, link):
        with link.makefile("rb") as incoming:
            while line := incoming.readline().decode().split():
                request = Request(line[0], line[1], http.client.parse_headers(incoming))
                self.requests.append(request)
                if refusal := self.refuse(request):
                    self.reply(link, request, refusal)
                elif self.answer(link, request) == "hang up":
                    return

    def reply(self, link, request, head, body=b""):
        lines = f"{self.protocol} {head}\nCSeq: {request.headers['CSeq']}\nContent-Length: {len(body)}\n\n"
        link.sendall(lines.replace("\n", "\r\n").encode() + body)


class RtspCamera(ScriptedCamera):
    """Loops a raw H.264 or H.265 clip over TCP, from frame `first`, in one RTP packet for each NAL unit."""

    scheme, protocol = "rtsp", "RTSP/1.0"

    def __init__(self, clip, *, fps=10, speed=5, announces="H264", first=0, frames=None, **options):
        super().__init__(**options)
        with av.open(str(clip)) as video:
            self._frames = [bytes(packet) for packet in video.demux() if packet.size]
        self._fps, self._speed, self._announces = fps, speed, announces
        self._first, self._last = first, frames and first + frames
        self.before_frame = lambda index: None
        self.renumber = lambda number: number

    def answer(self, link, request):
        head, body = "200 OK\nSession: 5", ""
        if request.method == "DESCRIBE":
            body = f"v=0\nm=video 0 RTP/AVP 97\na=rtpmap:97 {self._announces}/90000\na=control:track\n"
        if request.method == "SETUP":
            head += "\nTransport: RTP/AVP/TCP;unicast;interleaved=0-1"
        self.reply(link, request, head, body.encode())
        if request.method == "PLAY":
            self._stream(link)
            return "hang up"

    def _stream(self, link):
        numbers = itertools.count(1)
        for index, frame in itertools.islice(
            enumerate(itertools.cycle(self._frames)), self._first, self._last
        ):
            self.before_frame(index)
            for unit in frame.replace(b"\0\0\0\1", b"\0\0\1").split(b"\0\0\1")[1:]:
                number, stamp = self.renumber(next(numbers)) % 2**16, round(index / self._fps * 90000)
                link.sendall(
                    b"$\0" + struct.pack("!HBBHII", 12 + len(unit), 0x80, 97, number, stamp, 1) + unit
                )
            time.sleep(1 / self._fps / self._speed)


class HttpCamera(ScriptedCamera):
    """`body()` returns bytes, which are one whole answer, or an iterator of pieces to stream."""

    scheme, protocol = "http", "HTTP/1.1"

    def __init__(self, body, content_type="multipart/x-mixed-replace; boundary=next", pause=0.05, **options):
        super().__init__(**options)
        self._body, self._head, self._pause = body, f"200 OK\nContent-Type: {content_type}", pause

    def answer(self, link, request):
        body = self._body()
        if isinstance(body, bytes):
            return self.reply(link, request, self._head, body)
        link.sendall(f"HTTP/1.0 {self._head}\n\n".replace("\n", "\r\n").encode())
        for piece in body:
            link.sendall(piece)
            time.sleep(self._pause)
        return "hang up"


class Login:
    """A `refuse` that lets in viewer / hunter2 by Digest, and counts the wrong logins."""

    def __init__(self, algorithm="MD5", qop=False):
        self.algorithm, self.qop, self.nonce, self.wrong = algorithm, qop, "n1", 0

    def __call__(self, request):
        sent = parse_keqv_list(parse_http_list(request.headers.get("Authorization", "").partition(" ")[2]))
        if sent and sent["nonce"] == self.nonce:
            extra = [sent["nc"], sent["cnonce"], "auth"] if self.qop else []
            secret, asked = self._hash("viewer", "yard", "hunter2"), self._hash(request.method, sent["uri"])
            if sent["response"] == self._hash(secret, self.nonce, *extra, asked):
                return None
        self.wrong += bool(sent)
        challenge = f'realm="yard", nonce="{self.nonce}", algorithm={self.algorithm}'
        return f"401 Unauthorized\nWWW-Authenticate: Digest {challenge}" + ', qop="auth"' * self.qop

    def _hash(self, *parts):
        return hashlib.new(self.algorithm.replace("-", ""), ":".join(parts).encode()).hexdigest()


class Certificate:
    """Self-signed, for `name`, such as DNS:localhost."""

    def __init__(self, path, name):
        self.path = path
        key = ["-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes"]
        names = ["-subj", "/CN=IP Camera", "-addext", f"subjectAltName={name}"]
        files = ["-keyout", path.with_suffix(".key"), "-out", path]
        subprocess.run(["openssl", "req", "-x509", *key, *names, *files], check=True, capture_output=True)
        self.fingerprint = hashlib.sha256(ssl.PEM_cert_to_DER_cert(path.read_text())).hexdigest()
