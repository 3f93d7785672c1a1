"""A camera's learning folder: its tuned policy, and the log of the runs that led to it."""

import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError

from edge_summarizer.errors import UserError
from edge_summarizer.files import PUBLIC_MODE, is_disk_fault, locked, write_whole
from edge_summarizer.select.policy import Policy
from edge_summarizer.shipped.checkpoints import factory_policy, unpack
from edge_summarizer.store.damage import note_damage
from edge_summarizer.tuning.mark_format import MARKS_PATH
from edge_summarizer.tuning.report import TuningReport

log = logging.getLogger(__name__)

# Of every file here. Raise it with the columns of a sighting, the policy's inputs, or the embedding.
FORMAT = 3
Outcome = Literal["accepted", "rejected", "interrupted", "failed"]
MOST_RUNS = 200


class NewerFormat(UserError):
    def __init__(self, path: Path) -> None:
        super().__init__(f"{path} is from a newer release. Upgrade edge-summarizer, or delete its folder")


class TuningRun(BaseModel):
    """One fine-tuning run, or a reset."""

    outcome: Outcome | Literal["reset"]
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    version: int = 0
    """Of the policy in use afterwards."""
    reward_before: float | None = None
    reward_after: float | None = None
    report: TuningReport | None = None

    @property
    def sentence(self) -> str:
        """For the owner. `describe` is for the log."""
        if self.outcome == "rejected" and self.reward_before is None:
            return "There were too few separate events to tune on."
        return {
            "accepted": f"Policy {self.version} was adopted, as it did clearly better in a trial.",
            "rejected": "Tuning found nothing clearly better, so the policy stayed as it was.",
            "interrupted": "Tuning was interrupted.",
            "failed": "Tuning failed. The camera's log says why.",
            "reset": "The policy was reset to the factory's.",
        }[self.outcome]

    def describe(self) -> str:
        has_rewards = self.reward_before is not None and self.reward_after is not None
        rewards = f", reward {self.reward_before:.3f} -> {self.reward_after:.3f}" if has_rewards else ""
        return f"{self.outcome}{rewards}, policy {self.version}"


class Tuned(BaseModel):
    """The policy in use, and what it is good for."""

    format: int = 1
    version: int
    backbone: str
    view: int = 0
    sha256: str
    report: TuningReport | None = None


class Versioned(BaseModel):
    format: int = FORMAT


class RunLog(Versioned):
    tuned: Tuned | None = None
    newest_version: int = 0
    entries: list[TuningRun] = []


class LearningFolder:
    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "learning"
        self.visits_file = self.path / "visits.sqlite"
        self.progress_file = self.path / "progress.pt"
        self.log_file = self.path / "history.json"
        self.marks_file = state_dir / MARKS_PATH
        self.candidate_file = self.path / "candidate.safetensors"

    def run_log(self) -> RunLog:
        if (data := read_if_there(self.log_file)) is None:
            return RunLog()
        try:
            if Versioned.model_validate_json(data).format > FORMAT:
                raise NewerFormat(self.log_file)
            return RunLog.model_validate_json(data)
        except ValidationError:
            self._note_damage(self.log_file)
            return RunLog()

    def policy(self, backbone: str, view: int | None = None) -> Policy:
        """The tuned policy if there is a sound one for this backbone and view, else the factory's."""
        tuned = self.run_log().tuned
        if tuned is None:
            return factory_policy()
        file = self._policy_file(tuned.version)
        data = read_if_there(file) or b""
        if tuned.format != FORMAT:
            log.warning("Policy %d is from an earlier release; using the factory policy", tuned.version)
        elif tuned.backbone != backbone:
            log.warning("Policy %d was tuned for %s; using the factory policy", tuned.version, tuned.backbone)
        elif view not in (None, tuned.view):
            log.info("Policy %d was tuned for another view; using the factory policy", tuned.version)
        elif hashlib.sha256(data).hexdigest() != tuned.sha256:
            self._note_damage(file)
        else:
            return Policy(unpack(data), tuned.version)
        return factory_policy()

    def record(self, entry: TuningRun, backbone: str = "", view: int = 0) -> None:
        """Add to the log. An accepted run's candidate becomes the policy, and a reset removes that."""
        with self.locked():
            runs = self.run_log()
            if entry.outcome == "accepted":
                runs.newest_version += 1
                file = self.candidate_file.replace(self._policy_file(runs.newest_version))
                runs.tuned = Tuned(
                    format=FORMAT,
                    version=runs.newest_version,
                    backbone=backbone,
                    view=view,
                    sha256=hashlib.sha256(file.read_bytes()).hexdigest(),
                    report=entry.report,
                )
            elif entry.outcome == "reset":
                runs.tuned = None
            entry.version = runs.tuned.version if runs.tuned else 0
            runs.format = FORMAT
            runs.entries = [*runs.entries, entry.model_copy(update={"report": None})][-MOST_RUNS:]
            # After a reset by root, the daemon must still be able to read it.
            write_whole(self.log_file, runs.model_dump_json(indent=1).encode(), PUBLIC_MODE)
            for file in set(self.path.glob("policy-*")) - {self._policy_file(entry.version)}:
                file.unlink()
            self.progress_file.unlink(missing_ok=True)

    def windows_files(self) -> list[Path]:
        """What format 1 kept in place of a history."""
        return list(self.path.glob("experience.sqlite*"))

    @contextmanager
    def locked(self) -> Iterator[None]:
        made = [] if self.path.exists() else [self.path]
        with locked(self.path, wait=True):
            # Made by root, the folder or the lock's file would shut the daemon out.
            owner = (self.path.parent if made else self.path).stat()
            for path in (*made, self.path / "lock") if os.geteuid() == 0 else ():
                os.chown(path, owner.st_uid, owner.st_gid, follow_symlinks=False)
            yield

    def _policy_file(self, version: int) -> Path:
        return self.path / f"policy-{version}.safetensors"

    def _note_damage(self, file: Path) -> None:
        note_damage(self.path.parent, f"learning/{file.name}, so the factory policy is in use")


def read_if_there(file: Path) -> bytes | None:
    """None if there is no such file. One that the disk has spoilt reads as empty."""
    try:
        return file.read_bytes()
    except FileNotFoundError:
        return None
    except OSError as error:
        if is_disk_fault(error):
            return b""
        raise
