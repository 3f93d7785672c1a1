"""Detections from motion alone, since the detector misses cars from above and faint figures at night."""

from edge_summarizer.motion.motion import Motion
from edge_summarizer.motion.regions import Region
from edge_summarizer.samples import REGION_SCORE, TRAVELLER_SCORE, Detection

# The least that a solid thing's measures typically are. Nearly all real subjects are well above them.
SOLID = {"area": 30, "strength": 1.65, "detail": 2.5}
SOLID_LIKENESS = 0.45
# The share of it that is both new since the last sample, and no mere sway of the background.
LEAST_RENEWAL = 0.28
# An upright figure that has walked for this many samples may be much fainter.
FAINT = {"area": 25, "detail": 2.0}
FAINT_SAMPLES = 10
UPRIGHT_ASPECT = 1.6
# Beyond these a blob is light, or the spot that something has left, whose outline is in the background.
THING_LIKENESS, LEAST_OUTLINE = 0.7, 0.9
# What is narrower than this, and runs straight down at this many pixels a second, is a drop or a flake.
DROP_PIXELS, DROP_SPEED = 20, 15


def detect_unnamed(motion: Motion) -> list[Detection]:
    found = []
    for region in motion.regions:
        blob, box, is_figure = region.blob, motion.box(region.blob.rect), walks_upright(region, motion)
        is_faint_figure = is_figure and has_strolled(region)
        is_traveller = region.travels and not is_falling(region) and (is_faint_figure or is_solid(region))
        if box.area and blob.outline > LEAST_OUTLINE and (is_traveller or blob.likeness < THING_LIKENESS):
            score = TRAVELLER_SCORE if is_traveller else REGION_SCORE
            found.append(Detection(box, "person" if is_figure else "other", score))
    return found


def reaches(region: Region, least: dict[str, float]) -> bool:
    return all(region.typical(measure) >= value for measure, value in least.items())


def is_solid(region: Region) -> bool:
    """It hides the background, which light, shadows and swaying leaves do not."""
    is_renewed = region.typical("motion") * region.typical("foreign") >= LEAST_RENEWAL
    return is_renewed and region.typical("likeness") <= SOLID_LIKENESS and reaches(region, SOLID)


def has_strolled(region: Region) -> bool:
    """It has gone mostly sideways for a while. A drop with its trail is upright too, but it creeps down."""
    way = sum(point.move for point in region.path)
    return len(region.path) >= FAINT_SAMPLES and abs(way.real) > abs(way.imag) and reaches(region, FAINT)


def is_falling(region: Region) -> bool:
    down, across = region.velocity.imag, abs(region.velocity.real)
    return down > max(2 * across, DROP_SPEED) and region.blob.rect.width < DROP_PIXELS


def walks_upright(region: Region, motion: Motion) -> bool:
    """A car that is just coming in is upright too, so the sides of the picture must be clear."""
    rect = region.blob.rect
    is_whole = rect.left > 1 and rect.right < motion.size[0] - 1
    is_slow = abs(region.velocity) < 2 * rect.height
    return is_whole and is_slow and region.typical("aspect") > UPRIGHT_ASPECT
