"""Every config key, with its default."""

from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, ByteSize, ConfigDict, Field

Backbone = Literal["resnet152", "resnet50", "resnet18"]
Device = Literal["auto", "cuda", "cpu"]
Fraction = Annotated[float, Field(ge=0, le=1)]
Polygon = Annotated[list[tuple[Fraction, Fraction]], Field(min_length=3)]


class Section(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, hide_input_in_errors=True)


class CameraConfig(Section):
    url: str = Field(repr=False)
    name: str = "camera"
    username: str | None = None
    password_file: Path | None = None
    transport: Literal["tcp", "udp"] = "tcp"
    decoder: Literal["cpu", "cuda"] = "cpu"
    rotation: Literal[0, 90, 180, 270] | None = None
    pixel_aspect: float | None = Field(None, gt=0)


class ModelConfig(Section):
    backbone: Backbone = "resnet152"
    weights: Path | None = None
    device: Device = "auto"
    precision: Literal["auto", "float"] = "auto"
    threads: int = Field(1, ge=1)
    gpu_memory: ByteSize = ByteSize(10**9)
    cache_dir: Path | None = None


class SelectConfig(Section):
    sensitivity: Fraction = 0.5
    ignore: list[Polygon] = []


class BudgetConfig(Section):
    keyframes_per_hour: int | None = Field(None, ge=1)
    bytes_per_hour: ByteSize | None = None


class PictureConfig(Section):
    max_side: int | None = Field(None, ge=16)
    jpeg_quality: int = Field(85, ge=1, le=100)


class PublishConfig(Section):
    endpoint: str = "tcp://127.0.0.1:5555"
    catch_up_endpoint: str | None = None
    secret_key_file: Path | None = None
    allowed_keys: list[str] = []
    insecure: bool = False


class MetricsConfig(Section):
    listen: str = "127.0.0.1:9555"


class FinetuneConfig(Section):
    enabled: bool = True
    idle_seconds: float = Field(60, gt=0)


class RetentionConfig(Section):
    days: float = Field(30, gt=0)
    size: ByteSize = ByteSize(2 * 10**9)


class Config(Section):
    camera: CameraConfig
    model: ModelConfig = ModelConfig()
    select: SelectConfig = SelectConfig()
    budget: BudgetConfig = BudgetConfig()
    picture: PictureConfig = PictureConfig()
    publish: PublishConfig = PublishConfig()
    metrics: MetricsConfig = MetricsConfig()
    finetune: FinetuneConfig = FinetuneConfig()
    retention: RetentionConfig = RetentionConfig()
    state_dir: Path
