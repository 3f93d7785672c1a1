"""From a config file to a checked `Config`."""

import difflib
import os
import re
from pathlib import Path
from typing import Any, TypeVar, get_args

import platformdirs
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from edge_summarizer.config.document import printable, read_document
from edge_summarizer.config.schema import Config
from edge_summarizer.errors import ConfigError

M = TypeVar("M", bound=BaseModel)


def load_config(path: Path) -> Config:
    """The config of one camera. Paths in it are relative to the file."""
    config = _validate(read_document(path), path, default_name=path.stem)
    urls = {key: getattr(config.camera, key) for key in ("url", "picture_url")}
    return _with_camera(
        config, **{key: _located(url, key, path) for key, url in urls.items() if url is not None}
    )


def _located(url: str, key: str, path: Path) -> str:
    if "://" in url:
        return url
    video = path.absolute().parent / os.path.expanduser(url)  # noqa: PTH111  (Path raises)
    if not os.path.exists(video):  # noqa: PTH110  (Path.exists raises for a name that is too long)
        # A URL that lacks its scheme may still hold a password.
        shown = "" if re.search(r"[@=:]", url) else f" ({video})"
        raise ConfigError(f"{path}: camera.{key} is neither a file that exists{shown} nor an rtsp:// address")
    return str(video)


def load_settings(path: Path | None, video: Path | None = None, name: str | None = None) -> Config:
    """For commands that need no camera: the file is optional, and `video` replaces its camera.url.

    Unless the file names the camera, `name` does, or else the video.
    """
    document = read_document(path) if path else {}
    if isinstance(camera := document.setdefault("camera", {}), dict):
        camera["url"] = ""
    stem = name or (video.stem if video else path.stem if path else "")
    name = re.sub(r"[\\\x00-\x1f\x7f\ud800-\udfff]", "_", stem).strip(". ")[:60] or "camera"
    config = _validate(document, path or Path("defaults"), default_name=name)
    return _with_camera(config, url=str(video or ""), picture_url=None)


def _with_camera(config: Config, **changes: str | None) -> Config:
    return config.model_copy(update={"camera": config.camera.model_copy(update=changes)})


def _validate(document: dict[str, Any], path: Path, default_name: str) -> Config:
    if isinstance(camera := document.setdefault("camera", {}), dict):
        camera.setdefault("name", default_name)
    # The default folder depends on the checked name, so a stand-in goes first.
    config = checked(Config, {"state_dir": "."} | document, path)
    if "state_dir" in document:
        return config
    return config.model_copy(update={"state_dir": _default_state_dir(config.camera.name)})


def checked(model: type[M], document: dict[str, Any], path: Path, manual: str = "configuration") -> M:
    """A fault is one line that names its key. `manual` is the page under docs/ that lists the keys."""
    try:
        return model.model_validate(document, context={"folder": path.absolute().parent})
    except ValidationError as error:
        # A misspelt key often explains the other errors.
        first = min(error.errors(), key=lambda details: details["type"] != "extra_forbidden")
    raise ConfigError(f"{path}: {_describe(first, known_keys(model), manual)}")


def _default_state_dir(name: str) -> Path:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return platformdirs.user_state_path("edge-summarizer") / name


def _describe(error: ErrorDetails, known: list[str], manual: str) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{printable(part)}" for part in error["loc"])
    key = "".join(parts).lstrip(".").replace(".[key]", ": this name")
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key {key}. {_suggestion(key, known, manual)}"
        case "missing":
            return f"{key} is missing"
        case "model_type":
            return f"{key} should be a section of indented `key: value` lines, with a space after each colon"
    message = re.sub(r"^(Input|Value error,|List|Tuple|String) ", "", error["msg"]).split(", unable to")[0]
    # The value is never quoted back: a password on the wrong line can become any key's.
    return f"{key} {message}"


def _suggestion(key: str, known: list[str], manual: str) -> str:
    key = re.sub(r"\[\d+\]", "", key)
    name = key.rpartition(".")[2].lower()
    elsewhere = [other for other in known if other.rpartition(".")[2] == name]
    if name == "password":
        file_keys = [other for other in known if other.endswith(".password_file")]
        file_key = f"{key.lower()}_file" if f"{key.lower()}_file" in file_keys else file_keys[0]
        return f"Put the password in a file of its own, and name that in {file_key}"
    if close := elsewhere or difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.75):
        return f"Did you mean {close[0]}?"
    return f"docs/{manual}.md lists the keys"


def known_keys(model: type[BaseModel] = Config, prefix: str = "") -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append(prefix + name)
        for inner in (field.annotation, *get_args(field.annotation)):
            if isinstance(inner, type(BaseModel)):
                keys += known_keys(inner, f"{prefix}{name}.")
    return keys
