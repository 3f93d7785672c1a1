"""The keys of a file in configs/paper. The defaults are the paper's, with DR-DSN's where it is silent."""

from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from edge_summarizer.config.document import read_document
from edge_summarizer.config.schema import Section
from edge_summarizer.errors import ConfigError


class Settings(Section):
    inputs: Literal["features", "distances"] = "features"
    cell: Literal["gru", "lstm"] = "gru"
    layers: int = Field(2, ge=1, le=8)
    units: int = Field(256, ge=1, le=4096)
    reward: Literal["paper", "dr-dsn", "priced"] = "paper"
    price: float = Field(0.5, ge=0, allow_inf_nan=False)
    smoothing_picks: float = Field(0, ge=0, le=1000)
    episodes: int = Field(5, ge=1, le=1000)
    length_penalty: float = Field(0.01, ge=0, allow_inf_nan=False)
    epochs: int = Field(70, ge=0)
    learning_rate: float = Field(1e-5, gt=0, le=1)
    decay_every: int = Field(30, ge=1)
    decay: float = Field(0.1, gt=0, le=1)
    weight_decay: float = Field(1e-5, ge=0, le=1)
    seed: int = Field(0, ge=0, lt=2**32)
    bfloat16: bool = False


def read_settings(path: Path) -> Settings:
    try:
        return Settings.model_validate(read_document(path))
    except ValidationError as error:
        first = error.errors()[0]
    if first["type"] == "extra_forbidden":
        raise ConfigError(
            f"{path}: unknown key {first['loc'][0]}. The keys are {', '.join(Settings.model_fields)}"
        )
    raise ConfigError(f"{path}: {first['loc'][0]} {first['msg'].removeprefix('Input ')}")
