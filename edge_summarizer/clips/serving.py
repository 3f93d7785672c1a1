"""Answers requests for video on a daemon's catch-up socket. docs/clips.md describes them."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field, ValidationError

from edge_summarizer.clips.segments import CLIPS_FOLDER, Period
from edge_summarizer.clips.visits import find_segments, find_visit
from edge_summarizer.errors import UserError
from edge_summarizer.messages.message import CameraName, Count, Model, SeriesId

# Only one piece is on its way at a time, so a live keyframe waits behind no more than this.
PIECE_BYTES = 2**16

SegmentName = Annotated[str, Field(pattern=r"^-?\d{1,15}_\d{1,15}_-?\d{1,15}\.mp4$")]


class VisitQuery(Model):
    subject: Count
    camera: CameraName | None = None
    series: SeriesId | None = None


class PieceQuery(Model):
    series: SeriesId
    name: SegmentName
    offset: Count


class VideoRequest(Model):
    version: Literal[1] = 1
    video: VisitQuery | PieceQuery


class VideoReply(Model):
    """It repeats the query. A piece's bytes follow as a second frame."""

    version: Literal[1] = 1
    video: VisitQuery | PieceQuery
    error: str | None = None
    series: SeriesId | None = None
    periods: list[Period] = Field(default_factory=list)
    segments: dict[SegmentName, Count] = Field(default_factory=dict)
    """The size of each."""


def answer_video(body: bytes, folder: Path, is_allowed: bool) -> list[bytes] | None:
    """The frames of the reply, or None if this is no request for video."""
    try:
        query = VideoRequest.model_validate_json(body, strict=True).video
    except ValidationError:
        return None
    try:
        if not is_allowed:
            raise UserError("The camera gives no video over a link. Set clips.remote to true in its config")
        if isinstance(query, VisitQuery):
            stored = find_visit(folder, query.subject, query.camera, query.series)
            sizes = {each.path.name: each.path.stat().st_size for each in find_segments(folder, stored)}
            return [
                VideoReply(
                    video=query, series=stored.series, periods=stored.periods, segments=sizes
                ).to_json()
            ]
        with (folder / CLIPS_FOLDER / query.series / query.name).open("rb") as file:
            file.seek(query.offset)
            return [VideoReply(video=query).to_json(), file.read(PIECE_BYTES)]
    except UserError as error:
        # The other end has no use for this host's paths.
        problem = str(error).replace(str(folder), "The camera")
    except FileNotFoundError:
        problem = "A part of the video has just been pruned, erased or replaced. Try again"
    except OSError as error:
        problem = f"The camera cannot read its video: {error.strerror}"
    return [VideoReply(video=query, error=problem).to_json()]
