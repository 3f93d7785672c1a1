"""What the pipeline asks of the picture stream: keyframes, and crops of small subjects."""

import logging
import threading
import time
from collections import Counter
from dataclasses import replace
from math import inf

from edge_summarizer.arrays import Pixels
from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.memory import trim_heap
from edge_summarizer.samples import WHOLE, Box, Pick
from edge_summarizer.video.address import Address
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.packets import PacketRing
from edge_summarizer.video.picture_stream.search import (
    LONGEST_WAIT_SECONDS,
    MOST_PACKETS_TO_DECODE,
    Fallback,
    PictureSearch,
)
from edge_summarizer.video.picture_stream.thumbnails import KEPT_SECONDS, LONGEST_OFFSET_SECONDS, Thumbnails
from edge_summarizer.video.source import ReadCounts, VideoSource
from edge_summarizer.video.timeline import real_time

log = logging.getLogger(__name__)

# A crop with fewer pixels across than this is worth decoding for.
SMALL_CROP_PIXELS = 40
# Decoding for crops is rationed, or a view full of small subjects would cost as much as the whole stream.
CROP_PACKETS_PER_SECOND = 0.3
MOST_SAVED_PACKETS = 90.0
RELEASE_AFTER_SECONDS = 1.5
FIRST_SURVEY_SECONDS, SURVEY_EVERY_SECONDS = 4.0, 60.0
# A light that goes on between two streams' moments can spoil one comparison.
SURVEYS_TO_REJECT = 2
LONGEST_START_SECONDS = 7.0
REPEAT_LOG_SECONDS = 600.0


