"""Watches a camera for a few seconds, to learn what it really sends and what it sees."""

import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import median

from PIL import Image, ImageDraw

from edge_summarizer.config.schema import CameraConfig, SelectConfig
from edge_summarizer.review.sheet import font
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.source import VideoSource
from edge_summarizer.video.timeline import real_time

LONGER_SIDE = 1280
GRID_STEPS = 10
IGNORED = (255, 40, 40)
ZONE = (40, 120, 255)


@dataclass(frozen=True)
class Stream:
    """What arrived while a camera was watched."""

    codec: str
    seconds: float
    frames_per_second: float
    bits_per_second: float
    i_frame_seconds: float | None
    damaged_frames: int
    decode_cores: float
    read_cores: float
    """Decoding and all else that reading takes, also of a second stream."""
    last_frame: Frame
    warnings: list[str]


def probe_stream(
    address: Address, camera: CameraConfig, seconds: float, on_sample: Callable[[Frame], None] | None = None
) -> Stream:
    """With `on_sample`, a file plays as if live."""
    pace = real_time(time.sleep) if on_sample and address.is_file else None
    with VideoSource(address, camera) as source:
        counts = source.counts
        samples = source.samples(pace=pace)
        first = last = next(samples, None)
        if first is None or last is None:
            raise VideoError(f"{address.label} ended the stream before its first picture")
        before, cpu_before = replace(counts), time.process_time()
        # Pairs of media time and I-frames so far, one for each sample at which that count rose.
        rises = [(first.media_time, counts.i_frames)] if first.picture.key_frame else []
        i_frames = counts.i_frames
        for last in samples:
            if on_sample:
                on_sample(last)
            if counts.i_frames > i_frames:
                rises.append((last.media_time, i_frames := counts.i_frames))
            if _seconds_between(first, last, address) >= seconds:
                break
        else:
            if not address.is_file:
                raise VideoError(f"{address.label} ended the stream. It may limit how many viewers it serves")
        cpu_seconds = time.process_time() - cpu_before
    span = max(_seconds_between(first, last, address), 1e-3)
    intervals = [(t2 - t1) / (n2 - n1) for (t1, n1), (t2, n2) in pairwise(rises)]
    return Stream(
        codec=source.codec,
        seconds=span,
        frames_per_second=(counts.decoded - before.decoded) / span,
        bits_per_second=8 * (counts.packet_bytes - before.packet_bytes) / span,
        i_frame_seconds=median(intervals) if intervals else None,
        damaged_frames=counts.damaged,
        decode_cores=(counts.decode_seconds - before.decode_seconds) / span,
        read_cores=cpu_seconds / span,
        last_frame=last,
        warnings=source.warnings,
    )


def _seconds_between(first: Frame, last: Frame, address: Address) -> float:
    """By our own clock when live, since a camera's timestamps may be as wrong as its advertised rate."""
    if address.is_file:
        return last.media_time - first.media_time
    return last.captured_monotonic - first.captured_monotonic


def draw_snapshot(frame: Frame, select: SelectConfig) -> Image.Image:
    """A picture to read coordinates from, with the zones, lines and ignored polygons drawn on it."""
    scale = LONGER_SIDE / max(frame.width, frame.height)
    width, height = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
    image = Image.fromarray(frame.rgb(width, height))
    draw = ImageDraw.Draw(image, "RGBA")
    areas = [(name, polygon, ZONE) for name, polygon in select.zones.items()]
    areas += [(f"ignore {number}", polygon, IGNORED) for number, polygon in enumerate(select.ignore, 1)]
    for name, polygon, colour in areas:
        points = [(x * width, y * height) for x, y in polygon]
        draw.polygon(points, fill=(*colour, 90))
        draw.line([*points, points[0]], fill=colour, width=3)
        xs, ys = zip(*points, strict=True)
        _label(draw, (sum(xs) / len(xs), sum(ys) / len(ys)), " ".join(name.split()), "mm")
    for name, line in select.lines.items():
        first, last = (complex(x * width, y * height) for x, y in line)
        middle = (first + last) / 2
        inward = middle + 1j * (last - first) / abs(last - first) * LONGER_SIDE / 25
        for ends in ((first, last), (middle, inward)):
            draw.line([(each.real, each.imag) for each in ends], fill=ZONE, width=3)
        _label(draw, (inward.real, inward.imag), f"{' '.join(name.split())}: in", "mm")
    for step in range(1, GRID_STEPS):
        share = step / GRID_STEPS
        x, y = round(share * width), round(share * height)
        # A dark line beside each light one shows on snow as well as at night.
        for shift, shade in ((1, (0, 0, 0, 110)), (0, (255, 255, 255, 150))):
            draw.line([(x + shift, 0), (x + shift, height)], fill=shade)
            draw.line([(0, y + shift), (width, y + shift)], fill=shade)
        _label(draw, (x, 4), f"x {share:.1f}", "mt")
        _label(draw, (4, y), f"y {share:.1f}", "lm")
    return image


def _label(draw: ImageDraw.ImageDraw, at: tuple[float, float], text: str, anchor: str) -> None:
    draw.text(at, text, "white", font(16), anchor, stroke_width=2, stroke_fill="black")
