"""Opens a file or a camera with the FFmpeg options that suit it, and reads its packets."""

import os
import re
import ssl
import time
from collections.abc import Iterator
from contextlib import ExitStack, suppress
from http.client import HTTPException, parse_headers
from typing import Any, NamedTuple

import av
import av.logging
from av.container import InputContainer

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.video import damage, failures, tls
from edge_summarizer.video.address import Address
from edge_summarizer.video.decoding import MAX_PIXELS
from edge_summarizer.video.failures import LoginRefusedError, VideoError, explain, explain_status
from edge_summarizer.video.http_camera import HttpCamera
from edge_summarizer.video.nvdec import gpu_decoder
from edge_summarizer.video.timeline import Cadence

# Battery cameras and bridges take up to 20 s to wake. FFmpeg allows this once more for the first frame.
OPEN_TIMEOUT_SECONDS = 30.0
# A waiting RTSP read returns this often, so that we can notice a stall. A shorter timeout would damage a
# frame that is just arriving.
READ_TIMEOUT_SECONDS = 4.5
# A stream over HTTP is probed until every announced track has shown itself, or for this long.
LONGEST_PROBE_SECONDS = 10
# Fewer RTP packets than this that do not fit, by number or by codec, can be chance.
MANY_PACKETS = 5
# Before version 9.1, FFmpeg answers a Digest challenge only by MD5.
KNOWS_ONLY_MD5 = av.library_versions["libavformat"] < (63, 16)
# PyAV 18 raises on a tag that is not UTF-8 unless told otherwise. 19 never does, and lacks the argument.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}


_STATUS = re.compile(r"method \w+ failed: (\d{3})")
_REDIRECT = re.compile(r"Status \d+: Redirecting to (.+)")
_LATE_PACKET = re.compile(r"RTP: dropping old packet")
_FOREIGN_PACKET = re.compile(r"Multi-layer HEVC|RTP/JPEG type")


class NumbersSteppedBackError(VideoError):
    """FFmpeg drops every RTP packet from there on, as one that came too late."""


class Demuxed(NamedTuple):
    packet: "av.Packet[av.VideoStream]"
    follows_loss: bool


