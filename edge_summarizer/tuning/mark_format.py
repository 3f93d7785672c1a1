"""What the file of marks holds. The review page reads it too, so this needs no video library."""

from pathlib import Path

from pydantic import AwareDatetime, BaseModel

from edge_summarizer.samples import Box, Kind, Verdict

MARKS_PATH = Path("learning", "marks.json")
MARKS_FORMAT = 1


class StoredMark(BaseModel):
    """A verdict, with what one keyframe's header says of the subject."""

    verdict: Verdict
    series: str
    subject: int
    time: AwareDatetime
    kind: Kind
    box: Box
    feature: str
    feature_kind: str

    @property
    def words(self) -> str:
        return {"wrong": "wrong", "matters": "matters"}.get(self.verdict, f"is of the kind {self.verdict}")


class MarksFormat(BaseModel):
    format: int = MARKS_FORMAT


class MarkFile(MarksFormat):
    marks: list[StoredMark] = []
