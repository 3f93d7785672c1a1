"""Watches a camera's two streams together, to learn whether they show one view, and how far apart."""

import threading
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass
from statistics import median

from edge_summarizer.apps.probe import Stream, probe_stream
from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.errors import UserError
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import LoginRefusedError
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.gops import Replayer
from edge_summarizer.video.picture_stream.finder import Finder
from edge_summarizer.video.picture_stream.fit import Fit
from edge_summarizer.video.picture_stream.miss import Miss
from edge_summarizer.video.picture_stream.moments import Moments
from edge_summarizer.video.picture_stream.tape import (
    MOST_GOP_PACKETS,
    Entry,
    Tape,
    open_picture_stream,
    reworded,
)
from edge_summarizer.video.source import Tally

# For the second connection, its first I-frame, and the longest offset.
LEAST_SECONDS = 8.0
TIMED_PACKETS = 60
STUDIED_PICTURES = 20
NEARLY_ALL = 0.97


@dataclass(frozen=True)
class Pair:
    """What arrived on both streams."""

    watched: Stream
    tape: Tape
    moments: Moments
    tally: Tally
    seconds: float
    """For which the picture stream flowed."""


def probe_camera(camera: CameraConfig, seconds: float) -> tuple[Stream, Pair | None]:
    """As in the daemon, the picture stream is dialled only once the watched one has proved the login."""
    address, second = Address.of_camera(camera), Address.of_picture_stream(camera)
    if not second:
        return probe_stream(address, camera, seconds), None
    tape, moments, tally, stopping = Tape(), Moments(), Tally(), threading.Event()
    recording: list[Future[float]] = []

    def record(second: Address) -> float:
        with open_picture_stream(second, camera, tally) as source:
            started = time.monotonic()
            tape.record(source, stopping)
            return tape.newest_moment - started

    def on_sample(frame: Frame) -> None:
        moments.add(frame)
        if not recording:
            recording.append(pool.submit(record, second))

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
    return watched, Pair(watched, tape, moments, tally, flowed)


def describe_pair(pair: Pair) -> Iterator[tuple[str, str]]:
    """Yields labels and texts. Raises if the picture stream is of no use."""
    entries, tally = pair.tape.between(), pair.tally
    if not entries:
        yield "Warning", f"the picture stream had no I-frame in {pair.seconds:.0f} s. Set its interval to 2 s"
        return
    size, seconds_a_packet = _time_decoding(entries[:TIMED_PACKETS])
    rate, fps = 8e-6 * tally.packet_bytes / pair.seconds, tally.packets / pair.seconds
    yield "Pictures", f"{entries[0].place.gop.codec}, {size}, {fps:.0f} fps, {rate:.2f} Mbit/s"
    if tally.i_frames == 1 and pair.seconds > LEAST_SECONDS / 2 + 1:
        far = f"keyframes that lie over {MOST_GOP_PACKETS} frames after one are small"
        yield "Warning", f"the picture stream's I-frames are far apart, and {far}. Set its interval to 2 s"
    yield from _compare(pair, entries)
    whole, watched = seconds_a_packet * fps, pair.watched.decode_cores
    yield (
        "Saving",
        f"decoding takes {watched:.3f} of a core. Watching the picture stream would take {whole:.3f}",
    )


def _time_decoding(entries: Sequence[Entry]) -> tuple[str, float]:
    replayer, started = Replayer(), time.thread_time()
    pictures = (replayer.picture(each.place) for each in entries)
    sizes = [f"{picture.width}x{picture.height}" for picture in pictures if picture]
    if not sizes:
        raise UserError("camera.picture_url gives no clean picture. Use camera.transport tcp, or a cable")
    return sizes[-1], (time.thread_time() - started) / replayer.decoded


def _compare(pair: Pair, entries: Sequence[Entry]) -> Iterator[tuple[str, str]]:
    finder, sample = Finder(pair.tape, pair.moments), pair.watched.last_frame
    miss = finder.survey(sample, [each for each in entries if not each.place.number][-3:])
    if miss in (Miss.OTHER_VIEW, Miss.SMALLER):
        raise UserError(f"The picture stream {miss.value}")
    if miss or not finder.view.fit:
        yield "Warning", f"the picture stream {(miss or Miss.TOO_PLAIN).value}"
        return
    yield "View", _in_words(finder.view.fit)
    offsets: list[float] = []
    for entry in entries[:: max(1, len(entries) // STUDIED_PICTURES)]:
        finder.offset_seconds = None
        finder.survey(sample, [entry])
        offsets += [] if finder.offset_seconds is None else [finder.offset_seconds]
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
