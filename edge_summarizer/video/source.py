"""One file, or one connection to a camera, decoded into samples."""

import re
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

import av
import av.logging
from av.codec.context import ThreadType
from av.stream import Discard, Disposition

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.video import damage
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError, explain
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.opening import MAX_PIXELS, open_video
from edge_summarizer.video.timeline import Sampler, Timeline

# Many cameras start a session with an I-frame, so connecting again beats waiting out a long interval.
DAMAGE_PATIENCE_SECONDS = 6.0
# Twice the longest I-frame interval in use.
NO_PICTURE_PATIENCE_SECONDS = 130.0
TOO_LARGE = re.compile(r"Picture size \d+x\d+ (exceeds|is invalid)")


@dataclass
class Tally:
    """Running totals. One tally can outlive many connections, and other threads may read it."""

    packets: int = 0
    packet_bytes: int = 0
    i_frames: int = 0
    decoded: int = 0
    damaged: int = 0
    sampled: int = 0
    decode_seconds: float = 0.0
    last_packet_at: float | None = None


class Source:
    """Use it in a `with` block, one thread at a time: closing it during a read crashes FFmpeg."""

    def __init__(
        self, address: Address, camera: CameraConfig, tally: Tally | None = None, threads: int = 1
    ) -> None:
        """With more threads than one, a complaint cannot be traced to its packet, and damage gets through."""
        self.address, self.camera, self.tally = address, camera, tally or Tally()
        self._guard = damage.DamageGuard()
        damage.listen_to_ffmpeg()
        with av.logging.Capture() as log:
            self._container = open_video(address, camera)
        if damage.mentions(damage.LOST_PACKETS, log):
            self._guard.note_lost_packets()
        # Cover art in an audio file is a video stream too.
        videos = [s for s in self._container.streams.video if not s.disposition & Disposition.attached_pic]
        if not videos or videos[0].codec_context is None:
            self._container.close()
            raise VideoError(f"{address.label} holds no video that can be decoded")
        self._stream = videos[0]
        for stream in self._container.streams:
            if stream.index != self._stream.index:
                stream.discard = Discard.all
        self._decoder = self._stream.codec_context
        self._decoder.thread_count, self._decoder.thread_type = threads, ThreadType.FRAME
        self._decoder.options = {"max_pixels": str(MAX_PIXELS)}
        self.codec: str = self._decoder.name
        self.duration_seconds = self._container.duration / av.time_base if self._container.duration else None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        # Freeing a decoder waits for its workers while it holds the GIL, which they need in order to log.
        self._decoder.flush_buffers()
        self._container.close()

    def samples(
        self, start_time: float = 0.0, pace: Callable[[float], object] | None = None
    ) -> Generator[Frame, None, None]:
        """Samples until the video ends, timed from `start_time`.

        With `pace`, a file is played as if live: it is called with each sample's media time, and waits.
        """
        live = not self.address.is_file
        recorded = None if live or pace else self._recording_start()
        timeline = Timeline(1 / float(self._stream.guessed_rate or 25))
        sampler = Sampler()
        for picture, clean in self._pictures():
            media_time = timeline.place(self._stamp(picture), time.monotonic() if live else None)
            if not (clean and sampler.takes(media_time)):
                continue
            if pace:
                pace(media_time)
            self.tally.sampled += 1
            lag = timeline.lag_seconds
            yield Frame(
                picture,
                time=start_time + media_time,
                media_time=media_time,
                captured=(
                    recorded + timedelta(seconds=media_time)
                    if recorded
                    else datetime.now(UTC) - timedelta(seconds=lag)
                ),
                captured_monotonic=time.monotonic() - lag,
                clockwise_degrees=self._clockwise_degrees(picture),
                pixel_aspect=self._pixel_aspect(),
            )
        if not live and not self.tally.sampled:
            raise VideoError(f"{self.address.label} holds no video that can be decoded")

    def _pictures(self) -> Iterator[tuple[av.VideoFrame, bool]]:
        """Every decoded picture, and whether it is clean."""
        packets = self._container.demux(self._stream)
        last_clean_at = time.monotonic()
        while (packet := self._read(packets)) is not None:
            pictures = self._decode(packet)
            if self._guard.damaged and not pictures:
                self.tally.damaged += 1
            for picture in pictures:
                clean = self._guard.passes(picture)
                self.tally.decoded += 1
                self.tally.damaged += not clean
                yield picture, clean
                if clean:
                    last_clean_at = time.monotonic()
            if not self.address.is_file:
                self._check_patience(time.monotonic() - last_clean_at)

    def _read(self, packets: Iterator["av.Packet[av.VideoStream]"]) -> "av.Packet[av.VideoStream] | None":
        with av.logging.Capture() as log:
            try:
                packet = next(packets, None)
            except av.FFmpegError as error:
                failure = explain(error, self.address, streaming=True)
            else:
                if damage.mentions(damage.LOST_PACKETS, log) or (packet is not None and packet.is_corrupt):
                    self._guard.note_lost_packets()
                return packet
        raise failure

    def _decode(self, packet: "av.Packet[av.VideoStream]") -> list[av.VideoFrame]:
        started = time.thread_time()
        with av.logging.Capture() as log:
            try:
                pictures, complained = self._decoder.decode(packet), False
            except av.FFmpegError:
                pictures, complained = [], True
        # Later in the stream, a size like that is more likely damage.
        if not self._guard.seen_a_picture and (
            self._decoder.width * self._decoder.height > MAX_PIXELS or damage.mentions(TOO_LARGE, log)
        ):
            raise VideoError(f"{self.address.label} has frames larger than 8K. Choose a smaller stream")
        self._guard.note_packet(
            refreshes=packet.is_keyframe,
            complained=complained or damage.mentions(damage.DECODER_COMPLAINTS, log),
            reorder_depth=self._decoder.reorder_depth,
        )
        self.tally.packets += 1
        self.tally.packet_bytes += packet.size
        self.tally.i_frames += packet.is_keyframe
        self.tally.last_packet_at = time.monotonic()
        self.tally.decode_seconds += time.thread_time() - started
        return pictures

    def _check_patience(self, seconds_without_picture: float) -> None:
        if self._guard.needs_i_frame and seconds_without_picture > DAMAGE_PATIENCE_SECONDS:
            raise VideoError(
                f"{self.address.label} is losing packets, and no whole I-frame has followed. "
                "Use camera.transport tcp, a lower bit rate or a shorter I-frame interval"
            )
        if seconds_without_picture > NO_PICTURE_PATIENCE_SECONDS:
            raise VideoError(
                f"{self.address.label} sends video that gives no picture. "
                "Turn the camera's stream encryption off, or shorten its I-frame interval"
            )

    def _stamp(self, picture: av.VideoFrame) -> float | None:
        time_base, container = self._stream.time_base, self._container.format.name
        # MJPEG over HTTP has no timestamps, and FFmpeg makes some up at 25 fps.
        if container == "mpjpeg" and not self.address.is_file:
            return None
        # AVI stores no presentation times, and FFmpeg's guesses come out of order around B-frames.
        ticks = picture.dts if container == "avi" else picture.pts
        if ticks is None or time_base is None:
            return None
        return ticks * time_base.numerator / time_base.denominator

    def _clockwise_degrees(self, picture: av.VideoFrame) -> int:
        if self.camera.rotation is not None:
            return self.camera.rotation
        return round(-picture.rotation / 90) % 4 * 90

    def _pixel_aspect(self) -> float:
        in_container = self._stream.sample_aspect_ratio if self.address.is_file else None
        stated = float(in_container or self._decoder.sample_aspect_ratio or 1)
        # A stream that claims more than this is wrong, and would make enormous pictures.
        return self.camera.pixel_aspect or (stated if 0.25 <= stated <= 4 else 1.0)

    def _recording_start(self) -> datetime:
        """What the file says, or else the time of its last change less its length."""
        with suppress(KeyError, ValueError):
            return datetime.fromisoformat(self._container.metadata["creation_time"]).astimezone(UTC)
        changed = datetime.fromtimestamp(Path(self.address.label).stat().st_mtime, UTC)
        return changed - timedelta(seconds=self.duration_seconds or 0)
