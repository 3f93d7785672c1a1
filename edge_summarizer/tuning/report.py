"""What a tuning run learned from, and what that changed, in words for the camera's owner."""

from pydantic import AliasChoices, BaseModel, Field


class BeforeAndAfter(BaseModel):
    """On visits that the run did not train on: under the factory policy, and under the tuned one."""

    before: float
    after: float


class TuningReport(BaseModel):
    visits: int
    events: int
    hours: float
    routine_score: BeforeAndAfter | None
    unusual_score: BeforeAndAfter | None
    # Release 0.1.0 stored it under the second name.
    nuisance_pictures: BeforeAndAfter | None = Field(
        validation_alias=AliasChoices("nuisance_pictures", "junk_pictures")
    )

    def sentences(self) -> list[str]:
        span = f"{self.hours:.1f} hours" if self.hours >= 1 else f"{self.hours * 60:.0f} minutes"
        lines = [f"It was tuned from {self.visits} visits in {self.events} events, over {span} of watching."]
        for change, words in (
            (
                self.routine_score,
                "It scores routine pictures {after:.2f}, where a new camera gives {before:.2f}.",
            ),
            (
                self.unusual_score,
                "It scores unusual ones {after:.2f}, where a new camera gives {before:.2f}.",
            ),
            (
                self.nuisance_pictures,
                "In a trial, nuisances got {after:.0f} pictures in place of {before:.0f}.",
            ),
        ):
            lines += [words.format(**dict(change))] if change else []
        return lines
