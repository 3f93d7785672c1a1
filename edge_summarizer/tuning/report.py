"""What a tuning run learned from, and what that changed, in words for the camera's owner."""

from dataclasses import dataclass

from pydantic import AliasChoices, BaseModel, Field


@dataclass(frozen=True)
class BeforeAndAfter:
    """On visits that the run did not train on: under the factory policy, and under the tuned one."""

    before: float
    after: float


class TuningReport(BaseModel):
    visits: int
    events: int
    hours: float
    view: BeforeAndAfter | None = None
    """The quality of a subject's picture, as a share of its best view."""
    # Release 0.1.0 stored it under the second name.
    nuisance_pictures: BeforeAndAfter | None = Field(
        validation_alias=AliasChoices("nuisance_pictures", "junk_pictures")
    )

    def sentences(self) -> list[str]:
        span = f"{self.hours:.1f} hours" if self.hours >= 1 else f"{self.hours * 60:.0f} minutes"
        lines = [f"It was tuned from {self.visits} visits in {self.events} events, over {span} of watching."]
        if view := self.view:
            lines.append(
                f"In a trial, its pictures were {view.after:.0%} as good as each subject's best view, "
                f"and a new camera's {view.before:.0%}."
            )
        if pictures := self.nuisance_pictures:
            lines.append(f"Nuisances got {pictures.after:.0f} pictures in place of {pictures.before:.0f}.")
        return lines
