"""Connects to a camera, and over TLS only to one whose certificate is trusted."""

import hashlib
import select
import socket
import ssl
import threading
from contextlib import suppress
from functools import cache
from typing import Self

from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError

CONNECT_TIMEOUT_SECONDS = 10.0
CHUNK_BYTES = 2**16


def connect(address: Address, fingerprint: str | None) -> socket.socket:
    """With a fingerprint, that one certificate is trusted, whatever its names, dates and issuer."""
    if not address.uses_tls:
        return socket.create_connection((address.host, address.port), CONNECT_TIMEOUT_SECONDS)
    if fingerprint:
        problem = "has another certificate than camera.fingerprint names"
    else:
        try:
            return _shake_hands(address, _verifying(ssl.get_default_verify_paths().cafile))
        except ssl.SSLCertVerificationError as error:
            problem = f"has a certificate that is not trusted ({error.verify_message.rstrip('.')})"
        except ssl.SSLError:
            problem = "offers only outdated TLS, so its certificate is not trusted"
    link = _shake_hands(address, _accepting_any())
    found = hashlib.sha256(link.getpeercert(binary_form=True) or b"").digest()
    if found.hex() == fingerprint:
        return link
    link.close()
    raise VideoError(
        f"{address.label} {problem}. If it is the camera's own, trust it with this line "
        f"in the camera section: fingerprint: {found.hex(':').upper()}"
    )


def _shake_hands(address: Address, context: ssl.SSLContext) -> ssl.SSLSocket:
    with socket.create_connection((address.host, address.port), CONNECT_TIMEOUT_SECONDS) as link:
        return context.wrap_socket(link, server_hostname=address.host)


@cache
def _verifying(authorities: str | None) -> ssl.SSLContext:
    return ssl.create_default_context(cafile=authorities)


@cache
def _accepting_any() -> ssl.SSLContext:
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    # Cameras outlive their ciphers. One that knows better ones still gets those.
    context.minimum_version = ssl.TLSVersion.MINIMUM_SUPPORTED
    context.set_ciphers("DEFAULT:@SECLEVEL=0")
    return context


class Tunnel:
    """Lends a TLS connection to FFmpeg, which cannot check a fingerprint, as a plain one on loopback.

    It serves one client, and holds no login: another account that got in first would gain nothing.
    """

    def __init__(self, camera: socket.socket) -> None:
        self._camera = camera
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port: int = self._listener.getsockname()[1]

    def __enter__(self) -> Self:
        threading.Thread(target=self._relay, name="tunnel", daemon=True).start()
        return self

    def __exit__(self, *exception: object) -> None:
        with self._listener:
            # This ends an `accept` that still waits. Otherwise the thread ends when FFmpeg hangs up.
            self._listener.shutdown(socket.SHUT_RDWR)

    def _relay(self) -> None:
        with suppress(OSError), self._camera as camera, self._listener.accept()[0] as client:
            while True:
                for source in select.select([camera, client], [], [])[0]:
                    # TLS also sends records with no data in them, and those must not hold up the other way.
                    source.setblocking(False)
                    try:
                        data = source.recv(CHUNK_BYTES)
                    except ssl.SSLWantReadError:
                        continue
                    finally:
                        source.settimeout(CONNECT_TIMEOUT_SECONDS)
                    if not data:
                        return
                    (client if source is camera else camera).sendall(data)
