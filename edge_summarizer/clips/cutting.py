"""`clip`: one visit's video as a file that any browser or phone plays."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import chain, groupby, pairwise
from pathlib import Path

import av
from av.container import OutputContainer

from edge_summarizer.clips.mp4 import (
    LONGEST_PAUSE_SECONDS,
    Run,
    copy_packets,
    encode_frames,
    frames_of,
    packets_until,
)
from edge_summarizer.clips.segments import Period, Segment
from edge_summarizer.clips.sources import SourceFile, list_sources
from edge_summarizer.clips.visits import find_segments, find_visit
from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.errors import UserError
from edge_summarizer.files import FILE_MODE, drafting
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.frame import Orientation
from edge_summarizer.video.listing import fingerprint
from edge_summarizer.video.packets import PacketRef, PacketRing
from edge_summarizer.video.source import VideoSource

# A copy begins at an I-frame. If that lies further ahead of the wanted start, the video is encoded again.
LONGEST_LEAD_SECONDS = 3.0


def cut_from_folder(folder: Path, subject: int, camera: str | None, series: str | None, out: Path) -> None:
    stored = find_visit(folder, subject, camera, series)
    if sources := list_sources(folder, stored.series):
        # Some containers lack the timestamps that a copy needs.
        _write(runs_in_sources(sources, stored.periods), out, may_copy=False)
    else:
        cut_segments(find_segments(folder, stored), stored.periods, out)


def cut_segments(segments: Sequence[Segment], periods: Sequence[Period], out: Path) -> None:
    _write(runs_in_segments(segments, periods), out, may_copy=True)


def runs_in_segments(segments: Sequence[Segment], periods: Sequence[Period]) -> list[tuple[Run, Period]]:
    return [
        (run, period)
        for period in periods
        for segment in segments
        if segment.overlaps(*period)
        for run in _read_segment(segment, period)
    ]


def runs_in_sources(sources: Sequence[SourceFile], periods: Sequence[Period]) -> list[tuple[Run, Period]]:
    runs = []
    for since, until in periods:
        for source in sources:
            if (start := source.start.timestamp()) <= until and start + source.seconds >= since:
                if not (source.path.is_file() and fingerprint(source.path) == source.fingerprint):
                    raise UserError(f"The visit lies in {source.path}, which is gone or has changed")
                found = _read(source.path, start, (since, until), source.settings)
                runs += [(run._replace(hidden=source.hidden), (since, until)) for run in found]
    return runs


def _read_segment(segment: Segment, period: Period) -> list[Run]:
    try:
        return list(_read(segment.path, segment.start, period, CameraConfig(url="")))
    except VideoError:
        raise UserError(f"{segment.path} is damaged. Delete it to get the rest of the clip") from None


def _read(path: Path, start: float, period: Period, camera: CameraConfig) -> Iterator[Run]:
    """The packets of a period, from the I-frame before it. `start` is the Unix time of the file's first."""
    with VideoSource(Address.of_file(path), camera) as source:
        example = next(source.samples())
    orientation = Orientation(example.clockwise_degrees, example.pixel_aspect)
    kept: list[PacketRef] = []
    with VideoSource(Address.of_file(path), camera, ring=PacketRing(0)) as source:
        for each in filter(None, source.undecoded()):
            time = start + each.gop.packets[each.number].media_time
            if not each.number and time > period[1]:
                break
            if not each.number and time <= period[0]:
                kept.clear()
            kept.append(each)
    for stream, group in groupby(kept, key=lambda each: each.gop.format):
        packets = [gop.packets[number] for gop, number in group]
        packets = [packet._replace(media_time=start + packet.media_time) for packet in packets]
        if count := packets_until([packet.media_time for packet in packets], period[1]):
            yield Run(stream, packets[:count], orientation)


def _write(runs: Sequence[tuple[Run, Period]], out: Path, may_copy: bool) -> None:
    with writing_mp4(out) as output:
        if may_copy and runs and (whole := _joined(runs)) and (size := _size_if_playable(whole)):
            copy_packets(output, whole, size)
        elif not encode_frames(output, (frames_of(run, *period) for run, period in runs)):
            raise UserError("The video of that visit holds no picture that can be decoded")


@contextmanager
def writing_mp4(out: Path) -> Iterator[OutputContainer]:
    try:
        # With its index in front, a browser can play the file while it arrives.
        options = {"movflags": "faststart"}
        with drafting(out) as draft, av.open(f"file:{draft}", "w", "mp4", options) as output:
            draft.touch(FILE_MODE)
            yield output
    except (OSError, av.FFmpegError) as error:
        raise UserError(f"Cannot write {out}: {error.strerror}") from None


def _joined(runs: Sequence[tuple[Run, Period]]) -> Run | None:
    """As one run, if each follows on the last, and the first begins about when it should."""
    first, (since, _) = runs[0]
    follow_on = all(
        (before.format, before.orientation) == (after.format, after.orientation)
        and 0 < after.start - before.end <= LONGEST_PAUSE_SECONDS
        for (before, _), (after, _) in pairwise(runs)
    )
    if not follow_on or first.start < since - LONGEST_LEAD_SECONDS:
        return None
    return first._replace(packets=list(chain.from_iterable(run.packets for run, _ in runs)))


def _size_if_playable(run: Run) -> tuple[int, int] | None:
    """Every browser plays H.264 in 8 bits and 4:2:0, but not all of them stretch its pixels."""
    if run.format.codec != "h264" or run.orientation.pixel_aspect != 1:
        return None
    frame = next(frames_of(run), None)
    if frame and frame.picture.format.name in ("yuv420p", "yuvj420p"):
        return frame.picture.width, frame.picture.height
    return None
