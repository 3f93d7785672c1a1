"""The owner's marks, in a file of their own, so that no change of the history's format touches them."""

from collections.abc import Callable
from datetime import datetime

from pydantic import ValidationError

from edge_summarizer.errors import UserError
from edge_summarizer.files import PUBLIC_MODE, write_whole
from edge_summarizer.messages.embedding import expand
from edge_summarizer.select.owner_marks import OwnerMark, OwnerMarks
from edge_summarizer.store.damage import note_damage
from edge_summarizer.tuning.folder import LearningFolder, NewerFormat, read_if_there
from edge_summarizer.tuning.mark_format import MARKS_FORMAT, MarkFile, MarksFormat, StoredMark

# Each is compared with every subject that the detector is not sure of, five times a second.
MOST_MARKS = 200


def read_marks(folder: LearningFolder) -> list[StoredMark]:
    if (data := read_if_there(folder.marks_file)) is None:
        return []
    try:
        if MarksFormat.model_validate_json(data).format > MARKS_FORMAT:
            raise NewerFormat(folder.marks_file)
        return MarkFile.model_validate_json(data).marks
    except ValidationError:
        note_damage(folder.path.parent, f"learning/{folder.marks_file.name}, so no mark is in effect")
        return []


def marks_in_effect(folder: LearningFolder, backbone: str) -> OwnerMarks:
    """Those whose features can be compared with this backbone's."""
    marks = [each for each in read_marks(folder) if each.feature_kind == feature_kind_of(backbone)]
    return OwnerMarks(
        [OwnerMark(each.verdict, each.kind, each.box, expand([each.feature])[0]) for each in marks]
    )


def feature_kind_of(backbone: str) -> str:
    return f"{backbone}-stripes"


def add_mark(folder: LearningFolder, mark: StoredMark) -> None:
    """It takes the place of an earlier one on the same subject."""
    with folder.locked():
        marks = [
            each for each in read_marks(folder) if (each.series, each.subject) != (mark.series, mark.subject)
        ]
        if len(marks) >= MOST_MARKS:
            raise UserError(f"A camera keeps at most {MOST_MARKS} marks. Take one back with --undo")
        _write(folder, [*marks, mark])


def remove_marks(folder: LearningFolder, is_unwanted: Callable[[StoredMark], bool]) -> None:
    if folder.marks_file.exists():
        with folder.locked():
            marks = read_marks(folder)
            # A damaged file may still hold what is to be erased.
            if not marks or any(map(is_unwanted, marks)):
                _write(folder, [each for each in marks if not is_unwanted(each)])


def forget_marks(folder: LearningFolder, since: datetime, until: datetime) -> None:
    remove_marks(folder, lambda mark: since <= mark.time <= until)


def _write(folder: LearningFolder, marks: list[StoredMark]) -> None:
    # After a mark by root, the daemon must still be able to read it. The folder keeps other users out.
    write_whole(folder.marks_file, MarkFile(marks=marks).model_dump_json(indent=1).encode(), PUBLIC_MODE)
