"""One file, or one connection to a camera, decoded into samples."""

import logging
import re
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Self

import av
from av.codec.context import ThreadType
from av.stream import Discard, Disposition

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.video import damage
from edge_summarizer.video.address import Address
from edge_summarizer.video.batching import ReadBatching
from edge_summarizer.video.decoding import MAX_PIXELS, decode, decodes_on_cpu
from edge_summarizer.video.failures import VideoError, mislabelled, unsupported_by_gpu
from edge_summarizer.video.frame import Frame, believable_aspect
from edge_summarizer.video.opening import MANY_PACKETS, Demuxed, Demuxer, NumbersSteppedBackError
from edge_summarizer.video.packets import Packet, PacketRef, PacketRing
from edge_summarizer.video.replay import PacketFinder
from edge_summarizer.video.timeline import Pace, Sampler, Timeline
from edge_summarizer.video.waiting import MOST_PACKETS_TO_REPLAY

log = logging.getLogger(__name__)

# Many cameras start a session with an I-frame, so connecting again beats waiting out a long interval.
DAMAGE_PATIENCE_SECONDS = 6.0
# Twice the longest I-frame interval in use.
NO_PICTURE_PATIENCE_SECONDS = 130.0
# A slow camera counts its interval in frames.
NO_PICTURE_PATIENCE_FRAMES = 250
SAY_WAITING_AFTER_SECONDS = 5.0
FASTEST_CAMERA_FPS = 61
# How H.265's parameter sets, slices and RTP fragments begin. No camera's H.264 does.
H265_UNIT = re.compile(rb"\x00+\x01[\x02\x40\x60\x62]\x01")
TOO_LARGE = re.compile(r"Picture size \d+x\d+ (exceeds|is invalid)")


@dataclass
class ReadCounts:
    """Running totals. They can outlive many connections, and other threads may read them."""

    packets: int = 0
    packet_bytes: int = 0
    i_frames: int = 0
    decoded: int = 0
    damaged: int = 0
    sampled: int = 0
    decode_seconds: float = 0.0
    last_packet_at: float | None = None
    # How often RTP's packet numbers jumped back. After the first time, they are ignored.
    steps_back: int = 0


