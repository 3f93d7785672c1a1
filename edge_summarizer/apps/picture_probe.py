"""Watches a camera's two streams together, to learn whether they show one view, and how far apart."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from functools import cached_property
from statistics import median

from edge_summarizer.apps.probe import Stream, probe_stream
from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.errors import UserError
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import LoginRefusedError
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.packets import PacketRef
from edge_summarizer.video.picture_stream.fit import Fit
from edge_summarizer.video.picture_stream.search import MOST_PACKETS_TO_DECODE, Fallback
from edge_summarizer.video.picture_stream.stream import PictureStream, record, reworded
from edge_summarizer.video.picture_stream.thumbnails import Thumbnails
from edge_summarizer.video.replay import GopDecoder

# For the second connection, its first I-frame, and the longest offset.
LEAST_SECONDS = 8.0
TIMED_PACKETS = 60
STUDIED_PICTURES = 20
NEARLY_ALL = 0.97


@dataclass(frozen=True)
class StreamPair:
    """What arrived on both streams."""

    watched: Stream
    pictures: PictureStream
    seconds: float
    """For which the picture stream flowed."""

    @property
    def frames_per_second(self) -> float:
        return self.pictures.counts.packets / self.seconds

    @cached_property
    def decoding(self) -> tuple[str, float]:
        """The pictures' size, and the cores that decoding all of them would take."""
        if not (packets := self.pictures.ring.between()):
            return "", 0.0
        size, seconds_a_packet = _time_decoding(packets[:TIMED_PACKETS])
        return size, seconds_a_packet * self.frames_per_second


def probe_camera(camera: CameraConfig, seconds: float) -> tuple[Stream, StreamPair | None]:
    """As in the daemon, the picture stream is dialled only once the watched one has proved the login."""
    address, second = Address.of_camera(camera), Address.of_picture_stream(camera)
    if not second:
        return probe_stream(address, camera, seconds), None
    thumbnails, stopping = Thumbnails(), threading.Event()
    pictures = PictureStream(thumbnails)
    recording: list[Future[float]] = []

    def read(second: Address) -> float:
        with pictures.open(second, camera) as source:
            started = time.monotonic()
            record(source, stopping)
            return pictures.ring.newest_due - started

    def on_sample(frame: Frame) -> None:
        thumbnails.add(frame)
        if not recording:
            recording.append(pool.submit(read, second))

    with ThreadPoolExecutor(1) as pool:
        try:
            watched = probe_stream(address, camera, max(seconds, LEAST_SECONDS), on_sample)
        finally:
            stopping.set()
    try:
        flowed = recording[0].result() if recording else 0
    except UserError as error:
        # For a refusal, `add` asks for a login.
        kind = LoginRefusedError if isinstance(error, LoginRefusedError) else UserError
        raise kind(f"camera.picture_url: {reworded(error)}") from None
    if flowed <= 0:
        raise UserError("camera.picture_url gave no video in time. The camera may serve only one viewer")
    return watched, StreamPair(watched, pictures, flowed)


def describe_pair(pair: StreamPair) -> Iterator[tuple[str, str]]:
    """Yields labels and texts. Raises if the picture stream is of no use."""
    packets, counts = pair.pictures.ring.between(), pair.pictures.counts
    if not packets:
        yield "Warning", f"the picture stream had no I-frame in {pair.seconds:.0f} s. Set its interval to 2 s"
        return
    (size, whole), watched = pair.decoding, pair.watched.decode_cores
    rate, fps = 8e-6 * counts.packet_bytes / pair.seconds, pair.frames_per_second
    yield "Pictures", f"{packets[0].gop.format.codec}, {size}, {fps:.0f} fps, {rate:.2f} Mbit/s"
    if counts.i_frames == 1 and pair.seconds > LEAST_SECONDS / 2 + 1:
        far = f"keyframes that lie over {MOST_PACKETS_TO_DECODE} frames after one are small"
        yield "Warning", f"the picture stream's I-frames are far apart, and {far}. Set its interval to 2 s"
    yield from _compare(pair, packets)
    yield (
        "Saving",
        f"decoding takes {watched:.3f} of a core. Watching the picture stream would take {whole:.3f}",
    )


def _time_decoding(packets: Sequence[PacketRef]) -> tuple[str, float]:
    decoder, started = GopDecoder(), time.thread_time()
    pictures = (decoder.picture(each) for each in packets)
    sizes = [f"{picture.width}x{picture.height}" for picture in pictures if picture]
    if not sizes:
        raise UserError("camera.picture_url gives no clean picture. Use camera.transport tcp, or a cable")
    return sizes[-1], (time.thread_time() - started) / decoder.decoded


def _compare(pair: StreamPair, packets: Sequence[PacketRef]) -> Iterator[tuple[str, str]]:
    search, sample = pair.pictures.search, pair.watched.last_frame
    cause = search.survey_i_frames(sample, packets)
    if cause in (Fallback.OTHER_VIEW, Fallback.SMALLER):
        raise UserError(f"The picture stream {cause.value}")
    if cause or not search.fit:
        yield "Warning", f"the picture stream {(cause or Fallback.TOO_PLAIN).value}"
        return
    yield "View", _in_words(search.fit)
    offsets: list[float] = []
    for packet in packets[:: max(1, len(packets) // STUDIED_PICTURES)]:
        search.offset_seconds = None
        search.survey(sample, [packet])
        offsets += [] if search.offset_seconds is None else [search.offset_seconds]
    if offsets:
        offset = median(offsets)
        yield (
            "Offset",
            f"the picture stream arrives {abs(offset):.1f} s {'later' if offset > 0 else 'earlier'}",
        )
    else:
        yield "Offset", "unknown, as nothing moved alike in both. The daemon finds it when something does"


def _in_words(fit: Fit) -> str:
    kept, filled = fit.shared.area, fit.box(fit.shared).area
    if kept < NEARLY_ALL:
        return f"the pictures show {kept:.0%} of the watched view. A subject in the rest gets a small one"
    if filled < NEARLY_ALL:
        return f"camera.url shows {filled:.0%} of the pictures' view. Nothing in the rest is watched"
    return "the same in both streams"
