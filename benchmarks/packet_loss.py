"""Streams a clip through a relay that loses packets, and compares what is passed on with a clean decode.

python -m benchmarks.packet_loss VIDEO
"""

import itertools
import random
import tempfile
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

import av
import click
import cv2
import numpy as np

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.video.address import Address
from edge_summarizer.video.damage import DamageGuard
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.scaling import scaled
from edge_summarizer.video.source import VideoSource
from tests.support.clips import write_clip
from tests.support.relay import Relay
from tests.support.rtsp import MediaMtx, Publisher

SIZE = (640, 360)
COMPARED_SIZE = (160, 90)
FRAMES, FPS, SPEED = 600, 10, 10
SMEARED_GREY_LEVELS = 20
STREAMS = {
    "H.264": {"gop": 20},
    "H.264, intra refresh": {"gop": 20, "params": ":intra-refresh=1:ref=1"},
    "H.265": {"codec": "libx265", "gop": 20},
    "MJPEG": {"codec": "mjpeg"},
}


def losing(one_in: float) -> Callable[[int, bytes], bytes | None]:
    rng = random.Random(0)
    return lambda channel, packet: None if channel == 0 and rng.random() < 1 / one_in else packet


def watch(clip: Path, folder: Path, one_in: float) -> tuple[int, int]:
    """How many samples were passed on, and how many of those match no frame of the clip."""
    with av.open(str(clip)) as container:
        clean = np.stack([scaled(picture, *COMPARED_SIZE, "gray") for picture in container.decode(video=0)])
    seen = []
    with (
        MediaMtx(folder) as server,
        Relay(server.port, losing(one_in)) as relay,
        Publisher(clip, server.url(), speed=SPEED),
        suppress(VideoError),
    ):
        camera = CameraConfig(url=relay.url())
        with VideoSource(Address.of_camera(camera), camera) as source:
            for frame in itertools.takewhile(lambda frame: frame.time < FRAMES / FPS, source.samples()):
                seen.append(scaled(frame.picture, *COMPARED_SIZE, "gray"))
    errors = [min(cv2.norm(picture, other, cv2.NORM_INF) for other in clean) for picture in seen]
    return len(seen), sum(error > SMEARED_GREY_LEVELS for error in errors)


@click.command(help=__doc__)
@click.argument("video", type=click.Path(exists=True))
@click.option("--losses", default=8, help="About how many packets to lose in each minute of video.")
def main(video: str, losses: int) -> None:
    with av.open(video) as container:
        frames = itertools.islice(container.decode(video=0), FRAMES)
        pictures = [scaled(picture, *SIZE, "rgb24") for picture in frames]
    print("| Stream | Unguarded: passed on | smeared | Guarded: passed on | smeared |\n|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        for label, options in STREAMS.items():
            clip = write_clip(folder / "clip.mov", pictures, fps=FPS, **options)
            one_in = (clip.stat().st_size / 1400 + len(pictures) / 2) / losses
            with patch.object(DamageGuard, "passes", lambda self, picture: True):
                unguarded = watch(clip, folder, one_in)
            print(
                "|", " | ".join(map(str, [label, *unguarded, *watch(clip, folder, one_in)])), "|", flush=True
            )


if __name__ == "__main__":
    main()