class VideoSource:
    """A file or one connection to a camera, as clean and evenly spaced samples.

    Use it in a `with` block, one thread at a time: closing it during a read crashes FFmpeg.
    """

    def __init__(
        self,
        address: Address,
        camera: CameraConfig,
        counts: ReadCounts | None = None,
        ring: PacketRing | None = None,
        threads: int = 1,
    ) -> None:
        """Its packets go into `ring`, which by default keeps only what waiting samples need.

        With several threads, a decoder error cannot be traced to its packet, so damaged frames get through.
        """
        self.address, self.camera, self.counts = address, camera, counts or ReadCounts()
        self._guard = damage.DamageGuard()
        self._demuxer = Demuxer(address, camera, trusts_numbers=not self.counts.steps_back)
        self._container, self.cadence = self._demuxer.container, self._demuxer.cadence
        # What the user should be told about a video that can be read, but perhaps not as they meant.
        self.warnings: list[str] = []
        self._h265_packets = 0
        try:
            self._stream = self._choose_track()
        except VideoError:
            self._demuxer.close()
            raise
        for stream in self._container.streams:
            if stream.index != self._stream.index:
                stream.discard = Discard.all
        self._decoder = self._stream.codec_context
        self._decoder.thread_count, self._decoder.thread_type = threads, ThreadType.FRAME
        self._decoder.options = {"max_pixels": str(MAX_PIXELS)}
        self._ring, self._finder = ring or PacketRing(0, MOST_PACKETS_TO_REPLAY), PacketFinder()
        self._ring.begin_connection()
        # PyAV builds these anew at each use.
        self._format, self._time_base = self._container.format.name, self._stream.time_base
        self.codec: str = self._decoder.name
        self.duration_seconds = self._container.duration / av.time_base if self._container.duration else None
        self._forced_fps = camera.fps if address.is_file else None
        self._stated_fps = float(self._stream.guessed_rate or 25)
        if self._forced_fps and self.duration_seconds:
            frames = self._stream.frames or self.duration_seconds * self._stated_fps
            self.duration_seconds = frames / self._forced_fps
        # Packets come in another order than their pictures, so they have a timeline of their own.
        self._packet_timeline = self._new_timeline()
        if address.is_file and not self._forced_fps:
            self._doubt_frame_rate()

    def _choose_track(self) -> av.VideoStream:
        # Cover art in an audio file is a video stream too.
        videos = [s for s in self._container.streams.video if not s.disposition & Disposition.attached_pic]
        label, count = self.address.label, len(videos)
        defaults = [number for number, s in enumerate(videos, 1) if s.disposition & Disposition.default]
        number = self.camera.track or min(defaults, default=1)
        if videos and number > count:
            raise VideoError(f"{label} has no video track {number}, only {count}")
        if not videos or videos[number - 1].codec_context is None:
            raise VideoError(f"{label} holds no video that can be decoded")
        if count > 1 and not self.camera.track:
            others = " and ".join(str(other) for other in range(1, count + 1) if other != number)
            self.warnings.append(
                f"{label} has {count} video tracks. Reading track {number} and skipping track {others}. "
                "Choose with camera.track, or with --track for summarize"
            )
        return videos[number - 1]

    def _doubt_frame_rate(self) -> None:
        if self._stated_fps > FASTEST_CAMERA_FPS:
            doubt = f"claims {self._stated_fps:.0f} fps, more than surveillance cameras record"
        elif self._format in ("mjpeg", "jpeg_pipe") or (
            self._format in ("h264", "hevc") and not self._decoder.framerate
        ):
            doubt = f"does not state its frame rate, so {self._stated_fps:.0f} fps is assumed"
        else:
            return
        self.warnings.append(
            f"{self.address.label} {doubt}. If that is wrong, events are missed: "
            "give the true rate in camera.fps, or with --fps for summarize"
        )

    @property
    def tagged_start(self) -> datetime | None:
        with suppress(KeyError, ValueError, OverflowError):
            return datetime.fromisoformat(self._container.metadata["creation_time"]).astimezone(UTC)
        return None

    def count_seconds(self) -> float:
        """The length of a file that states none. This reads it to its end, and decodes nothing."""
        frames = 0
        with suppress(VideoError):
            for packet, _ in self._packets():
                frames += packet.size > 0
        return frames / (self._forced_fps or self._stated_fps)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        # Freeing a decoder waits for its workers while it holds the GIL, which they need in order to log.
        self._decoder.flush_buffers()
        self._demuxer.close()

    def samples(
        self,
        start_time: float = 0.0,
        pace: Pace | None = None,
        batching: ReadBatching | None = None,
    ) -> Generator[Frame, None, None]:
        """Samples until the video ends, timed from `start_time`.

        With `pace`, a file is played as if live: it is called with each packet's media time, and waits.
        """
        live = not self.address.is_file
        recorded = None if live or pace else self._recording_start()
        timeline, sampler = self._new_timeline(), Sampler()
        for picture, clean in self._pictures(pace):
            # A GPU's pictures are laid out differently from those that the CPU would decode again.
            packet = self._finder.of(picture) if self.camera.decoder == "cpu" else None
            media_time = timeline.place(self._stamp(picture), time.monotonic() if live else None)
            if not (clean and sampler.takes(media_time)):
                continue
            self.counts.sampled += 1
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
                packet=packet,
            )
            if batching and timeline.is_stamped:
                time.sleep(batching.after(media_time, time.monotonic(), self.counts.packet_bytes))
        if not live and not self.counts.sampled:
            raise VideoError(f"{self.address.label} holds no video that can be decoded")

    def undecoded(self, pace: Pace | None = None) -> Iterator[PacketRef | None]:
        """In place of `samples`: fills the ring and decodes nothing. It yields None for a packet not kept."""
        last_kept_at, packets_not_kept = time.monotonic(), 0
        for packet, follows_loss in self._packets():
            yield (kept := self._keep(packet, follows_loss, pace))
            if kept:
                last_kept_at, packets_not_kept = time.monotonic(), 0
            elif not self.address.is_file:
                # A stream that has changed its codec shows no I-frame until it is dialled again.
                packets_not_kept += 1
                self._check_codec(packet)
                self._check_patience(time.monotonic() - last_kept_at, packets_not_kept)

    def _new_timeline(self) -> Timeline:
        return Timeline(1 / (self._forced_fps or self._stated_fps), self.duration_seconds)

    def _keep(
        self, packet: "av.Packet[av.VideoStream]", follows_loss: bool, pace: Pace | None
    ) -> PacketRef | None:
        if not packet.size:
            return None
        self.counts.packets += 1
        self.counts.packet_bytes += packet.size
        self.counts.i_frames += packet.is_keyframe
        now = self.counts.last_packet_at = time.monotonic()
        timeline = self._packet_timeline
        reached = timeline.place(self._stamp(packet), None if self.address.is_file else now)
        if pace:
            pace(reached)
        due, early = time.monotonic() - timeline.lag_seconds, timeline.reordered_seconds
        kept = Packet(bytes(packet), reached - early, due - early, packet.is_keyframe, follows_loss)
        return self._ring.add(kept, self._decoder)

    def _pictures(self, pace: Pace | None = None) -> Iterator[tuple[av.VideoFrame, bool]]:
        """Every decoded picture, and whether it is clean."""
        last_clean_at, packets_without_picture = time.monotonic(), 0
        says_waiting = not self.address.is_file
        for packet, follows_loss in self._packets():
            if follows_loss:
                self._guard.note_lost_packets()
            self._finder.note_packet(packet.pts, self._keep(packet, follows_loss, pace))
            pictures = self._decode(packet)
            packets_without_picture += 1
            if self._guard.damaged and not pictures:
                self.counts.damaged += 1
            for picture in pictures:
                clean = self._guard.passes(picture)
                self.counts.decoded += 1
                self.counts.damaged += not clean
                yield picture, clean
                if clean:
                    last_clean_at, packets_without_picture = time.monotonic(), 0
            if self.address.is_file:
                continue
            waited = time.monotonic() - last_clean_at
            if not self._guard.seen_a_picture:
                self._check_codec(packet)
                if says_waiting and waited > SAY_WAITING_AFTER_SECONDS:
                    log.info("%s is connected. Waiting for its first I-frame", self.address.label)
                    says_waiting = False
            self._check_patience(waited, packets_without_picture)

    def _packets(self) -> Iterator[Demuxed]:
        try:
            yield from self._demuxer.packets(self._stream)
        except NumbersSteppedBackError:
            self.counts.steps_back += 1
            raise

    def _decode(self, packet: "av.Packet[av.VideoStream]") -> list[av.VideoFrame]:
        started = time.thread_time()
        pictures, complained, lines = decode(self._decoder, packet)
        # Later in the stream, a size like that is more likely damage.
        if not self._guard.seen_a_picture and (
            self._decoder.width * self._decoder.height > MAX_PIXELS or damage.mentions(TOO_LARGE, lines)
        ):
            raise VideoError(f"{self.address.label} has frames larger than 8K. Choose a smaller stream")
        is_first_i_frame = packet.is_keyframe and not self._guard.seen_a_picture
        # A GPU that lacks the stream's size or profile complains just as it does of lost packets.
        if (
            self.camera.decoder == "cuda"
            and complained
            and is_first_i_frame
            and decodes_on_cpu(self._decoder, packet)
        ):
            raise unsupported_by_gpu(self.address)
        self._guard.note_packet(
            refreshes=packet.is_keyframe,
            complained=complained,
            reorder_depth=self._decoder.reorder_depth,
        )
        if self._guard.damaged:
            self._finder.note_damage()
        self.counts.decode_seconds += time.thread_time() - started
        return pictures

    def _check_codec(self, packet: "av.Packet[av.VideoStream]") -> None:
        self._h265_packets += self.codec == "h264" and bool(H265_UNIT.match(bytes(packet)))
        if self._h265_packets >= MANY_PACKETS or self._demuxer.seems_mislabelled:
            raise mislabelled(self.address)

    def _check_patience(self, seconds_without_picture: float, packets: int) -> None:
        if self._guard.needs_i_frame and seconds_without_picture > DAMAGE_PATIENCE_SECONDS:
            raise VideoError(
                f"{self.address.label} is losing packets, and no whole I-frame has followed. "
                "Use camera.transport tcp, a lower bit rate or a shorter I-frame interval"
            )
        if seconds_without_picture > NO_PICTURE_PATIENCE_SECONDS and packets > NO_PICTURE_PATIENCE_FRAMES:
            raise VideoError(
                f"{self.address.label} sends video that gives no picture. "
                "Turn the camera's stream encryption off, or shorten its I-frame interval"
            )

    def _stamp(self, picture: "av.VideoFrame | av.Packet[av.VideoStream]") -> float | None:
        # MJPEG over HTTP has no timestamps, and FFmpeg makes some up at 25 fps.
        if self._forced_fps or (self._format == "mpjpeg" and not self.address.is_file):
            return None
        # AVI stores no presentation times, and FFmpeg's guesses come out of order around B-frames.
        ticks = picture.dts if self._format == "avi" else picture.pts
        if ticks is None or self._time_base is None:
            return None
        return ticks * self._time_base.numerator / self._time_base.denominator

    def _clockwise_degrees(self, picture: av.VideoFrame) -> int:
        if self.camera.rotation is not None:
            return self.camera.rotation
        return round(-picture.rotation / 90) % 4 * 90

    def _pixel_aspect(self) -> float:
        in_container = self._stream.sample_aspect_ratio if self.address.is_file else None
        stated = float(in_container or self._decoder.sample_aspect_ratio or 1)
        return self.camera.pixel_aspect or believable_aspect(stated)

    def _recording_start(self) -> datetime:
        """What the file says, or else the time of its last change less its length."""
        if tagged := self.tagged_start:
            return tagged
        changed = datetime.fromtimestamp(Path(self.address.label).stat().st_mtime, UTC)
        return changed - timedelta(seconds=self.duration_seconds or 0)
