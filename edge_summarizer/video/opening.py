"""Opens a file or a camera with the FFmpeg options that suit it."""

import ctypes
from typing import Any

import av
from av.codec.hwaccel import HWAccel
from av.container import InputContainer

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.errors import ConfigError
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError, explain

OPEN_TIMEOUT_SECONDS = 6.0
# FFmpeg reports a stall after twice this time.
READ_TIMEOUT_SECONDS = 4.5
# 8K, with the rows that codecs pad it with.
MAX_PIXELS = 8192 * 4352
# PyAV 18 raises on a tag that is not UTF-8 unless told otherwise. 19 never does, and lacks the argument.
LENIENT_TAGS: dict[str, Any] = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
NVIDIA_DECODER = "libnvcuvid.so.1"


def open_video(address: Address, camera: CameraConfig) -> InputContainer:
    try:
        return av.open(
            address.secret_url,
            options={"max_pixels": str(MAX_PIXELS)} | _protocol_options(address, camera),
            timeout=None if address.is_file else (OPEN_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS),
            hwaccel=gpu_decoder() if camera.decoder == "cuda" else None,
            **LENIENT_TAGS,
        )
    except av.FFmpegError as error:
        failure = explain(error, address, streaming=False)
    except RuntimeError:
        failure = VideoError(f"The GPU cannot decode {address.label}. Set camera.decoder to cpu")
    # Raised out here, so that it does not keep FFmpeg's error, and the password, as its context.
    raise failure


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


def _protocol_options(address: Address, camera: CameraConfig) -> dict[str, str]:
    if address.is_file:
        return {"protocol_whitelist": "file"}
    if not address.label.startswith("rtsp"):
        return {"analyzeduration": "1"}
    return {
        "rtsp_transport": camera.transport,
        # Audio that keeps flowing would hide a stall of the video.
        "allowed_media_types": "video",
        # The session description names the codec. Probing would only delay the first picture.
        "probesize": "32",
        # Without a queue, which is the default over TCP, FFmpeg does not look for missing packets.
        "reorder_queue_size": "2" if camera.transport == "tcp" else "500",
        # A whole I-frame arrives in one burst over UDP.
        "buffer_size": str(4 * 2**20),
    }
