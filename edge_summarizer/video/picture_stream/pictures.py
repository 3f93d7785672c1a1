"""What the pipeline asks of the picture stream: keyframes, and crops of small subjects."""

import logging
from collections import Counter
from dataclasses import replace
from math import inf

from edge_summarizer.arrays import Pixels
from edge_summarizer.memory import trim_heap
from edge_summarizer.samples import Box, Pick
from edge_summarizer.video.frame import Frame
from edge_summarizer.video.picture_stream.finder import Finder
from edge_summarizer.video.picture_stream.miss import Miss
from edge_summarizer.video.picture_stream.moments import LONGEST_OFFSET_SECONDS, Moments
from edge_summarizer.video.picture_stream.tape import Tape

log = logging.getLogger(__name__)

# A crop with fewer pixels across than this is worth decoding for.
SMALL_CROP_PIXELS = 40
# So a view full of small subjects costs only a part of decoding the stream.
CROP_PACKETS_PER_SECOND = 0.3
MOST_SAVED_PACKETS = 90.0
REST_AFTER_SECONDS = 1.5
FIRST_SURVEY_SECONDS, SURVEY_EVERY_SECONDS = 4.0, 60.0
# A light that goes on between two streams' moments can spoil one comparison.
SURVEYS_TO_CONVICT = 2
LONGEST_START_SECONDS = 7.0
REPEAT_LOG_SECONDS = 600.0


class PictureStream:
    """Other threads fill `tape` and `moments`, and may read the counts. The methods are for one thread."""

    def __init__(self, moments: Moments) -> None:
        self.tape = Tape()
        self.finder = Finder(self.tape, moments)
        self.misses: Counter[Miss] = Counter()
        """Keyframes that came from the watched stream."""
        self.crops = 0
        self._saved_packets = MOST_SAVED_PACKETS
        self._first_time: float | None = None
        self._time = self._used_time = self._surveyed_time = -inf
        self._failed_surveys = 0
        self._logged_times: dict[Miss, float] = {}

    @property
    def is_usable(self) -> bool:
        return self.tape.is_flowing and not self._is_convicted

    @property
    def _is_convicted(self) -> bool:
        return self._failed_surveys >= SURVEYS_TO_CONVICT

    @property
    def is_starting(self) -> bool:
        """Whether a few more seconds may give it the pictures that it lacks now."""
        if self.tape.has_failed or self._time - (self._first_time or 0) > LONGEST_START_SECONDS:
            return False
        entries = self.tape.between()
        return not entries or entries[-1].moment - entries[0].moment < LONGEST_OFFSET_SECONDS

    def attend(self, sample: Frame) -> None:
        """Call it with each sample, before the summarizer has it."""
        earned = CROP_PACKETS_PER_SECOND * (sample.time - self._time)
        self._saved_packets, self._time = min(MOST_SAVED_PACKETS, self._saved_packets + earned), sample.time
        if self._first_time is None:
            self._first_time = self._surveyed_time = sample.time
        is_settled = self._is_convicted or (self.finder.view.fit and not self._failed_surveys)
        if sample.time - self._surveyed_time >= (
            SURVEY_EVERY_SECONDS if is_settled else FIRST_SURVEY_SECONDS
        ):
            self._survey(sample)
        if sample.time - self._used_time > REST_AFTER_SECONDS:
            self.finder.replayer.rest()
            trim_heap()
            self._used_time = inf

    def sharpened(self, pick: Pick[Frame]) -> Pick[Frame] | None:
        """The pick with the full-size picture, and with its boxes where they lie in that."""
        found = self._find(pick.sample, pick.box, is_quick=False)
        if isinstance(found, Miss):
            self._count(found)
            return None
        fit = self.finder.view.fit
        assert fit
        subjects = tuple(replace(each, box=fit.box(each.box)) for each in pick.subjects)
        if any(not each.box.area for each in subjects):
            self._count(Miss.OUT_OF_VIEW)
            return None
        return replace(pick, sample=found, box=subjects[0].box if subjects else pick.box, subjects=subjects)

    def sharpened_opening(self, pick: Pick[Frame], latest: Frame) -> Pick[Frame]:
        """The first view comes before this stream does. If it has changed since, `latest` stands in."""
        self._used_time = self._time
        found = self.finder.find_view(pick.sample)
        if isinstance(found, Frame):
            return replace(pick, sample=found)
        return self.sharpened(replace(pick, sample=latest)) or pick

    def crop(self, sample: Frame, box: Box, side: int) -> Pixels | None:
        """None unless the subject is small, and the decoding can be afforded."""
        fit, replayer = self.finder.view.fit, self.finder.replayer
        is_small = max(box.width * sample.width, box.height * sample.height) < SMALL_CROP_PIXELS
        if not (is_small and fit and fit.shown_share(box) > 0.99) or self._is_convicted:
            return None
        if self.finder.packets_for(sample) > self._saved_packets:
            return None
        decoded_before = replayer.decoded
        found = self._find(sample, box, is_quick=True)
        self._saved_packets -= replayer.decoded - decoded_before
        if isinstance(found, Miss):
            return None
        self.crops += 1
        # The search may have found a better fit.
        return found.crop((self.finder.view.fit or fit).box(box), side)

    def _find(self, sample: Frame, box: Box, is_quick: bool) -> Frame | Miss:
        self._used_time = self._time
        found = self.finder.find(sample, box, is_quick)
        if isinstance(found, Frame):
            self._failed_surveys = 0
        return found

    def _survey(self, sample: Frame) -> None:
        """One I-frame now and then, so that a wrong view is reported before a keyframe needs it."""
        self._surveyed_time = self._used_time = sample.time
        settled = self.tape.between(last=sample.captured_monotonic - LONGEST_OFFSET_SECONDS / 2)
        miss = self.finder.survey(sample, [each for each in settled if not each.place.number][-1:])
        if miss in (Miss.OTHER_VIEW, Miss.SMALLER):
            self._failed_surveys += 1
            if self._is_convicted:
                # With a fit, it would pass again as soon as both views are dark.
                self.finder.view.fit = None
                self._say(miss, "The picture stream %s")
        elif miss is None:
            self._failed_surveys = 0

    def _count(self, miss: Miss) -> None:
        self.misses[miss] += 1
        self._say(miss, "A keyframe comes from the watched stream, as the picture stream %s")

    def _say(self, miss: Miss, sentence: str) -> None:
        if self._time - self._logged_times.get(miss, -inf) >= REPEAT_LOG_SECONDS:
            self._logged_times[miss] = self._time
            log.warning(sentence, miss.value)
