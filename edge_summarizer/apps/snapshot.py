"""A picture to read `select.ignore` coordinates from, with the polygons already set drawn on it."""

from PIL import Image, ImageDraw, ImageFont

from edge_summarizer.config.schema import Polygon
from edge_summarizer.video.frame import Frame

LONGER_SIDE = 1280
GRID_STEPS = 10
IGNORED = (255, 40, 40)


def draw_snapshot(frame: Frame, ignore: list[Polygon]) -> Image.Image:
    scale = LONGER_SIDE / max(frame.width, frame.height)
    width, height = max(1, round(frame.width * scale)), max(1, round(frame.height * scale))
    image = Image.fromarray(frame.rgb(width, height))
    draw = ImageDraw.Draw(image, "RGBA")
    for number, polygon in enumerate(ignore, 1):
        points = [(x * width, y * height) for x, y in polygon]
        draw.polygon(points, fill=(*IGNORED, 90))
        draw.line([*points, points[0]], fill=IGNORED, width=3)
        xs, ys = zip(*points, strict=True)
        _label(draw, (sum(xs) / len(xs), sum(ys) / len(ys)), f"ignore {number}", "mm")
    for step in range(1, GRID_STEPS):
        share = step / GRID_STEPS
        x, y = round(share * width), round(share * height)
        # A dark line beside each light one shows on snow as well as at night.
        for shift, colour in ((1, (0, 0, 0, 110)), (0, (255, 255, 255, 150))):
            draw.line([(x + shift, 0), (x + shift, height)], fill=colour)
            draw.line([(0, y + shift), (width, y + shift)], fill=colour)
        _label(draw, (x, 4), f"x {share:.1f}", "mt")
        _label(draw, (4, y), f"y {share:.1f}", "lm")
    return image


def _label(draw: ImageDraw.ImageDraw, at: tuple[float, float], text: str, anchor: str) -> None:
    draw.text(at, text, "white", ImageFont.load_default(16), anchor, stroke_width=2, stroke_fill="black")
