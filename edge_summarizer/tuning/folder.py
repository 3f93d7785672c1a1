"""A camera's learning folder: its tuned policy, and the history of how it came about."""

import fcntl
import hashlib
import logging
import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, Field, ValidationError
from safetensors.numpy import load

from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.summary.policy import Policy

log = logging.getLogger(__name__)

Outcome = Literal["accepted", "rejected", "interrupted", "failed"]
MOST_ENTRIES = 200


class Entry(BaseModel):
    outcome: Outcome | Literal["reset"]
    time: datetime = Field(default_factory=lambda: datetime.now(UTC))
    version: int = 0
    """Of the policy in use afterwards."""
    reward_before: float | None = None
    reward_after: float | None = None

    def describe(self) -> str:
        has_rewards = self.reward_before is not None and self.reward_after is not None
        rewards = f", reward {self.reward_before:.3f} -> {self.reward_after:.3f}" if has_rewards else ""
        return f"{self.outcome}{rewards}, policy {self.version}"


class Tuned(BaseModel):
    version: int
    backbone: str
    sha256: str


class History(BaseModel):
    format: Literal[1] = 1
    tuned: Tuned | None = None
    newest_version: int = 0
    entries: list[Entry] = []


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


class LearningFolder:
    def __init__(self, state_dir: Path) -> None:
        self.path = state_dir / "learning"
        self.experience_file = self.path / "experience.sqlite"
        self.progress_file = self.path / "progress.pt"
        self.history_file = self.path / "history.json"
        self.candidate_file = self.path / "candidate.safetensors"

    def history(self) -> History:
        try:
            return History.model_validate_json(self.history_file.read_bytes())
        except FileNotFoundError:
            return History()
        except ValidationError:
            log.warning("%s is damaged; learning starts again from the factory policy", self.history_file)
            return History()

    def policy(self, backbone: str) -> Policy:
        """The tuned policy if there is a sound one for this backbone, else the factory's."""
        tuned = self.history().tuned
        if tuned and tuned.backbone != backbone:
            log.warning("Policy %d was tuned for %s; using the factory policy", tuned.version, tuned.backbone)
        elif tuned:
            file = self._policy_file(tuned.version)
            data = file.read_bytes() if file.exists() else b""
            if hashlib.sha256(data).hexdigest() == tuned.sha256:
                return Policy(load(data), tuned.version)
            log.warning("%s is damaged; using the factory policy", file)
        return factory_policy()

    def record(self, entry: Entry, backbone: str = "") -> None:
        """Add to the history. An accepted run's candidate becomes the policy, and a reset removes that."""
        with locked(self.path):
            history = self.history()
            if entry.outcome == "accepted":
                history.newest_version += 1
                file = self.candidate_file.replace(self._policy_file(history.newest_version))
                digest = hashlib.sha256(file.read_bytes()).hexdigest()
                history.tuned = Tuned(version=history.newest_version, backbone=backbone, sha256=digest)
            elif entry.outcome == "reset":
                history.tuned = None
            entry.version = history.tuned.version if history.tuned else 0
            history.entries = [*history.entries, entry][-MOST_ENTRIES:]
            unfinished = self.history_file.with_suffix(".new")
            unfinished.write_text(history.model_dump_json(indent=1))
            # After a reset by root, the daemon must still be able to read it.
            unfinished.chmod(0o644)
            unfinished.replace(self.history_file)
            for file in set(self.path.glob("policy-*")) - {self._policy_file(entry.version)}:
                file.unlink()
            self.progress_file.unlink(missing_ok=True)

    def _policy_file(self, version: int) -> Path:
        return self.path / f"policy-{version}.safetensors"
