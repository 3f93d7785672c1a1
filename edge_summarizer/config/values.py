"""Types for config values, read the way people type them."""

import re
import unicodedata
from contextlib import suppress
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, ByteSize, ValidationInfo

from edge_summarizer.addresses import HOW_TO_WRITE, HostPort

LONGEST_NAME = 64


def _checked_listen(text: str) -> str:
    if not HostPort.parse(text).port:
        raise ValueError(HOW_TO_WRITE)
    return text


def _checked_server(text: str) -> str:
    with suppress(ValueError):
        host, port = HostPort.parse(re.sub(r"(?i)^grpc://", "", text))
        if port and "*" not in host:
            return f"{host}:{port}"
    raise ValueError("should be the gRPC address of a Triton server, such as 127.0.0.1:8001")


def checked_name(name: str) -> str:
    # macOS spells ü as two code points, which would make it another topic and another folder.
    name = unicodedata.normalize("NFC", name)
    if not 0 < len(name) <= LONGEST_NAME or re.search(r"^\.|[/\\\x00-\x1f\x7f]", name):
        raise ValueError(f"should have 1 to {LONGEST_NAME} characters, no slash, and no dot at its start")
    return name


def _beside_config(path: Path, info: ValidationInfo) -> Path:
    folder: Path = (info.context or {}).get("folder", Path())
    if "\0" in str(path):
        raise ValueError("should be a path. Inside double quotes, write a backslash twice")
    try:
        return folder / path.expanduser()
    except RuntimeError:
        raise ValueError("starts with the home folder of an unknown user. For your own, write ~/") from None


def _checked_size(value: Any) -> Any:
    # Left alone, pydantic reads "1,5 GB" as one byte.
    if isinstance(value, str) and not re.fullmatch(r"\s*\d*\.?\d+\s*([kmgt]i?)?b?\s*", value, re.IGNORECASE):
        raise ValueError("should be a size such as 500 MB or 1.5 GB, with no comma")
    return re.sub(r"(?i)([kmgt]i?)\s*$", r"\1B", value) if isinstance(value, str) else value


def _checked_fingerprint(text: str) -> str:
    """Takes it as `check`, OpenSSL and browsers show it."""
    digits = re.sub(r"^sha-?256( fingerprint)?[:= ]|[: ]", "", text.lower())
    if not re.fullmatch(r"[0-9a-f]{64}", digits):
        raise ValueError("should be a certificate's SHA-256 fingerprint, as `edge-summarizer check` shows it")
    return digits


def _lower_case(value: Any) -> Any:
    return value.strip().lower() if isinstance(value, str) else value


def _backbone_name(value: Any) -> Any:
    return re.sub(r"[-_ ]", "", value.lower()) if isinstance(value, str) else value


def _degrees(value: Any) -> Any:
    return int(value) % 360 if isinstance(value, str) and re.fullmatch(r"-?\d+", value) else value


def _ratio(value: Any) -> Any:
    parts = re.fullmatch(r"(\d+) *[:/] *([1-9]\d*)", value) if isinstance(value, str) else None
    return int(parts[1]) / int(parts[2]) if parts else value


AnyCase = BeforeValidator(_lower_case)
AnySpelling = BeforeValidator(_backbone_name)
Composed = AfterValidator(lambda name: unicodedata.normalize("NFC", name))
Degrees = BeforeValidator(_degrees)
Ratio = Annotated[float, BeforeValidator(_ratio)]


def checked_line(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    if len(points) != 2 or points[0] == points[1]:
        raise ValueError("a line is two different points, such as [[0.2, 0.6], [0.7, 0.6]]")
    return points


CameraName = Annotated[str, AfterValidator(checked_name)]
Fingerprint = Annotated[str, AfterValidator(_checked_fingerprint)]
Listen = Annotated[str, AfterValidator(_checked_listen)]
LocalPath = Annotated[Path, AfterValidator(_beside_config)]
ServerAddress = Annotated[str, AfterValidator(_checked_server)]
Size = Annotated[ByteSize, BeforeValidator(_checked_size)]
