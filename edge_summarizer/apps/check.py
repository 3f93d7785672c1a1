"""`check`: what the daemon would find, and whether this host keeps up."""

import os
import socket
from collections.abc import Iterator
from pathlib import Path

from PIL.Image import Image

from edge_summarizer.addresses import HostPort
from edge_summarizer.apps.load import Load, measure_load
from edge_summarizer.apps.picture_probe import LEAST_SECONDS, StreamPair, describe_pair, probe_camera
from edge_summarizer.apps.probe import Stream, draw_snapshot
from edge_summarizer.config.schema import Config
from edge_summarizer.delivery.sockets import Access
from edge_summarizer.errors import UserError
from edge_summarizer.files import FILE_MODE
from edge_summarizer.models.loading import Models, load_detector, load_encoder, with_server
from edge_summarizer.video.address import Address

LONG_I_FRAME_SECONDS = 4
# Of the picture stream. With a keyframe in nearly every GOP, each is decoded halfway on average.
DECODED_SHARE_WHEN_BUSY = 0.5


def check_camera(config: Config, snapshot: Path, seconds: float) -> Iterator[tuple[str, str]]:
    """Yields each finding, as a label and a text, once it is known. Raises at the first failure."""
    address = Address.of_camera(config.camera)
    if Address.of_picture_stream(config.camera):
        seconds = max(seconds, LEAST_SECONDS)
    access = Access(config.publish)
    yield "Config", f"valid, for camera {config.camera.name}"
    yield from _check_state_dir(config.state_dir)
    yield from _check_ports([*(each.address for each in access.endpoints), config.metrics.listen])
    yield "Camera", f"{address.label}, watching for {seconds:g} s from its first picture"
    stream, pair = probe_camera(config.camera, seconds)
    yield from _describe_stream(stream)
    if pair:
        yield from describe_pair(pair)
    stream.last_frame.hidden = config.picture.hide
    _save_snapshot(draw_snapshot(stream.last_frame, config.select), snapshot)
    yield "Snapshot", str(snapshot)
    encoder, detector = load_encoder(config.model), load_detector(config.model)
    yield "Provider", f"{encoder.provider}, running {config.model.backbone} in {encoder.precision}"
    yield "Detector", f"{detector.provider}, running {detector.identity} in {detector.precision}"
    models = with_server(Models(encoder, detector), config.model)
    if server := models.server:
        yield (
            "Warning" if server.fault else "Server",
            f"{server.address} {server.fault or 'runs both instead'}",
        )
    yield from _judge_load(config, stream, pair, models)


def _save_snapshot(image: Image, path: Path) -> None:
    try:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, FILE_MODE)) as file:
            image.save(file, "PNG" if path.suffix.lower() == ".png" else "JPEG", quality=90)
    except OSError as error:
        raise UserError(f"Cannot save {path}: {error.strerror}. Name another file with --snapshot") from None


def _check_state_dir(folder: Path) -> Iterator[tuple[str, str]]:
    yield "State", str(folder)
    nearest = next(path for path in (folder, *folder.parents) if os.path.exists(path))  # noqa: PTH110
    if not nearest.is_dir():
        raise UserError(f"state_dir cannot be made, because {nearest} is a file. Choose another folder")
    if not os.access(nearest, os.W_OK):
        yield "Warning", f"this user cannot write to {nearest}. Make sure that the daemon's user can"


def _check_ports(addresses: list[str | None]) -> Iterator[tuple[str, str]]:
    for address in addresses:
        if not address or address.startswith("ipc://"):
            continue
        at = HostPort.parse(address.removeprefix("tcp://"))
        family = socket.AF_INET6 if at.is_ipv6 else socket.AF_INET
        try:
            socket.create_server((at.bare_host.strip("*"), at.port), family=family).close()
        except OSError as error:
            reason = os.strerror(error.errno) if error.errno and error.errno > 0 else "unknown host"
            yield "Warning", f"{address}: {reason}. Unless this camera is running already, choose another"


def _describe_stream(stream: Stream) -> Iterator[tuple[str, str]]:
    yield "Codec", f"{stream.codec}, {stream.bits_per_second / 1e6:.2f} Mbit/s"
    yield "Size", f"{stream.last_frame.width}x{stream.last_frame.height}"
    yield "Frame rate", f"{stream.frames_per_second:.1f} fps, as measured"
    interval = stream.i_frame_seconds
    yield "I-frames", f"every {interval:.2g} s" if interval else f"more than {stream.seconds:.0f} s apart"
    if stream.codec != "mjpeg" and (interval or stream.seconds) > LONG_I_FRAME_SECONDS:
        yield "Warning", "a lost packet can blind the daemon until the next I-frame. Set the camera to 2 s"
    for warning in stream.warnings:
        yield "Warning", warning
    if stream.damaged_frames:
        yield "Warning", f"{stream.damaged_frames} frames were damaged. Use camera.transport tcp, or a cable"


def _judge_load(
    config: Config, stream: Stream, pair: StreamPair | None, models: Models
) -> Iterator[tuple[str, str]]:
    quiet, busy = measure_load(config, models, stream.last_frame, stream.frames_per_second)
    decoding = stream.read_cores
    if pair:
        pictures = DECODED_SHARE_WHEN_BUSY * pair.decoding[1]
        busy = Load(busy.cpu + pictures, busy.elapsed + pictures)
    yield "Load", f"{decoding + quiet.cpu:.2f} of a core when quiet, {decoding + busy.cpu:.2f} when busy"
    # Decoding has a thread of its own, which competes with the pipeline only for a single core.
    shared = decoding if len(os.sched_getaffinity(0)) == 1 else 0
    if max(decoding, shared + quiet.elapsed) >= 1:
        raise UserError("This host cannot keep up with the stream. Use a smaller one, or a lower frame rate")
    if shared + busy.elapsed <= 1:
        yield "Keeps up", "yes"
        return
    advice = "Choose more model.threads, or a GPU"
    yield "Keeps up", f"only when quiet: in a busy scene the detector has to run less often. {advice}"