class PictureStream:
    """Other threads read from `open`, fill `thumbnails` and read the counts. The rest is for one thread."""

    def __init__(self, thumbnails: Thumbnails, ring: PacketRing | None = None) -> None:
        self.ring = ring or PacketRing(KEPT_SECONDS, MOST_PACKETS_TO_DECODE)
        self.search = PictureSearch(self.ring, thumbnails)
        self.counts = ReadCounts()
        self.has_failed = False
        """Whether a connection has ever been refused or lost."""
        self.fallbacks: Counter[Fallback] = Counter()
        """Keyframes that came from the watched stream."""
        self.crops = 0
        self._saved_packets = MOST_SAVED_PACKETS
        self._first_time: float | None = None
        self._time = self._used_time = self._surveyed_time = -inf
        self._failed_surveys = 0
        self._logged_times: dict[Fallback, float] = {}

    @property
    def is_usable(self) -> bool:
        return self.ring.is_flowing and not self._is_rejected

    @property
    def _is_rejected(self) -> bool:
        return self._failed_surveys >= SURVEYS_TO_REJECT

    @property
    def is_starting(self) -> bool:
        """Whether a few more seconds may give it the pictures that it lacks now."""
        if self.has_failed or self._time - (self._first_time or 0) > LONGEST_START_SECONDS:
            return False
        packets = self.ring.between()
        return not packets or packets[-1].due - packets[0].due < LONGEST_OFFSET_SECONDS

    def open(self, address: Address, camera: CameraConfig) -> VideoSource:
        """The settings that describe the watched stream do not hold for this one."""
        camera = camera.model_copy(update={"decoder": "cpu", "track": None, "fps": None})
        return VideoSource(address, camera, self.counts, self.ring)

    def attend(self, sample: Frame) -> None:
        """Call it with each sample, before the summarizer has it."""
        earned = CROP_PACKETS_PER_SECOND * (sample.time - self._time)
        self._saved_packets, self._time = min(MOST_SAVED_PACKETS, self._saved_packets + earned), sample.time
        if self._first_time is None:
            self._first_time = self._surveyed_time = sample.time
        is_settled = self._is_rejected or (self.search.fit and not self._failed_surveys)
        if sample.time - self._surveyed_time >= (
            SURVEY_EVERY_SECONDS if is_settled else FIRST_SURVEY_SECONDS
        ):
            self._survey(sample)
        if sample.time - self._used_time > RELEASE_AFTER_SECONDS:
            self.search.decoder.release()
            trim_heap()
            self._used_time = inf

    def sharpened(self, pick: Pick[Frame]) -> Pick[Frame] | None:
        """The pick with the full-size picture, and with its boxes where they lie in that."""
        found = self._find(pick.sample, pick.box, is_quick=False)
        if isinstance(found, Fallback):
            self._count(found)
            return None
        fit = self.search.fit
        assert fit
        subjects = tuple(replace(each, box=fit.box(each.box)) for each in pick.subjects)
        box = WHOLE if pick.box == WHOLE and not subjects else fit.box(pick.box)
        # Whoever left or took a thing is only named, and need not be in the picture.
        if not box.area or (not pick.change and any(not each.box.area for each in subjects)):
            self._count(Fallback.OUT_OF_VIEW)
            return None
        return replace(pick, sample=found, box=box, subjects=subjects)

    def sharpened_opening(self, pick: Pick[Frame], latest: Frame) -> Pick[Frame]:
        """The first view comes before this stream does. If it has changed since, `latest` stands in."""
        self._used_time = self._time
        # This search does not wait for packets, since the opening view has waited already.
        found = self.search.look(
            pick.sample, WHOLE, LONGEST_OFFSET_SECONDS, time.monotonic() - LONGEST_WAIT_SECONDS
        )
        if isinstance(found, Frame):
            return replace(pick, sample=found)
        return self.sharpened(replace(pick, sample=latest)) or pick

    def crop(self, sample: Frame, box: Box, side: int) -> Pixels | None:
        """None unless the subject is small, and the decoding can be afforded."""
        fit, decoder = self.search.fit, self.search.decoder
        is_small = max(box.width * sample.width, box.height * sample.height) < SMALL_CROP_PIXELS
        if not (is_small and fit and fit.shown_share(box) > 0.99) or self._is_rejected:
            return None
        if self.search.packets_for(sample) > self._saved_packets:
            return None
        decoded_before = decoder.decoded
        found = self._find(sample, box, is_quick=True)
        self._saved_packets -= decoder.decoded - decoded_before
        if isinstance(found, Fallback):
            return None
        self.crops += 1
        # The search may have found a better fit.
        return found.crop((self.search.fit or fit).box(box), side)

    def _find(self, sample: Frame, box: Box, is_quick: bool) -> Frame | Fallback:
        self._used_time = self._time
        found = (
            self.search.look(sample, box, 0, time.monotonic()) if is_quick else self.search.find(sample, box)
        )
        if isinstance(found, Frame):
            self._failed_surveys = 0
        return found

    def _survey(self, sample: Frame) -> None:
        """Compares one I-frame now and then, so that a wrong view is reported before a keyframe needs it."""
        self._surveyed_time = self._used_time = sample.time
        settled = self.ring.between(last=sample.captured_monotonic - LONGEST_OFFSET_SECONDS / 2)
        cause = self.search.survey_i_frames(sample, settled, most=1)
        if cause in (Fallback.OTHER_VIEW, Fallback.SMALLER):
            self._failed_surveys += 1
            if self._is_rejected:
                # With a fit, it would pass again as soon as both views are dark.
                self.search.fit = None
                self._say(cause, "The picture stream %s")
        elif cause is None:
            self._failed_surveys = 0

    def _count(self, cause: Fallback) -> None:
        self.fallbacks[cause] += 1
        self._say(cause, "A keyframe comes from the watched stream, as the picture stream %s")

    def _say(self, cause: Fallback, sentence: str) -> None:
        if self._time - self._logged_times.get(cause, -inf) >= REPEAT_LOG_SECONDS:
            self._logged_times[cause] = self._time
            log.warning(sentence, cause.value)


def record(source: VideoSource, stopping: threading.Event) -> None:
    """Fills the source's ring from one connection, or from a file played as if live, until either ends."""
    for _ in source.undecoded(real_time(stopping.wait) if source.address.is_file else None):
        if stopping.is_set():
            return


def reworded(problem: Exception) -> str:
    """A source's errors speak of the watched stream's setting."""
    return str(problem).replace("camera.url", "camera.picture_url")
