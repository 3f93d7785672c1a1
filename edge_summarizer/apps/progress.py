"""How far `summarize` or `learn` has come through a camera's recordings: on the screen, and on disk."""

import gc
from collections import defaultdict
from collections.abc import Generator, Sequence
from contextlib import closing, suppress
from datetime import datetime
from itertools import accumulate
from pathlib import Path
from typing import Literal, NoReturn

from pydantic import AwareDatetime, ValidationError
from tqdm import tqdm

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.files import append_line
from edge_summarizer.memory import cheap_collections
from edge_summarizer.messages.message import OpenModel
from edge_summarizer.video.playback import Played, follows, play
from edge_summarizer.video.recordings import Recording

FINISHED_NAME = "recordings.jsonl"
BAR_FORMAT = "{l_bar}{bar}| {n:.0f}/{total:.0f} s of video [{elapsed}<{remaining}{postfix}]"


class _Line(OpenModel):
    format: Literal[1] = 1
    camera: str
    fingerprint: str
    stamp: str
    end: AwareDatetime


class Finished:
    """The recordings of one camera that earlier runs finished, by content. Hold the folder's lock."""

    def __init__(self, folder: Path, camera: str) -> None:
        self._path, self._camera = folder / FINISHED_NAME, camera
        self._stamps: dict[str, set[str]] = defaultdict(set)
        self._ends: list[datetime] = []
        with suppress(FileNotFoundError), self._path.open("rb") as file:
            for text in file:
                # A line that a crash cut short only has its file read again.
                with suppress(ValidationError):
                    if (line := _Line.model_validate_json(text)).camera == camera:
                        self._stamps[line.fingerprint].add(_without_zone(line.stamp))
                        self._ends.append(line.end)

    def __contains__(self, recording: Recording) -> bool:
        stamps = self._stamps.get(recording.file.fingerprint, set())
        stamp = _without_zone(recording.file.stamp)
        return bool(stamps & {stamp, ""} if stamp else stamps)

    def leads_into(self, recording: Recording) -> bool:
        return recording.basis != "change" and any(follows(end, recording.start) for end in self._ends)

    def add(self, recording: Recording) -> None:
        """For later runs."""
        video = recording.file
        if not video.fingerprint or recording in self:
            return
        line = _Line(camera=self._camera, fingerprint=video.fingerprint, stamp=video.stamp, end=recording.end)
        append_line(self._path, line.to_json())


def _without_zone(stamp: str) -> str:
    """The date and time as the name has them. Which zone they are in can depend on the host that reads it."""
    return stamp[: len("2026-05-21T17:30:05")]


def progress_bar(total: float) -> "tqdm[NoReturn]":
    """It counts seconds of video."""
    return tqdm(total=total or None, unit=" s", bar_format=BAR_FORMAT if total else None, mininterval=0.5)


def play_in_little_memory(
    recordings: Sequence[Recording], camera: CameraConfig, cores: int | None = None
) -> Generator[Played, None, None]:
    current = recordings[0]
    with cheap_collections(), closing(play(recordings, camera, cores)) as samples:
        for played in samples:
            if played.recording is not current:
                current = played.recording
                # Old decoders and pipelines hold pictures in cycles, which Python is slow to notice.
                gc.collect()
            yield played


def play_with_bar(recordings: Sequence[Recording], camera: CameraConfig) -> Generator[Played, None, None]:
    *offsets, total = accumulate((each.file.seconds for each in recordings), initial=0.0)
    places = {each.file.path: place for place, each in enumerate(recordings)}
    with closing(play_in_little_memory(recordings, camera)) as samples, progress_bar(total) as bar:
        for played in samples:
            place, seconds = places[played.recording.file.path], played.frame.media_time
            if len(recordings) > 1:
                bar.set_postfix_str(f"file {place + 1} of {len(recordings)}", refresh=False)
            bar.update(min(offsets[place] + seconds, total or seconds) - bar.n)
            yield played
        bar.update((total or bar.n) - bar.n)
