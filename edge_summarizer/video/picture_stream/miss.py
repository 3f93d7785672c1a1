from enum import Enum

from edge_summarizer.video.picture_stream.moments import LONGEST_OFFSET_SECONDS


class Miss(Enum):
    """Why there is no picture, as the end of a sentence about the picture stream."""

    DOWN = "was down or late"
    FAR_FROM_I_FRAME = "had no I-frame close before. Set its I-frame interval to 2 s"
    DAMAGED = "was damaged"
    SMALLER = "is the smaller one. Swap camera.url and camera.picture_url"
    OTHER_VIEW = "shows another view than camera.url, and is not used. Check camera.picture_url"
    TOO_PLAIN = "has not yet shown enough detail to be compared"
    OTHER_MOMENT = f"did not show the same moment within {LONGEST_OFFSET_SECONDS:.0f} s"
    OUT_OF_VIEW = "has a narrower view, which left the subject out"
