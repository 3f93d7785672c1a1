"""A stored picture, as its readers see it."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

from edge_summarizer.messages.message import Header, caption
from edge_summarizer.samples import Box
from edge_summarizer.store.records import PictureRecord


@dataclass(frozen=True)
class Picture:
    """A keyframe or a withheld picture, as it lies in a folder."""

    id: int
    header: Header
    folder: Path
    path: Path
    is_from_file: bool
    record: PictureRecord

    @cached_property
    def local_time(self) -> datetime:
        return self.header.time.astimezone()

    @cached_property
    def caption(self) -> str:
        return caption(self.header)

    @property
    def boxes(self) -> list[Box]:
        """One for each subject, or else where the activity is. A left or taken thing has the only one."""
        header = self.header
        if header.frames_a_thing:
            return [header.box]
        return [each.box for each in header.subjects] or ([header.box] if header.reason == "activity" else [])

    @property
    def is_dated(self) -> bool:
        """Whether its time can be trusted, which a file's last change cannot."""
        return not self.is_from_file or getattr(self.header, "dated_by", "change") != "change"

    @property
    def file_name(self) -> str:
        """One that every system can save, that sorts by camera and time, and that ends in its number."""
        camera = re.sub(r"[^\w-]+", "_", self.header.camera)[:60]
        return f"{camera}_{self.local_time:%Y-%m-%d}_{self.moment.replace(':', '-')}_{self.path.name}"

    @cached_property
    def moment(self) -> str:
        """The local time of day, or else the place in the video file."""
        if self.is_dated:
            return f"{self.local_time:%H:%M:%S}"
        minutes, tenths = divmod(round(self.header.media_time * 10), 600)
        return f"{minutes // 60}:{minutes % 60:02d}:{tenths / 10:04.1f}"
