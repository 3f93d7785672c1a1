"""Draws the shots of a day or a week, and encodes them as one film."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from datetime import UTC, datetime
from functools import lru_cache, partial
from itertools import chain, groupby
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw
from tqdm import tqdm

from edge_summarizer.arrays import Pixels
from edge_summarizer.clips.cutting import runs_in_segments, runs_in_sources, writing_mp4
from edge_summarizer.clips.mp4 import encode_frames, frames_of
from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import CameraRecord, local_time
from edge_summarizer.review.digest import name_of, warn_of_unseen_zones
from edge_summarizer.review.matches import MatchedPicture, Matches
from edge_summarizer.review.overview import Overview
from edge_summarizer.review.search import Search
from edge_summarizer.review.sheet import BACKGROUND, BOX, TEXT, font, with_boxes
from edge_summarizer.review.shots import Shot, choose_shots
from edge_summarizer.review.stays import moment_of
from edge_summarizer.review.words import counted
from edge_summarizer.store.picture import Picture
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.frame import Frame

log = logging.getLogger(__name__)

FPS = 15
LEAST_HEIGHT, MOST_HEIGHT = 360, 720


def write_film(cameras: Sequence[CameraRecord], search: Search, seconds: int, out: Path) -> str:
    """Returns its title."""
    matches = Matches(cameras, search)
    warn_of_unseen_zones(matches)
    overview, shots = Overview(matches), choose_shots(matches, seconds)
    title, note = [name_of(cameras), search.dates, search.filters], overview.watched_in_words
    if not shots:
        raise UserError(f"There is nothing to film: {_in_a_row(*title, *overview.verdict, note)}")
    tallest = max(each.match.picture.header.height for each in shots)
    # Steps of 18 keep both sides of a 16:9 picture even, as the codec needs.
    height = min(max(LEAST_HEIGHT, tallest // 18 * 18), MOST_HEIGHT)
    screen = FilmScreen((height * 16 // 9, height), note if overview.has_gaps else "")
    pictures = chain.from_iterable(map(screen.play, shots))
    with writing_mp4(out) as output, tqdm(pictures, total=seconds * FPS, unit=" frames") as bar:
        encode_frames(output, [_changed_frames(bar, seconds * FPS, shots[0].period[0])])
    return _in_a_row(*title, f"{counted(len(shots), 'shot')} in {seconds} s", note)


class FilmScreen:
    """Each picture lies above a bar with its camera and its time. A `warning` stands at the top of all."""

    def __init__(self, size: tuple[int, int], warning: str) -> None:
        self._size, self._warning = size, warning
        self._bar = size[1] // 15
        self._room = size[0], size[1] - self._bar * (2 if warning else 1)
        self._font = font(self._bar * 5 // 8)

    def play(self, shot: Shot) -> Iterator[Pixels]:
        """One array for each frame of the film. While the picture stays, it is the same array."""
        picture, count = shot.match.picture, shot.seconds * FPS
        backdrop = lru_cache(1)(partial(self._backdrop, shot.match))
        if frames := _video_of(shot):
            times = np.linspace(*shot.period, count, endpoint=False).tolist()
            for _, (frame, *repeats) in groupby(_resampled(frames, times), id):
                pixels = self._on(backdrop(_time_in_words(picture, frame.time)), self._fitted(frame))
                yield from [pixels] * (1 + len(repeats))
        else:
            still, time = np.asarray(with_boxes(picture, *self._room)), picture.header.time.timestamp()
            yield from [self._on(backdrop(_time_in_words(picture, time)), still)] * count

    def _fitted(self, frame: Frame) -> Pixels:
        scale = min(self._room[0] / frame.width, self._room[1] / frame.height)
        return frame.rgb(*(max(1, round(scale * each)) for each in (frame.width, frame.height)))

    def _on(self, backdrop: Pixels, picture: Pixels) -> Pixels:
        (height, width), screen = picture.shape[:2], backdrop.copy()
        left, top = (self._size[0] - width) // 2, self._size[1] - self._bar - (self._room[1] + height) // 2
        screen[top : top + height, left : left + width] = picture
        return screen

    def _backdrop(self, match: MatchedPicture, when: str) -> Pixels:
        (width, height), bar, picture = self._size, self._bar, match.picture
        screen = Image.new("RGB", self._size, BACKGROUND)
        draw, margin, middle = ImageDraw.Draw(screen), bar // 2, height - bar // 2
        who = f"{match.noun} {match.subject}" if match.subject is not None else picture.caption
        draw.text((margin, middle), _in_a_row(picture.header.camera, who), TEXT, self._font, "lm")
        # A long name must not run into the time.
        left = width - 2 * margin - self._font.getlength(when)
        draw.rectangle((left, height - bar, width, height), BACKGROUND)
        draw.text((width - margin, middle), when, TEXT, self._font, "rm")
        draw.text((margin, bar // 2), _in_a_row(self._warning), BOX, self._font, "lm")
        return np.asarray(screen)


def _time_in_words(picture: Picture, time: float) -> str:
    return f"{local_time(time):%Y-%m-%d %H:%M:%S}" if picture.is_dated else moment_of(picture, time)


def _video_of(shot: Shot) -> Iterator[Frame] | None:
    """None if it has no picture that can be decoded."""
    if not shot.span:
        return None
    footage, periods = shot.footage, [shot.period]
    try:
        runs = runs_in_sources(footage.sources, periods) + runs_in_segments(footage.segments, periods)
    except (UserError, VideoError, OSError) as error:
        log.warning("A still stands in for a visit's video: %s", error)
        return None
    frames = chain.from_iterable(frames_of(run, *period) for run, period in runs)
    first = next(frames, None)
    return chain([first], frames) if first else None


def _resampled(frames: Iterator[Frame], times: Sequence[float]) -> Iterator[Frame]:
    """For each time, the last frame that has begun by then. There must be at least one."""
    shown, following = next(frames), next(frames, None)
    for time in times:
        while following and following.time <= time:
            shown, following = following, next(frames, None)
        yield shown


def _changed_frames(pictures: Iterable[Pixels], count: int, start: float) -> Iterator[Frame]:
    """A picture that stays is encoded only once a second. The last two frames fix the film's length."""
    shown = None
    for number, pixels in enumerate(pictures):
        if pixels is not shown or number % FPS == 0 or number >= count - 2:
            shown, time = pixels, start + number / FPS
            picture = av.VideoFrame.from_numpy_buffer(pixels, "rgb24")
            yield Frame(picture, time, time, datetime.fromtimestamp(time, UTC), 0)


def _in_a_row(*parts: str) -> str:
    return " · ".join(" ".join(each.split()) for each in parts if each)
