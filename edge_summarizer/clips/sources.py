"""Where the video of a folder that `summarize` wrote lies: in the files that it read."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Literal
from urllib.parse import unquote_to_bytes

from pydantic import AwareDatetime, ValidationError

from edge_summarizer.clips.segments import CLIPS_FOLDER
from edge_summarizer.config.schema import CameraConfig, Config
from edge_summarizer.files import append_line
from edge_summarizer.messages.message import OpenModel
from edge_summarizer.video.recordings import Recording

SOURCES_NAME = "files.jsonl"
READING_KEYS = {"rotation", "pixel_aspect", "fps", "track"}


class SourceFile(OpenModel):
    """A visit lies in it at the visit's time less `start`."""

    format: Literal[1] = 1
    uri: str
    """A path need not be UTF-8, as JSON must be, so it is percent-encoded."""
    fingerprint: str
    start: AwareDatetime
    seconds: float
    camera: dict[str, int | float]
    """The settings with which it was read."""
    hidden: list[list[tuple[float, float]]]

    @property
    def path(self) -> Path:
        return Path(os.fsdecode(unquote_to_bytes(self.uri.removeprefix("file://"))))

    @property
    def settings(self) -> CameraConfig:
        return CameraConfig.model_validate({"url": ""} | self.camera)


def note_source(folder: Path, series: str, recording: Recording, config: Config) -> None:
    """A pipe cannot be read again, and is not noted."""
    if (video := recording.file).fingerprint:
        note = SourceFile(
            uri=video.path.resolve().as_uri(),
            fingerprint=video.fingerprint,
            start=recording.start,
            seconds=video.seconds,
            camera=config.camera.model_dump(include=READING_KEYS, exclude_none=True),
            hidden=config.picture.hide,
        )
        append_line(folder / CLIPS_FOLDER / series / SOURCES_NAME, note.to_json())


def list_sources(folder: Path, series: str) -> list[SourceFile]:
    found = []
    with suppress(FileNotFoundError), (folder / CLIPS_FOLDER / series / SOURCES_NAME).open("rb") as file:
        for line in file:
            # A crash can cut a line short.
            with suppress(ValidationError):
                found.append(SourceFile.model_validate_json(line))
    return found
