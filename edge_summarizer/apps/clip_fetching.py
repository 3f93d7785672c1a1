"""`clip` over a link: fetches a visit's segments piece by piece, and cuts them here."""

import shutil
import time
from pathlib import Path

from pydantic import ValidationError
from tqdm import tqdm

from edge_summarizer.apps.clip_links import ClipLink
from edge_summarizer.clips.cutting import cut_segments
from edge_summarizer.clips.segments import CLIPS_FOLDER, list_segments
from edge_summarizer.clips.serving import PieceQuery, VideoReply, VideoRequest, VisitQuery
from edge_summarizer.errors import UserError

# A request is repeated after this long, and then after twice as long each time.
FIRST_REPEAT_SECONDS = 5.0
# It gives up after this long without an answer: at the start, and once the camera has answered.
FIRST_ANSWER_SECONDS, LATER_ANSWER_SECONDS = 30.0, 300.0
LONGEST_REPEAT_SECONDS = 60.0


class _SilenceError(UserError):
    """What has arrived is kept for the next run."""


def fetch_clip(link: ClipLink, query: VisitQuery, out: Path) -> None:
    parts = out.with_name(f".{out.name}.parts")
    try:
        visit, _ = _ask(link, query, FIRST_ANSWER_SECONDS)
        if not (visit.series and visit.segments):
            raise UserError(f"{link.name} lists no video for that visit")
        parts.mkdir(0o700, exist_ok=True)
        (folder := parts / CLIPS_FOLDER / visit.series).mkdir(parents=True, exist_ok=True)
        with tqdm(total=sum(visit.segments.values()), unit="B", unit_scale=True) as bar:
            for name, size in visit.segments.items():
                with (folder / name).open("ab") as file:
                    bar.update(file.tell())
                    while file.tell() < size:
                        piece = PieceQuery(series=visit.series, name=name, offset=file.tell())
                        if not (data := _ask(link, piece, LATER_ANSWER_SECONDS)[1]):
                            raise UserError(f"{link.name} has less of {name} than it listed")
                        bar.update(file.write(data))
                        file.flush()
        listed = [each for each in list_segments(parts, visit.series) if each.path.name in visit.segments]
        cut_segments(listed, visit.periods, out)
    except UserError as error:
        if not isinstance(error, _SilenceError):
            shutil.rmtree(parts, ignore_errors=True)
        raise
    shutil.rmtree(parts)


def _ask(link: ClipLink, query: VisitQuery | PieceQuery, longest_seconds: float) -> tuple[VideoReply, bytes]:
    started = repeat_at = time.monotonic()
    pause = FIRST_REPEAT_SECONDS
    while time.monotonic() - started < longest_seconds:
        if time.monotonic() >= repeat_at:
            link.ask(VideoRequest(video=query).to_json())
            repeat_at, pause = time.monotonic() + pause, min(2 * pause, LONGEST_REPEAT_SECONDS)
        for header, *data in filter(None, link.replies()):
            try:
                reply = VideoReply.model_validate_json(header)
            except ValidationError:
                raise UserError(
                    f"{link.name} does not answer with video. Upgrade the camera's host"
                ) from None
            # Any other is a late answer to a request that was repeated.
            if reply.video == query:
                if reply.error:
                    raise UserError(f"{link.name}: {' '.join(reply.error.split())}")
                return reply, b"".join(data)
    raise _SilenceError(f"{link.name} does not answer. Run this again to carry on from where it stopped")
