"""Reads a camera over HTTP: MJPEG, a still picture that is asked for steadily, or a stream such as FLV.

FFmpeg's own client would hand the URL to any `http_proxy`, and takes only well-formed MJPEG.
`requests` would rewrite the percent signs of a password in the query, which must be sent as typed.
"""

import socket
import ssl
import time
from collections.abc import Iterable, Iterator
from http.client import HTTPException, HTTPResponse
from itertools import chain
from typing import Self

from edge_summarizer.samples import SAMPLES_PER_SECOND
from edge_summarizer.video import tls
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import (
    MOST_REDIRECTS,
    STALLED,
    RedirectLoopError,
    VideoError,
    explain,
    explain_status,
)
from edge_summarizer.video.http_login import HttpLogin
from edge_summarizer.video.mjpeg import JPEG_START, split_jpegs
from edge_summarizer.video.timeline import Cadence


class HttpCamera:
    """A file for FFmpeg to read. When that ends, `failure` says why, unless the camera just hung up."""

    def __init__(self, address: Address, fingerprint: str | None, cadence: Cadence) -> None:
        self._address, self._fingerprint, self._cadence = address, fingerprint, cadence
        self._login = HttpLogin()
        self._link: socket.socket | None = None
        self._response: HTTPResponse | None = None
        self._unread = bytearray()
        self.failure: VideoError | None = None
        self.sends_jpegs = False
        self._pieces = self._video()
        self._fill()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._hang_up()

    def read(self, size: int) -> bytes:
        if not self._unread:
            self._fill()
        data = bytes(self._unread[:size])
        del self._unread[:size]
        return data

    def _fill(self) -> None:
        try:
            self._unread += next(self._pieces, b"")
        except VideoError as error:
            self.failure = error
        except (OSError, HTTPException, ValueError) as error:
            stalled = isinstance(error, TimeoutError) and self._cadence.has_begun
            label = self._address.label
            self.failure = VideoError(f"{label} {STALLED}") if stalled else explain(error, self._address)

    def _video(self) -> Iterator[bytes]:
        response, label = self._get(), self._address.label
        kind, body = response.headers.get_content_type(), self._body(response)
        first = next(body, b"")
        if "mpegurl" in kind or first.startswith(b"#EXTM3U"):
            raise VideoError(f"{label} is an HLS playlist, which is not read. Use the camera's RTSP address")
        if first.lstrip().lower().startswith((b"<!doctype", b"<html", b"<?xml")):
            raise VideoError(f"{label} answers with a web page. Look the stream's path up in the manual")
        self.sends_jpegs = kind.startswith(("multipart/", "image/jp")) or (
            first.lstrip().startswith((JPEG_START, b"--"))
        )
        if not self.sends_jpegs:
            yield from chain([first], body)
            return
        jpegs = split_jpegs(chain([first], body))
        for jpeg in jpegs if kind.startswith("multipart/") else self._asking_again(jpegs):
            yield b"--part\r\nContent-Type: image/jpeg\r\nContent-Length: %d\r\n\r\n%b\r\n" % (
                len(jpeg),
                jpeg,
            )

    def _asking_again(self, jpegs: Iterable[bytes]) -> Iterator[bytes]:
        """Polls a still picture's address, for as long as each answer is one picture."""
        due = time.monotonic()
        while True:
            count = 0
            for jpeg in jpegs:
                count += 1
                yield jpeg
            if count != 1:
                return
            due = max(due + 1 / SAMPLES_PER_SECOND, time.monotonic())
            time.sleep(max(0, due - time.monotonic()))
            jpegs = split_jpegs(self._body(self._get()))

    def _body(self, response: HTTPResponse) -> Iterator[bytes]:
        while not response.isclosed() and response.length != 0:
            self._limit_wait()
            if not (chunk := response.read1(tls.CHUNK_BYTES)):
                return
            yield chunk

    def _limit_wait(self) -> None:
        """The limit counts from the last frame, so that other data which keeps flowing hides no stall."""
        if (seconds := self._cadence.seconds_left) <= 0:
            raise TimeoutError
        if self._link:
            self._link.settimeout(seconds)

    def _get(self) -> HTTPResponse:
        """Sends at most one login that has not worked before."""
        address, redirects, may_log_in = self._address, 0, True
        while (response := self._request(address)).status != 200:
            self._hang_up()
            location = response.headers["Location"]
            if response.status // 100 == 3 and location:
                if (redirects := redirects + 1) > MOST_REDIRECTS:
                    raise RedirectLoopError(self._address)
                if not (target := address.redirected(location)):
                    raise explain_status(response.status, address)
                address, may_log_in = target, True
            elif response.status == 401 and address.login and may_log_in:
                self._login.take(response.headers.get_all("WWW-Authenticate", []))
                may_log_in = False
            else:
                raise explain_status(response.status, address)
        if address != self._address:
            # The next still picture is asked for at the first address again.
            self._login, response.will_close = HttpLogin(), True
        return response

    def _request(self, address: Address) -> HTTPResponse:
        if self._link and self._response and not self._response.will_close:
            try:
                return self._exchange(self._link, address)
            except (ConnectionError, ssl.SSLError):
                pass  # The camera has closed the connection that was kept for the next still picture.
        self._hang_up()
        self._link = tls.connect(address, self._fingerprint)
        return self._exchange(self._link, address)

    def _exchange(self, link: socket.socket, address: Address) -> HTTPResponse:
        lines = [
            f"GET {address.target} HTTP/1.1",
            f"Host: {address.label.partition('://')[2].encode('idna').decode()}",
            "User-Agent: edge-summarizer",
            "Accept: */*",
        ]
        if authorization := self._login.authorization(address):
            lines.append(f"Authorization: {authorization}")
        self._limit_wait()
        link.sendall("\r\n".join([*lines, "", ""]).encode())
        if self._response:
            self._response.close()
        self._response = HTTPResponse(link)
        self._response.begin()
        return self._response

    def _hang_up(self) -> None:
        for part in (self._response, self._link):
            if part:
                part.close()
        self._response = self._link = None
