"""Every config key, with its default."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BaseModel, ByteSize, ConfigDict, Field

from edge_summarizer.config.values import (
    AnyCase,
    AnySpelling,
    CameraName,
    Composed,
    Degrees,
    Fingerprint,
    Listen,
    LocalPath,
    Ratio,
    ServerAddress,
    Size,
    checked_line,
)

Backbone = Literal["resnet152", "resnet50", "resnet18"]
Device = Literal["auto", "cuda", "cpu"]
Fraction = Annotated[float, Field(ge=0, le=1)]
Polygon = Annotated[list[tuple[Fraction, Fraction]], Field(min_length=3)]
Line = Annotated[list[tuple[Fraction, Fraction]], AfterValidator(checked_line)]
ZoneName = Annotated[str, Field(min_length=1, max_length=64, coerce_numbers_to_str=True), Composed]


class Section(BaseModel):
    model_config = ConfigDict(
        extra="forbid", frozen=True, hide_input_in_errors=True, allow_inf_nan=False, str_strip_whitespace=True
    )


class CameraConfig(Section):
    url: str = Field(repr=False)
    picture_url: str | None = Field(None, repr=False)
    name: CameraName = "camera"
    username: str | None = None
    password_file: LocalPath | None = None
    fingerprint: Fingerprint | None = None
    transport: Annotated[Literal["tcp", "udp"], AnyCase] = "tcp"
    decoder: Annotated[Literal["cpu", "cuda"], AnyCase] = "cpu"
    rotation: Annotated[Literal[0, 90, 180, 270], Degrees] | None = None
    pixel_aspect: Ratio | None = Field(None, ge=0.25, le=4)
    fps: float | None = Field(None, ge=0.001, le=1000)
    track: int | None = Field(None, ge=1)


class ModelConfig(Section):
    backbone: Annotated[Backbone, AnySpelling] = "resnet152"
    weights: LocalPath | None = None
    detector: LocalPath | None = None
    device: Annotated[Device, AnyCase] = "auto"
    precision: Annotated[Literal["auto", "float"], AnyCase] = "auto"
    threads: int = Field(1, ge=1)
    gpu_memory: Size = Field(ByteSize(10**9), ge=10**6)
    cache_dir: LocalPath | None = None
    server: ServerAddress | None = None


class SelectConfig(Section):
    sensitivity: Fraction = 0.5
    ignore: list[Polygon] = []
    zones: dict[ZoneName, Polygon] = Field({}, max_length=32)
    lines: dict[ZoneName, Line] = Field({}, max_length=32)


class BudgetConfig(Section):
    keyframes_per_hour: int | None = Field(None, ge=1)
    bytes_per_hour: Size | None = Field(None, ge=1000)


class PictureConfig(Section):
    max_side: int | None = Field(None, ge=16)
    jpeg_quality: int = Field(85, ge=1, le=100)
    hide: list[Polygon] = []


class PublishConfig(Section):
    endpoint: str | None = None
    catch_up_endpoint: str | None = None
    secret_key_file: LocalPath | None = None
    allowed_keys: list[str] = []
    insecure: bool = False


class MetricsConfig(Section):
    listen: Listen | None = None


class FinetuneConfig(Section):
    enabled: bool = True
    idle_seconds: float = Field(60, gt=0)


class RetentionConfig(Section):
    days: float = Field(30, gt=0)
    size: Size = Field(ByteSize(2 * 10**9), ge=1000)


class ClipsConfig(Section):
    size: Size = Field(ByteSize(2 * 10**9), ge=1000)
    days: float = Field(7, gt=0)
    remote: bool = False
    stream: Annotated[Literal["watched", "picture"], AnyCase] = "watched"


class ControlConfig(Section):
    users: list[Annotated[str, Field(min_length=1, coerce_numbers_to_str=True)]] = []


class Config(Section):
    """All the settings of one camera, checked and with the defaults filled in."""

    camera: CameraConfig
    model: ModelConfig = ModelConfig()
    select: SelectConfig = SelectConfig()
    budget: BudgetConfig = BudgetConfig()
    picture: PictureConfig = PictureConfig()
    publish: PublishConfig = PublishConfig()
    metrics: MetricsConfig = MetricsConfig()
    finetune: FinetuneConfig = FinetuneConfig()
    retention: RetentionConfig = RetentionConfig()
    clips: ClipsConfig | None = None
    control: ControlConfig = ControlConfig()
    log_level: Annotated[Literal["info", "debug"], AnyCase] = "info"
    state_dir: LocalPath
