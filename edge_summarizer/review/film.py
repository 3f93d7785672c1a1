"""Draws the shots of a day or a week, and encodes them as one film."""

import logging
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import chain
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageDraw
from tqdm import tqdm

from edge_summarizer.clips.cutting import runs_in_segments, runs_in_sources, writing_mp4
from edge_summarizer.clips.mp4 import encode_frames, frames_of
from edge_summarizer.errors import UserError
from edge_summarizer.review.cameras import CameraRecord, local_time
from edge_summarizer.review.digest import name_of, warn_of_unseen_zones
from edge_summarizer.review.matches import Matches
from edge_summarizer.review.overview import Overview
from edge_summarizer.review.search import Search
from edge_summarizer.review.sheet import BACKGROUND, BOX, TEXT, font, with_boxes
from edge_summarizer.review.shots import Shot, choose_shots
from edge_summarizer.review.stays import moment_of
from edge_summarizer.review.words import counted
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.frame import Frame

log = logging.getLogger(__name__)

FPS = 15
SMALL, LARGE = (640, 360), (1280, 720)


def write_film(cameras: Sequence[CameraRecord], search: Search, seconds: int, out: Path) -> str:
    """Returns its title."""
    matches = Matches(cameras, search)
    warn_of_unseen_zones(matches)
    overview, shots = Overview(matches), choose_shots(matches, seconds)
    title, note = [name_of(cameras), search.dates, search.filters], overview.watched_in_words
    if not shots:
        raise UserError(f"There is nothing to film: {_in_a_row(*title, *overview.verdict, note)}")
    is_large = any(each.match.picture.header.height > SMALL[1] for each in shots)
    screen = FilmScreen(LARGE if is_large else SMALL, note if overview.has_gaps else "")
    pictures = chain.from_iterable(map(screen.play, shots))
    with writing_mp4(out) as output, tqdm(pictures, total=seconds * FPS, unit=" frames") as bar:
        start = shots[0].period[0]
        encode_frames(output, [(_frame(each, start + number / FPS) for number, each in enumerate(bar))])
    return _in_a_row(*title, f"{counted(len(shots), 'shot')} in {seconds} s", note)


class FilmScreen:
    """Each picture lies above a bar with its camera and its time. A `warning` stands at the top of all."""

    def __init__(self, size: tuple[int, int], warning: str) -> None:
        self._size, self._warning = size, warning
        self._bar = size[1] // 15
        self._room = size[0], size[1] - self._bar * (2 if warning else 1)
        self._font = font(self._bar * 5 // 8)

    def play(self, shot: Shot) -> Iterator[Image.Image]:
        picture, count = shot.match.picture, shot.seconds * FPS
        if frames := _video_of(shot):
            shown, image = None, None
            for frame in _resampled(frames, np.linspace(*shot.period, count, endpoint=False).tolist()):
                if image is None or frame is not shown:
                    shown, image = frame, self._labelled(self._fitted(frame), shot, frame.time)
                yield image
        else:
            still = with_boxes(picture, *self._room)
            yield from [self._labelled(still, shot, picture.header.time.timestamp())] * count

    def _fitted(self, frame: Frame) -> Image.Image:
        scale = min(self._room[0] / frame.width, self._room[1] / frame.height)
        return Image.fromarray(
            frame.rgb(*(max(1, round(scale * each)) for each in (frame.width, frame.height)))
        )

    def _labelled(self, image: Image.Image, shot: Shot, time: float) -> Image.Image:
        (width, height), bar, picture = self._size, self._bar, shot.match.picture
        screen = Image.new("RGB", self._size, BACKGROUND)
        screen.paste(image, ((width - image.width) // 2, height - bar - (self._room[1] + image.height) // 2))
        draw, margin, middle = ImageDraw.Draw(screen), bar // 2, height - bar // 2
        who = f"{shot.match.noun} {shot.match.subject}" if shot.match.subject is not None else picture.caption
        draw.text((margin, middle), _in_a_row(picture.header.camera, who), TEXT, self._font, "lm")
        when = f"{local_time(time):%Y-%m-%d %H:%M:%S}" if picture.is_dated else moment_of(picture, time)
        # A long name must not run into the time.
        left = width - 2 * margin - self._font.getlength(when)
        draw.rectangle((left, height - bar, width, height), BACKGROUND)
        draw.text((width - margin, middle), when, TEXT, self._font, "rm")
        draw.text((margin, bar // 2), _in_a_row(self._warning), BOX, self._font, "lm")
        return screen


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


def _frame(image: Image.Image, time: float) -> Frame:
    picture = av.VideoFrame.from_ndarray(np.asarray(image), "rgb24")
    return Frame(picture, time, time, datetime.fromtimestamp(time, UTC), 0)


def _in_a_row(*parts: str) -> str:
    return " · ".join(" ".join(each.split()) for each in parts if each)
