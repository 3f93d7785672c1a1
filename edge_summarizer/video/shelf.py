"""Bounds the memory of the samples that wait for the summarizer's decision."""

from weakref import WeakSet

from edge_summarizer.config.schema import PictureConfig
from edge_summarizer.video.frame import Frame

WHOLE_BYTES = 12 * 2**20
# Most of what stirs proves to be nothing within this many samples, and is not worth a JPEG.
LEAST_WHOLE_SAMPLES = 4


class Shelf:
    """Five seconds of 1080p samples take 75 MB. All but a few wait as the JPEG that they may become."""

    def __init__(self, settings: PictureConfig) -> None:
        self._settings = settings
        # Weak, so that it holds just those that the summarizer has not let go of.
        self._whole: WeakSet[Frame] = WeakSet()

    def add(self, frame: Frame) -> None:
        """Call before the summarizer sees `frame`. It must be done with the pixels of the earlier ones."""
        if len(self._whole) > max(LEAST_WHOLE_SAMPLES, WHOLE_BYTES // frame.size_bytes):
            # The newest, since the older ones will make room sooner.
            newest = max(self._whole, key=lambda waiting: waiting.time)
            newest.keep_only_jpeg(self._settings)
            self._whole.remove(newest)
        self._whole.add(frame)
