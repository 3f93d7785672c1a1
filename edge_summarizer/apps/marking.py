"""`mark`: from a subject's id to a mark in its camera's learning folder. Each returns what to say."""

from pathlib import Path

from edge_summarizer.errors import UserError
from edge_summarizer.review.similarity import own_pictures
from edge_summarizer.samples import KINDS, Verdict
from edge_summarizer.select.owner_marks import SURE_PERSON
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.tuning.folder import LearningFolder
from edge_summarizer.tuning.mark_file import add_mark, read_marks, remove_marks
from edge_summarizer.tuning.mark_format import StoredMark


def mark_subject(
    state_dir: Path, subject: int, verdict: Verdict, camera: str | None, series: str | None
) -> str:
    header = own_pictures([state_dir], subject, camera, series)[0].header
    with read_catalog(state_dir) as catalog:
        if catalog.origins(header.camera)[header.series] == "subscribe":
            raise UserError(
                f"{state_dir} holds copies, which teach no camera. Name the camera's own state folder"
            )
    listed = header.subjects[0]
    if verdict not in ("matters", "person") and listed.kind == "person" and listed.confidence >= SURE_PERSON:
        raise UserError(
            f"The detector is sure that subject {subject} is a person, and no mark silences or renames one. "
            "To leave a spot out, use select.ignore"
        )
    mark = StoredMark(
        verdict=verdict,
        subject=subject,
        kind=next((each for each in KINDS if each == listed.kind), "other"),
        **header.model_dump(include={"series", "time", "box", "feature", "feature_kind"}),
    )
    add_mark(LearningFolder(state_dir), mark)
    return f"Marked {described(mark)}"


def unmark_subject(state_dir: Path, subject: int, series: str | None) -> str:
    """Its pictures may be gone by now."""
    folder = LearningFolder(state_dir)
    found = [each for each in read_marks(folder) if each.subject == subject and series in (None, each.series)]
    if len(found) > 1:
        raise UserError(f"Several marks have that id: {'; '.join(map(described, found))}. Add --series")
    if not found:
        raise UserError(f"Subject {subject} has no mark")
    remove_marks(folder, found.__contains__)
    return f"Took back the mark on {described(found[0])}"


def list_marks(state_dir: Path) -> list[str]:
    return [described(each) for each in read_marks(LearningFolder(state_dir))]


def described(mark: StoredMark) -> str:
    when = f"{mark.time.astimezone():%Y-%m-%d %H:%M:%S}"
    return f"subject {mark.subject} ({mark.kind}, {when}, series {mark.series}): {mark.words}"
