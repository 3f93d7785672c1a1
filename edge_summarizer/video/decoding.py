"""Decodes one packet, and hears what the decoder says of it."""

from typing import NamedTuple, cast

import av
import av.logging

from edge_summarizer.video import damage

# 8K, with the rows that codecs pad it with.
MAX_PIXELS = 8192 * 4352
JPEG_PADDING_BYTES = 1024


class Decoded(NamedTuple):
    pictures: list[av.VideoFrame]
    complained: bool
    lines: list[damage.LogLine]


def decode(decoder: av.VideoCodecContext, packet: "av.Packet[av.VideoStream] | None") -> Decoded:
    """No packet, or an empty one, drains the decoder."""
    result = _try(decoder, packet)
    if result.complained and decoder.name == "mjpeg" and packet is not None and packet.size:
        return _try(decoder, _padded_jpeg(packet))
    return result


def packet_of(data: bytes) -> "av.Packet[av.VideoStream]":
    """A copy, since decoders read beyond a packet's end, where only FFmpeg's own buffers have zeros."""
    packet = av.Packet(len(data))
    packet.update(data)
    return cast("av.Packet[av.VideoStream]", packet)


def new_decoder(codec: str, extradata: bytes | None, width: int, height: int) -> av.VideoCodecContext:
    """On the CPU, and on the caller's thread."""
    decoder = cast(av.VideoCodecContext, av.CodecContext.create(codec, "r"))
    decoder.thread_count, decoder.options = 1, {"max_pixels": str(MAX_PIXELS)}
    # The older codecs leave the size to their container.
    decoder.width, decoder.height = width, height
    if extradata:
        decoder.extradata = extradata
    return decoder


def decodes_on_cpu(like: av.VideoCodecContext, i_frame: "av.Packet[av.VideoStream]") -> bool:
    decoder = new_decoder(like.name, like.extradata, like.width, like.height)
    first, rest = decode(decoder, i_frame), decode(decoder, None)
    return bool(first.pictures or rest.pictures) and not first.complained


def _try(decoder: av.VideoCodecContext, packet: "av.Packet[av.VideoStream] | None") -> Decoded:
    with av.logging.Capture() as lines:
        try:
            pictures = decoder.decode(packet)
        except av.FFmpegError:
            return Decoded([], True, lines)
    return Decoded(pictures, damage.mentions(damage.DECODER_COMPLAINTS, lines), lines)


def _padded_jpeg(packet: "av.Packet[av.VideoStream]") -> "av.Packet[av.VideoStream]":
    """Zeros stand in for the last few bytes, which some cameras leave off every picture.

    They fill a few blocks in the bottom right corner. A picture that lacks more still ends early.
    """
    data = bytes(packet).rstrip(b"\0").removesuffix(b"\xff\xd9") + bytes(JPEG_PADDING_BYTES)
    padded = packet_of(data)
    padded.pts, padded.dts = packet.pts, packet.dts
    return padded
