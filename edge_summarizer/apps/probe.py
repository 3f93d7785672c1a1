"""Watches a camera for a few seconds, to learn what it really sends."""

from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.source import Source


@dataclass(frozen=True)
class Stream:
    codec: str
    seconds: float
    frames_per_second: float
    bits_per_second: float
    i_frame_seconds: float | None
    damaged_frames: int
    decode_cores: float
    last_frame: Frame


def probe_stream(address: Address, camera: CameraConfig, seconds: float) -> Stream:
    with Source(address, camera) as source:
        tally = source.tally
        samples = source.samples()
        first = last = next(samples, None)
        if first is None or last is None:
            raise VideoError(f"{address.label} ended the stream before its first picture")
        before = replace(tally)
        # Pairs of media time and I-frames so far, one for each sample at which that count rose.
        rises = [(first.media_time, tally.i_frames)] if first.picture.key_frame else []
        i_frames = tally.i_frames
        for last in samples:
            if tally.i_frames > i_frames:
                rises.append((last.media_time, i_frames := tally.i_frames))
            if _seconds_between(first, last, address) >= seconds:
                break
        else:
            if not address.is_file:
                raise VideoError(f"{address.label} ended the stream. It may limit how many viewers it serves")
    span = max(_seconds_between(first, last, address), 1e-3)
    intervals = [(t2 - t1) / (n2 - n1) for (t1, n1), (t2, n2) in pairwise(rises)]
    return Stream(
        codec=source.codec,
        seconds=span,
        frames_per_second=(tally.decoded - before.decoded) / span,
        bits_per_second=8 * (tally.packet_bytes - before.packet_bytes) / span,
        i_frame_seconds=median(intervals) if intervals else None,
        damaged_frames=tally.damaged,
        decode_cores=(tally.decode_seconds - before.decode_seconds) / span,
        last_frame=last,
    )


def _seconds_between(first: Frame, last: Frame, address: Address) -> float:
    """By our own clock when live, since a camera's timestamps may be as wrong as its advertised rate."""
    if address.is_file:
        return last.media_time - first.media_time
    return last.captured_monotonic - first.captured_monotonic
