"""Writes packets into an MP4 file: as they are, or decoded and encoded again."""

import io
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from fractions import Fraction
from itertools import accumulate, chain
from math import inf
from typing import NamedTuple, cast

import av
from av.container import OutputContainer
from av.packet import PacketSideData, packet_sidedata_type_from_literal
from av.video.reformatter import ColorRange, Colorspace

from edge_summarizer.samples import Polygon
from edge_summarizer.video.decoding import packet_of
from edge_summarizer.video.frame import Frame, Orientation, believable_aspect
from edge_summarizer.video.packets import Packet, StreamFormat
from edge_summarizer.video.replay import GopDecoder

TICKS_PER_SECOND = 90_000
# A pause between two runs is shortened to this.
LONGEST_PAUSE_SECONDS = 1.0
X264 = {"preset": "veryfast", "crf": "23", "bf": "0", "g": "50"}


class Run(NamedTuple):
    """Packets that one decoder takes in a row, from an I-frame on. Their media times are Unix times."""

    format: StreamFormat
    packets: Sequence[Packet]
    orientation: Orientation
    hidden: Sequence[Polygon] = ()

    @property
    def start(self) -> float:
        return self.packets[0].media_time

    @property
    def end(self) -> float:
        return max(packet.media_time for packet in self.packets)


def packets_until(times: Sequence[float], until: float) -> int:
    """How many packets with these times give every picture up to `until`, and leave no hole."""

    def count(limit: float) -> int:
        return max((number for number, time in enumerate(times, 1) if time <= limit), default=0)

    # A B-frame comes after a later picture, which the B-frames that follow it belong before.
    return count(max(times[: count(until)], default=until))


def copy_packets(output: OutputContainer, run: Run, size: tuple[int, int]) -> None:
    """Copied packets keep every pixel, so this is not for a camera with hidden areas."""
    assert not run.hidden
    # PyAV sets rotation and aspect only on a track that it has read, so the packets are muxed twice.
    with av.open(plain := io.BytesIO(), "w", "mp4") as first:
        _mux(first, run, size)
    plain.seek(0)
    with av.open(plain, "r", "mp4") as source:
        stream = output.add_stream_from_template(source.streams.video[0], opaque=True)
        stream.set_display_rotation(-run.orientation.clockwise_degrees)
        if aspect := run.orientation.pixel_aspect:
            stream.codec_context.sample_aspect_ratio = Fraction(aspect).limit_denominator(1000)
        _date(output, run.start)
        for packet in source.demux():
            if packet.size:
                packet.stream = stream
                output.mux(packet)


def _mux(output: OutputContainer, run: Run, size: tuple[int, int]) -> None:
    stream = cast(av.VideoStream, output.add_mux_stream(run.format.codec, width=size[0], height=size[1]))
    stream.time_base = Fraction(1, TICKS_PER_SECOND)
    shown = [round((packet.media_time - run.start) * TICKS_PER_SECOND) for packet in run.packets]
    # RTSP gives no decoding times. They are the presentation times in order, early enough for each B-frame.
    in_order = list(accumulate(sorted(shown), lambda before, ticks: max(ticks, before + 1)))
    delay = max(ticks - own for ticks, own in zip(in_order, shown, strict=True))
    for number, kept in enumerate(run.packets):
        packet = packet_of(kept.data)
        packet.stream, packet.time_base = stream, Fraction(1, TICKS_PER_SECOND)
        packet.pts, packet.dts, packet.is_keyframe = shown[number], in_order[number] - delay, kept.is_i_frame
        packet.duration = max(1, (in_order[-1] - in_order[0]) // max(1, len(shown) - 1))
        if not number and run.format.extradata:
            kind = packet_sidedata_type_from_literal("new_extradata")
            extradata = PacketSideData(kind, len(run.format.extradata))  # type: ignore[call-arg]
            extradata.update(run.format.extradata)
            extradata.to_packet(packet)  # type: ignore[arg-type]
        output.mux(packet)


def frames_of(run: Run, since: float = -inf, until: float = inf) -> Iterator[Frame]:
    """Damaged pictures are left out, since a smear can carry hidden pixels out of their area."""
    decoder = GopDecoder()
    for number, picture in decoder.pictures(run.format, run.packets):
        if picture and since <= (time := run.packets[number].media_time) <= until:
            degrees, aspect = run.orientation
            aspect = aspect or believable_aspect(decoder.pixel_aspect)
            yield Frame(
                picture, time, time, datetime.fromtimestamp(time, UTC), 0, degrees, aspect, run.hidden
            )


def encode_frames(output: OutputContainer, runs: Iterable[Iterable[Frame]]) -> int:
    """As upright H.264 that any browser plays, in the first frame's size. Returns the number of frames."""
    timed = _on_one_timeline(runs)
    if (first := next(timed, None)) is None:
        return 0
    stream = output.add_stream("libx264", options=X264)
    encoder = stream.codec_context
    encoder.width, encoder.height = (max(2, side // 2 * 2) for side in (first[1].width, first[1].height))
    encoder.pix_fmt, encoder.thread_count = "yuv420p", 1
    encoder.colorspace, encoder.color_range = Colorspace.ITU709, ColorRange.MPEG
    encoder.time_base = stream.time_base = Fraction(1, TICKS_PER_SECOND)
    _date(output, first[1].time)
    count = 0
    for seconds, frame in chain([first], timed):
        picture = av.VideoFrame.from_ndarray(frame.rgb(encoder.width, encoder.height), "rgb24").reformat(
            format="yuv420p", dst_colorspace=Colorspace.ITU709, dst_color_range=ColorRange.MPEG, threads=1
        )
        picture.pts, picture.time_base = round(seconds * TICKS_PER_SECOND), encoder.time_base
        output.mux(stream.encode(picture))
        count += 1
    output.mux(stream.encode())
    return count


def _on_one_timeline(runs: Iterable[Iterable[Frame]]) -> Iterator[tuple[float, Frame]]:
    """What an earlier run has shown is left out, and a pause between runs is shortened."""
    seconds, last = 0.0, None
    for frames in runs:
        longest_step = LONGEST_PAUSE_SECONDS
        for frame in frames:
            if last is None or frame.time > last + 0.001:
                seconds += 0 if last is None else min(frame.time - last, longest_step)
                last, longest_step = frame.time, inf
                yield seconds, frame


def _date(output: OutputContainer, time: float) -> None:
    output.metadata["creation_time"] = datetime.fromtimestamp(time, UTC).isoformat()