class Demuxer:
    """An open file or connection, as packets that are not decoded yet."""

    def __init__(self, address: Address, camera: CameraConfig, trusts_numbers: bool = True) -> None:
        self.cadence = Cadence()
        self._address, self._camera, self._trusts_numbers = address, camera, trusts_numbers
        self._http: HttpCamera | None = None
        self._log: list[damage.LogLine] = []
        self._foreign_packets = 0
        damage.listen_to_ffmpeg()
        self._resources = ExitStack()
        with self._resources:
            self.container = self._resources.enter_context(self._open())
            self._resources = self._resources.pop_all()

    def close(self) -> None:
        self._resources.close()

    @property
    def seems_mislabelled(self) -> bool:
        """Whether packets made no sense in the announced codec. Loss can look like that too."""
        return self._foreign_packets >= MANY_PACKETS

    def _open(self) -> InputContainer:
        address = self._address
        if address.is_file:
            return self._ffmpeg_open(address, address.secret_url, {"protocol_whitelist": "file"})
        if address.is_rtsp:
            return self._open_rtsp()
        self._http = self._resources.enter_context(
            HttpCamera(address, self._camera.fingerprint, self.cadence)
        )
        # FFmpeg may open nothing that the answer names.
        options = {"protocol_whitelist": "none"}
        if self._http.sends_jpegs:
            return self._ffmpeg_open(
                address, self._http, options | {"probesize": "32", "analyzeduration": "1"}, "mpjpeg"
            )
        # FLV shows its video track only with the first picture, and sound may flow until then.
        options |= {"analyzeduration": str(LONGEST_PROBE_SECONDS * av.time_base), "fpsprobesize": "0"}
        return self._ffmpeg_open(address, self._http, options)

    def _open_rtsp(self) -> InputContainer:
        """FFmpeg follows a redirect by itself, but without the login."""
        address = self._address
        for _ in range(failures.MOST_REDIRECTS + 1):
            self._log = []
            try:
                return self._ffmpeg_open(address, self._trusted_url(address), self._rtsp_options(address))
            except VideoError as error:
                failure = error
            locations = damage.matches(_REDIRECT, self._log)
            if len(locations) > failures.MOST_REDIRECTS:
                break
            if not (locations and (target := address.redirected(locations[0][1]))):
                if isinstance(failure, LoginRefusedError) and KNOWS_ONLY_MD5 and self._asks_for_sha(address):
                    raise LoginRefusedError(
                        f"{address.label} asks for a Digest login by SHA-256, which needs PyAV 19.1. "
                        "Set the camera's RTSP digest algorithm to MD5"
                    )
                raise failure
            address = target
        raise failures.RedirectLoopError(self._address)

    def _trusted_url(self, address: Address) -> str:
        if not address.uses_tls:
            return address.secret_url
        try:
            link = tls.connect(address, self._camera.fingerprint)
        except OSError as error:
            failure = explain(error, address)
        else:
            if self._camera.fingerprint:
                return address.through_tunnel(self._resources.enter_context(tls.Tunnel(link)).port)
            # FFmpeg verifies its own connection, but cannot say what is wrong with a certificate.
            link.close()
            _bypass_proxy(address.host)
            return address.secret_url
        raise failure

    def _rtsp_options(self, address: Address) -> dict[str, str]:
        transport = "tcp" if address.uses_tls else self._camera.transport
        authorities = ssl.get_default_verify_paths().cafile
        return {
            "rtsp_transport": transport,
            "tls_verify": "1",
            **({"ca_file": authorities} if authorities else {}),
            # Audio that keeps flowing would hide a stall of the video.
            "allowed_media_types": "video",
            # The session description names the codec. Probing would only delay the first picture.
            "probesize": "32",
            # Without a queue, which is the default over TCP, FFmpeg does not look for missing packets.
            "reorder_queue_size": "500" if transport == "udp" else "2" if self._trusts_numbers else "0",
            # A whole I-frame arrives in one burst over UDP.
            "buffer_size": str(4 * 2**20),
        }

    def _asks_for_sha(self, address: Address) -> bool:
        """Fetches the challenge, which costs no login. FFmpeg goes by the last one."""
        url = address.label + address.target
        with suppress(OSError, HTTPException), tls.connect(address, self._camera.fingerprint) as link:
            link.sendall(f"DESCRIBE {url} RTSP/1.0\r\nCSeq: 1\r\nAccept: application/sdp\r\n\r\n".encode())
            with link.makefile("rb") as reply:
                reply.readline(1024)
                challenges = parse_headers(reply).get_all("WWW-Authenticate", [])
            digests = [challenge for challenge in challenges if challenge.lower().startswith("digest")]
            return bool(digests and re.search(r'(?i)algorithm="?SHA', digests[-1]))
        return False

    def _ffmpeg_open(
        self, address: Address, file: str | HttpCamera, options: dict[str, str], format: str | None = None
    ) -> InputContainer:
        with av.logging.Capture() as self._log:
            try:
                container: InputContainer = av.open(
                    file,
                    "r",
                    format,
                    options={"max_pixels": str(MAX_PIXELS)} | options,
                    timeout=(OPEN_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS) if address.is_rtsp else None,
                    hwaccel=gpu_decoder() if self._camera.decoder == "cuda" else None,
                    **LENIENT_TAGS,
                )
                return container
            except av.FFmpegError as error:
                failure = self._explain(error, address)
            except RuntimeError:
                failure = failures.unsupported_by_gpu(address)
        # It is raised out here, so that it does not keep FFmpeg's error, and the password, as its context.
        raise failure

    def _explain(self, error: av.FFmpegError, address: Address) -> VideoError:
        if self._http and self._http.failure:
            return self._http.failure
        if statuses := damage.matches(_STATUS, self._log):
            return explain_status(int(statuses[-1][1]), address)
        if len(damage.matches(_FOREIGN_PACKET, self._log)) >= MANY_PACKETS:
            return failures.mislabelled(address)
        return explain(error, address)

    def packets(self, stream: av.VideoStream) -> Iterator[Demuxed]:
        """Until the video ends. The last one is empty, and flushes a decoder."""
        demuxed, was_waiting = self.container.demux(stream), False
        follows_loss = self._review_log(0)
        while True:
            started = time.monotonic()
            with av.logging.Capture() as self._log:
                try:
                    packet, failure = next(demuxed, None), None
                except av.FFmpegError as error:
                    packet, failure = None, self._explain(error, self._address)
            seconds = time.monotonic() - started
            timed_out = self._address.is_rtsp and seconds >= READ_TIMEOUT_SECONDS
            follows_loss |= self._review_log(seconds)
            if packet is not None:
                # The first timeout hands over a frame that FFmpeg's parser has held since before the wait.
                is_new = was_waiting or not timed_out
                if is_new and packet.size:
                    self.cadence.note_frame()
                yield Demuxed(packet, follows_loss or packet.is_corrupt)
                follows_loss = False
                if is_new:
                    self.cadence.start_waiting()
            elif failure and timed_out:
                if self.cadence.seconds_left <= 0:
                    raise self._stall()
                demuxed = self.container.demux(stream)
            elif failure := failure or (self._http.failure if self._http else None):
                raise failure
            else:
                return
            was_waiting = timed_out

    def _review_log(self, seconds: float) -> bool:
        """Whether packets were lost in the last read, which took that many seconds."""
        if not (self._log and self._address.is_rtsp):
            return False
        self._foreign_packets += len(damage.matches(_FOREIGN_PACKET, self._log))
        are_late = len(damage.matches(_LATE_PACKET, self._log)) >= MANY_PACKETS
        if are_late and seconds >= READ_TIMEOUT_SECONDS:
            raise NumbersSteppedBackError(f"{self._address.label} has set its packet numbers back")
        return are_late or damage.mentions(damage.LOST_PACKETS, self._log)

    def _stall(self) -> VideoError:
        if self.seems_mislabelled and not self.cadence.has_begun:
            return failures.mislabelled(self._address)
        return VideoError(f"{self._address.label} {failures.STALLED}")


def _bypass_proxy(host: str) -> None:
    """FFmpeg sends TLS through any `http_proxy`, and only the environment can tell it not to."""
    hosts = os.environ.get("no_proxy", os.environ.get("NO_PROXY", ""))
    if "http_proxy" in os.environ and hosts != "*" and host not in hosts.split(","):
        os.environ["no_proxy"] = f"{hosts},{host}".lstrip(",")
