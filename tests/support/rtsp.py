"""A real RTSP server on loopback, and a publisher that plays a file into it. Benchmarks use them too."""

import base64
import hashlib
import itertools
import shutil
import socket
import subprocess
import threading
import time
from contextlib import suppress

import av
import yaml

from tests.support.keyframes import free_endpoint, wait_for

MEDIAMTX = shutil.which("mediamtx")


def free_port():
    """The next port is free too."""
    return int(free_endpoint().rpartition(":")[2])


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


class MediaMtx:
    """Anyone may publish. With `logins`, a dict of passwords by user, reading needs one of them."""

    def __init__(self, folder, logins=None, method="basic", udp=False, certificate=None):
        self.port = free_port()
        rtp_port = next(port for port in iter(free_port, None) if port % 2 == 0)
        users = [_user("any", "", "publish")]
        for name, password in (logins or {"any": ""}).items():
            # Its config takes few characters in a plain password, and Digest works with no other kind.
            hashed = "sha256:" + base64.b64encode(hashlib.sha256(password.encode()).digest()).decode()
            users.append(_user(name, hashed if password and method == "basic" else password, "read"))
        settings = dict.fromkeys(["rtmp", "hls", "webrtc", "srt"], False) | {
            "logLevel": "error",
            "readTimeout": "60s",
            "rtspAddress": f"127.0.0.1:{self.port}",
            "rtspTransports": ["tcp", "udp"] if udp else ["tcp"],
            "rtpAddress": f"127.0.0.1:{rtp_port}",
            "rtcpAddress": f"127.0.0.1:{rtp_port + 1}",
            "rtspAuthMethods": [method],
            "authInternalUsers": users,
            "paths": {"all_others": None},
        }
        if certificate:
            self.tls_port = free_port()
            settings |= {
                "rtspEncryption": "optional",
                "rtspsAddress": f"127.0.0.1:{self.tls_port}",
                "rtspServerCert": str(certificate.path),
                "rtspServerKey": str(certificate.path.with_suffix(".key")),
            }
        self._config = folder / f"mediamtx-{self.port}.yml"
        self._config.write_text(yaml.safe_dump(settings))
        self._process = None

    def url(self, path="cam"):
        return f"rtsp://127.0.0.1:{self.port}/{path}"

    def start(self):
        self._process = subprocess.Popen([MEDIAMTX, self._config], cwd=self._config.parent)
        wait_for(lambda: is_listening(self.port))
        return self

    def stop(self, *exception):
        if self._process:
            self._process.kill()
            self._process.wait()

    __enter__, __exit__ = start, stop


def _user(name, password, action):
    return {"user": name, "pass": password, "ips": ["127.0.0.1"], "permissions": [{"action": action}]}


class Publisher:
    """Sends a file's packets as they are, in real time or `speed` times as fast, from a thread.

    Several files play one after another. They need the same codec, with its parameters in the stream (.ts).
    """

    def __init__(self, files, url, loop=True, speed=1.0):
        self._files = files if isinstance(files, list) else [files]
        self._url, self._loop, self._speed = url, loop, speed
        self._stopping = threading.Event()
        self._thread = threading.Thread(target=self._run, daemon=True)
        self.started_at = None
        """The monotonic time of the first packet."""

    def start(self):
        self._output = av.open(self._url, "w", format="rtsp", options={"rtsp_transport": "tcp"}, timeout=30)
        with av.open(str(self._files[0])) as first:
            self._streams = [self._output.add_stream_from_template(stream) for stream in first.streams]
        self._output.start_encoding()
        self.started_at = time.monotonic()
        self._thread.start()
        return self

    def stop(self, *exception):
        self._stopping.set()
        self._thread.join()

    __enter__, __exit__ = start, stop

    def _run(self):
        # A test may kill the server under it.
        with suppress(av.FFmpegError), self._output:
            for seconds, packet in self._packets():
                if self._stopping.wait(self.started_at + seconds / self._speed - time.monotonic()):
                    return
                self._output.mux(packet)

    def _packets(self):
        offset = 0
        for path in itertools.cycle(self._files) if self._loop else self._files:
            with av.open(str(path)) as clip:
                start = (clip.start_time or 0) / av.time_base
                for packet in clip.demux():
                    if packet.pts is None:
                        continue
                    shift = round((offset - start) / packet.time_base)
                    packet.dts = (packet.pts if packet.dts is None else packet.dts) + shift
                    packet.pts += shift
                    packet.stream = self._streams[packet.stream.index]
                    yield float(packet.dts * packet.time_base), packet
                offset += clip.duration / av.time_base
