"""A site's mode over time, as `notify` stores it and as it tells an office."""

from typing import Literal

from edge_summarizer.messages.message import Model

Mode = Literal["away", "home", "off"]
FIRST_MODE: Mode = "away"


class ModeChange(Model):
    """Times are Unix seconds. From `until` on, the mode is `then`."""

    time: float
    mode: Mode
    until: float | None = None
    then: Mode = FIRST_MODE
    by: str = ""


class ModeHistory(Model):
    """The latest changes, in the order in which they were made."""

    version: Literal[1] = 1
    changes: tuple[ModeChange, ...] = ()
    is_cut: bool = False
    """Whether earlier changes were left out."""

    def mode_at(self, time: float, now: float) -> Mode:
        for change in reversed(self.changes):
            # A clock that was put back must neither undo a change nor stretch one that was meant to end.
            if change.time > now + 60:
                return change.then if change.until else change.mode
            if change.time <= time:
                return change.then if change.until and time >= change.until else change.mode
        # What may have happened while the site was disarmed must not be told.
        return "off" if self.is_cut else FIRST_MODE

    def with_change(self, mode: Mode, now: float, seconds: float | None, by: str) -> "ModeHistory":
        """A change for a limited time ends in the last mode that was set without a limit."""
        last = self.changes[-1] if self.changes else ModeChange(time=0, mode=FIRST_MODE)
        then = last.then if last.until else last.mode
        change = ModeChange(time=now, mode=mode, until=seconds and now + seconds, then=then, by=by)
        return self.model_copy(update={"changes": (*self.changes, change)})

    def latest(self, count: int) -> "ModeHistory":
        return ModeHistory(changes=self.changes[-count:], is_cut=self.is_cut or len(self.changes) > count)
