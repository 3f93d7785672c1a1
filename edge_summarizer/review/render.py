"""The templates' environment, shared by the web page and the digest file."""

import base64
from collections.abc import Iterator
from importlib.resources import files

import jinja2

from edge_summarizer.review import timeline, words
from edge_summarizer.review.cameras import local_time
from edge_summarizer.review.sheet import thumbnail


def _style_sheet() -> str:
    return files("edge_summarizer.review").joinpath("static/review.css").read_text(encoding="utf-8")


def _jpeg_url(jpeg: bytes) -> str:
    """An address that holds the picture itself."""
    return f"data:image/jpeg;base64,{base64.b64encode(jpeg).decode()}"


_environment = jinja2.Environment(
    loader=jinja2.PackageLoader("edge_summarizer.review"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
)
_environment.globals.update(
    STATE_NAMES=timeline.STATE_NAMES,
    COLUMNS=timeline.COLUMNS,
    NOTABLE_SECONDS=timeline.NOTABLE_SECONDS,
    KINDS=words.KINDS,
    style_sheet=_style_sheet,
    thumbnail=thumbnail,
)
_environment.filters.update(
    long_date=words.long_date,
    short_date=words.short_date,
    duration=words.duration,
    counted=words.counted,
    jpeg_url=_jpeg_url,
    clock=lambda timestamp, pattern="%H:%M": local_time(timestamp).strftime(pattern),
)


def compile_templates() -> None:
    """Otherwise the first visitor waits for it."""
    for name in _environment.list_templates():
        _environment.get_template(name)


def render(template: str, **values: object) -> str:
    return _environment.get_template(template).render(values)


def render_in_parts(template: str, **values: object) -> Iterator[str]:
    return _environment.get_template(template).generate(values)
