"""Stored pictures made small: one as a thumbnail, or many on a sheet."""

import io
import math
from collections.abc import Sequence
from functools import cache
from importlib.metadata import distribution
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont, ImageOps

from edge_summarizer.files import free_name, write_whole
from edge_summarizer.review.words import short_date
from edge_summarizer.store.catalog import read_catalog
from edge_summarizer.store.erasure import SHEET_NAME
from edge_summarizer.store.picture import Picture

TILE_WIDTH = 480
# A full contact sheet of the large ones would take 75 MB to draw.
SMALL_TILE_WIDTH = 300
MAX_COLUMNS = 6
MAX_TILES = 120
MARGIN = 10
LABEL_HEIGHT = 30
TITLE_HEIGHT = 52
BACKGROUND, TEXT, BOX, WITHHELD = "#14171c", "#e8eaed", "#ffc53d", "#9aa3af"


def write_contact_sheet(folder: Path, series: str | None = None, camera: str | None = None) -> Path | None:
    """Draws a folder's keyframes, or a series' or a camera's, into a new file there. None without any."""
    if not (folder / "pictures").is_dir():
        return None
    with read_catalog(folder) as catalog:
        ids = catalog.ids_of_camera(camera) if camera and not series else catalog.ids_of_series(series)
        tiles = min(len(ids), MAX_TILES)
        pictures = catalog.pictures([ids[place * len(ids) // tiles] for place in range(tiles)])
    if not pictures:
        return None
    cameras = ", ".join(dict.fromkeys(picture.header.camera for picture in pictures))
    amount = f"{tiles} of {len(ids)}" if tiles < len(ids) else str(tiles)
    path = free_name(folder / SHEET_NAME)
    days = {picture.local_time.date() for picture in pictures if picture.is_dated}
    period = " to ".join(map(str, sorted({min(days), max(days)}))) if days else ""
    title = f"{cameras}{period and ', '}{period}: {amount} keyframe{'s' * (len(ids) > 1)}"
    width = TILE_WIDTH if tiles <= MAX_COLUMNS**2 else SMALL_TILE_WIDTH
    write_whole(path, draw_sheet(pictures, title, has_days=len(days) > 1, width=width))
    return path


def draw_sheet(
    pictures: Sequence[Picture],
    title: str,
    image_format: str = "JPEG",
    has_days: bool = False,
    width: int = TILE_WIDTH,
    has_cameras: bool = False,
    note: str = "",
) -> bytes:
    columns = max(2, min(MAX_COLUMNS, math.ceil(math.sqrt(len(pictures)))))
    rows = math.ceil(len(pictures) / columns)
    tallest = max((picture.header.height / picture.header.width for picture in pictures), default=1)
    tile_height = max(1, round(width * min(tallest, 16 / 9)))
    step_x, step_y = width + MARGIN, tile_height + LABEL_HEIGHT + MARGIN
    top = TITLE_HEIGHT + LABEL_HEIGHT * bool(note)
    sheet = Image.new("RGB", (MARGIN + columns * step_x, top + rows * step_y), BACKGROUND)
    ImageDraw.Draw(sheet).text((MARGIN, 14), " ".join(title.split()), TEXT, font(22))
    if note:
        ImageDraw.Draw(sheet).text((MARGIN, TITLE_HEIGHT), " ".join(note.split()), BOX, font(17))
    has_cameras = has_cameras or len({picture.header.camera for picture in pictures}) > 1
    for place, picture in enumerate(pictures):
        where = [" ".join(picture.header.camera.split())] * has_cameras
        where += [short_date(picture.local_time)] * has_days
        tile = _draw_tile(picture, width, tile_height, where)
        row, column = divmod(place, columns)
        sheet.paste(tile, (MARGIN + column * step_x, top + row * step_y))
    encoded = io.BytesIO()
    sheet.save(encoded, image_format, quality=85)
    return encoded.getvalue()


def _draw_tile(picture: Picture, width: int, height: int, where: list[str]) -> Image.Image:
    tile = Image.new("RGB", (width, height + LABEL_HEIGHT), BACKGROUND)
    image, header = with_boxes(picture, width, height), picture.header
    tile.paste(image, ((width - image.width) // 2, (height - image.height) // 2))
    number = f"#{picture.header.sequence}" if picture.header.sequence else "withheld"
    label = "   ".join([*where, picture.moment, number, f"{picture.caption} {header.score:.2f}"])
    ImageDraw.Draw(tile).text(
        (0, height + 6),
        label,
        TEXT if picture.header.sequence else WITHHELD,
        font(6 + width // 48),
    )
    return tile


def with_boxes(picture: Picture, width: int, height: int) -> Image.Image:
    image = shrink(picture.path, width, height)
    for box in picture.boxes:
        left, right = sorted(edge * (image.width - 1) for edge in box[0::2])
        top, bottom = sorted(edge * (image.height - 1) for edge in box[1::2])
        ImageDraw.Draw(image).rectangle((left, top, right, bottom), outline=BOX, width=2)
    return image


@cache
def font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's, because Pillow's own has no letters beyond ASCII."""
    # Importing Matplotlib would be slow, and prints warnings for a service's user, who has no home folder.
    path = distribution("matplotlib").locate_file("matplotlib/mpl-data/fonts/ttf/DejaVuSans.ttf")
    return ImageFont.truetype(str(path), size)


def shrink(path: Path, width: int, height: int) -> Image.Image:
    """The JPEG fitted into this size, or words on grey if it is gone or damaged."""
    if image := _decode(path, width):
        return ImageOps.contain(image, (width, height))
    image = Image.new("RGB", (width, height), "#3a404a")
    ImageDraw.Draw(image).text(
        (width / 2, height / 2), "Missing or damaged", TEXT, font(1 + width // 16), "mm"
    )
    return image


def is_readable(path: Path) -> bool:
    return _decode(path, 1) is not None


def _decode(path: Path, least_width: int) -> Image.Image | None:
    try:
        with Image.open(path, formats=["JPEG"]) as image:
            image.draft("RGB", (least_width, least_width * image.height // image.width or 1))
            return image.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError):
        return None


def thumbnail(picture: Picture, side: int) -> bytes:
    """A JPEG whose longer side is at most this."""
    header, encoded = picture.header, io.BytesIO()
    shrink(picture.path, min(side, header.width), min(side, header.height)).save(encoded, "JPEG", quality=80)
    return encoded.getvalue()
