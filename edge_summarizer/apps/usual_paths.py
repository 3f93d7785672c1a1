"""Draws the paths in a camera's history over its view. Where many have gone, the lines add up."""

import io
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from edge_summarizer.errors import UserError
from edge_summarizer.select.nuisances import is_protected
from edge_summarizer.select.routine import PastVisit
from edge_summarizer.select.sightings import KINDS, PLACE, SIZE
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.tuning.habits import PLURALS

WIDTH, BLANK_HEIGHT = 960, 540
COLOURS = ((255, 214, 0), (0, 200, 255), (255, 105, 180), (255, 255, 255))
MOST_PATHS, RECENT_PICTURES = 400, 300


def draw_paths(state_dir: Path, visits: Sequence[PastVisit], image_format: str) -> bytes:
    """Each line follows a subject's feet or wheels, and ends in a dot where it was last seen."""
    picture = view_of(state_dir).point(lambda value: round(0.7 * value))
    pen = ImageDraw.Draw(picture, "RGBA")
    paths = [each.rows for each in visits if is_protected(each.rows)][-MOST_PATHS:]
    kinds = [int(rows[-1, KINDS].argmax()) for rows in paths]
    opacity = round(np.interp(len(paths), (10, 200), (220, 60)))
    for rows, kind in zip(paths, kinds, strict=True):
        feet = (rows[:, PLACE] + np.exp(rows[:, SIZE]) * (0, 0.5)) * picture.size
        pen.line(feet.ravel().tolist(), (*COLOURS[kind], opacity), width=2, joint="curve")
        pen.circle(feet[-1].tolist(), 4, (*COLOURS[kind], opacity))
    font = ImageFont.load_default(20)
    for line, kind in enumerate(sorted(set(kinds))):
        words = f"{PLURALS[kind]} ({kinds.count(kind)})"
        pen.text((12, 10 + 26 * line), words, COLOURS[kind], font, stroke_width=2, stroke_fill="black")
    encoded = io.BytesIO()
    picture.save(encoded, image_format, quality=88)
    return encoded.getvalue()


def view_of(state_dir: Path) -> Image.Image:
    """A recent picture, if possible one of the whole view. A folder that only `learn` has filled has none."""
    with suppress(UserError), read_catalog(state_dir) as catalog:
        pictures = catalog.pictures(catalog.ids_of_series(None)[: -RECENT_PICTURES - 1 : -1])
        for each in sorted(pictures, key=lambda each: (each.header.blind, each.header.reason != "scene")):
            with suppress(OSError), Image.open(each.path) as stored:
                return stored.convert("RGB").resize((WIDTH, round(WIDTH * stored.height / stored.width)))
    return Image.new("RGB", (WIDTH, BLANK_HEIGHT), "dimgrey")
