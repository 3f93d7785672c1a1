"""Bounds the memory of the samples that wait for the summarizer's decision."""

from collections.abc import Sequence

from edge_summarizer.config.schema import PictureConfig
from edge_summarizer.video.frame import Frame

WHOLE_BYTES = 12 * 2**20
# Most of what stirs proves to be nothing within this many samples, and is not worth a JPEG.
LEAST_WHOLE_SAMPLES = 5


def shelve(waiting: Sequence[Frame], settings: PictureConfig) -> None:
    """Five seconds of 1080p samples take 75 MB. All but a few wait as the JPEG that they may become.

    The summarizer must be done with their pixels.
    """
    whole = sorted((frame for frame in waiting if frame.is_whole), key=lambda frame: frame.time)
    room = max(LEAST_WHOLE_SAMPLES, WHOLE_BYTES // whole[0].size_bytes) if whole else 0
    # The newest, since the older ones will make room sooner.
    for frame in whole[room:]:
        frame.keep_only_jpeg(settings)
