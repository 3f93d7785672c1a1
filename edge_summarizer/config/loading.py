"""From a config file to a checked `Config`."""

import difflib
import os
import re
from pathlib import Path
from typing import Any

import platformdirs
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from edge_summarizer.config.document import read_document
from edge_summarizer.config.schema import Config
from edge_summarizer.errors import ConfigError


def load_config(path: Path) -> Config:
    """The config of one camera. Paths in it are relative to the file."""
    config = _validate(read_document(path), path, default_name=path.stem)
    url = config.camera.url
    if "://" in url:
        return config
    video = path.absolute().parent / os.path.expanduser(url)  # noqa: PTH111  (Path raises)
    if not os.path.exists(video):  # noqa: PTH110  (Path.exists raises for a name that is too long)
        # A URL that lacks its scheme may still hold a password.
        shown = "" if re.search(r"[@=:]", url) else f" ({video})"
        raise ConfigError(f"{path}: camera.url is neither a file that exists{shown} nor an rtsp:// address")
    return _with_url(config, str(video))


def load_settings(path: Path | None, video: Path | None = None) -> Config:
    """For commands that need no camera: the file is optional, and `video` replaces its camera.url."""
    document = read_document(path) if path else {}
    if isinstance(camera := document.setdefault("camera", {}), dict):
        camera["url"] = ""
    stem = video.stem if video else path.stem if path else ""
    name = re.sub(r"[\\\x00-\x1f\x7f\ud800-\udfff]", "_", stem).strip(". ")[:60] or "camera"
    return _with_url(_validate(document, path or Path("defaults"), default_name=name), str(video or ""))


def _with_url(config: Config, url: str) -> Config:
    return config.model_copy(update={"camera": config.camera.model_copy(update={"url": url})})


def _validate(document: dict[str, Any], path: Path, default_name: str) -> Config:
    if isinstance(camera := document.setdefault("camera", {}), dict):
        camera.setdefault("name", default_name)
    try:
        # The default folder depends on the checked name, so a stand-in goes first.
        config = Config.model_validate(
            {"state_dir": "."} | document, context={"folder": path.absolute().parent}
        )
    except ValidationError as error:
        # A misspelt key often explains the other errors.
        problem = _describe(min(error.errors(), key=lambda details: details["type"] != "extra_forbidden"))
    else:
        if "state_dir" in document:
            return config
        return config.model_copy(update={"state_dir": _default_state_dir(config.camera.name)})
    raise ConfigError(f"{path}: {problem}")


def _default_state_dir(name: str) -> Path:
    if from_systemd := os.environ.get("STATE_DIRECTORY"):
        return Path(from_systemd.split(":")[0])
    return platformdirs.user_state_path("edge-summarizer") / name


def _describe(error: ErrorDetails) -> str:
    key = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in error["loc"]).lstrip(".")
    match error["type"]:
        case "extra_forbidden":
            return f"unknown key {key}. {_suggestion(key)}"
        case "missing":
            return f"{key} is missing"
        case "model_type":
            return f"{key} should be a section of indented `key: value` lines, with a space after each colon"
    message = re.sub(r"^(Input|Value error,|List|Tuple) ", "", error["msg"]).split(", unable to")[0]
    # The value is never quoted back: a password on the wrong line can become any key's.
    return f"{key} {message}"


def _suggestion(key: str) -> str:
    name = key.rpartition(".")[2].lower()
    known = known_keys()
    elsewhere = [other for other in known if other.rpartition(".")[2] == name]
    if name == "password":
        return "Put the password in a file of its own, and name that in camera.password_file"
    if close := elsewhere or difflib.get_close_matches(key.lower(), known, n=1, cutoff=0.75):
        return f"Did you mean {close[0]}?"
    return "docs/configuration.md lists the keys"


def known_keys(model: type[BaseModel] = Config, prefix: str = "") -> list[str]:
    keys = []
    for name, field in model.model_fields.items():
        keys.append(prefix + name)
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            keys += known_keys(field.annotation, f"{prefix}{name}.")
    return keys
