"""The pictures that `notify` makes: one with its subjects marked, a smaller copy, and the test card."""

import io
from collections.abc import Sequence

from PIL import Image, ImageDraw, ImageFont

from edge_summarizer.review.sheet import BACKGROUND, BOX
from edge_summarizer.samples import Box

# This is enough for a phone, and within what every service takes.
LONGEST_SIDE = 1920
# A subject that fills less of the picture's width and height than this gets a close-up.
SMALL_SHARE = 0.2
CLOSE_UP_SHARE = 0.4
CLOSE_UP_MARGIN = 1.4
UNREADABLE = (OSError, ValueError, Image.DecompressionBombError)


def marked(jpeg: bytes, boxes: Sequence[Box]) -> bytes | None:
    """The picture with a frame around each box, and a close-up of the first if it is small."""
    try:
        original = Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("RGB")
    except UNREADABLE:
        return None
    image = original.copy()
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    pen, thickness = ImageDraw.Draw(image), max(2, image.width // 400)
    for box in boxes:
        left, right = sorted(edge * image.width for edge in box[0::2])
        top, bottom = sorted(edge * image.height for edge in box[1::2])
        # The frame lies outside the box, so that it hides nothing of a small subject.
        frame = (left - thickness, top - thickness, right + thickness, bottom + thickness)
        pen.rectangle(frame, outline=BOX, width=thickness)
    if boxes and max(boxes[0].width, boxes[0].height) < SMALL_SHARE:
        _add_close_up(image, original, boxes[0], thickness)
    return _encoded(image)


def _add_close_up(image: Image.Image, original: Image.Image, box: Box, thickness: int) -> None:
    """It goes in the corner that is farthest from the subject."""
    x, y = (box.left + box.right) / 2, (box.top + box.bottom) / 2
    reach = max(8, CLOSE_UP_MARGIN * max(box.width * original.width, box.height * original.height) / 2)
    centre_x = min(max(x * original.width, reach), original.width - reach)
    centre_y = min(max(y * original.height, reach), original.height - reach)
    crop = original.crop((centre_x - reach, centre_y - reach, centre_x + reach, centre_y + reach))
    side = max(1, round(CLOSE_UP_SHARE * min(image.size)))
    left, top = (image.width - side) * (x < 0.5), (image.height - side) * (y < 0.5)
    image.paste(crop.resize((side, side), Image.Resampling.LANCZOS), (left, top))
    ImageDraw.Draw(image).rectangle(
        (left, top, left + side - 1, top + side - 1), outline=BOX, width=thickness
    )


def fitted(jpeg: bytes, most_bytes: int) -> bytes:
    """The JPEG itself if it is small enough, or else a smaller copy. Empty if none will do."""
    if len(jpeg) <= most_bytes:
        return jpeg
    try:
        image = Image.open(io.BytesIO(jpeg), formats=["JPEG"]).convert("RGB")
    except UNREADABLE:
        return b""
    side = min(LONGEST_SIDE, max(image.size))
    while side >= 16:
        image.thumbnail((side, side))
        if len(smaller := _encoded(image)) <= most_bytes:
            return smaller
        side = side * 2 // 3
    return b""


def trial_card() -> bytes:
    """It is drawn, so that a mistyped address shows a stranger nothing."""
    image = Image.new("RGB", (640, 360), BACKGROUND)
    ImageDraw.Draw(image).text((320, 180), "edge-summarizer", BOX, ImageFont.load_default(48), "mm")
    return _encoded(image)


def _encoded(image: Image.Image) -> bytes:
    image.save(jpeg := io.BytesIO(), "JPEG", quality=85)
    return jpeg.getvalue()
