"""Decoding on an NVIDIA GPU."""

import ctypes

import av
from av.codec.hwaccel import HWAccel

from edge_summarizer.errors import ConfigError

NVIDIA_DECODER = "libnvcuvid.so.1"


def gpu_decoder() -> HWAccel:
    """Tried on its own first, because a missing GPU would otherwise look like a fault of the camera."""
    try:
        # FFmpeg loads it only at the first picture, where its absence looks like lost packets.
        ctypes.CDLL(NVIDIA_DECODER)
    except OSError:
        raise ConfigError(
            f"camera.decoder is cuda, but no NVIDIA decoder can be opened: {NVIDIA_DECODER} is missing. "
            "Install the driver's decode library, give a container the video capability, or set it to cpu"
        ) from None
    decoder = HWAccel("cuda", allow_software_fallback=False)
    try:
        av.CodecContext.create("h264", "r", hwaccel=decoder)
    except (av.FFmpegError, RuntimeError):
        raise ConfigError(
            "camera.decoder is cuda, but no NVIDIA decoder can be opened. Check the driver, or set it to cpu"
        ) from None
    return decoder
