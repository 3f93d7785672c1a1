"""Sets up a camera's readers, and says which of their streams its clips come from."""

import logging

from edge_summarizer.clips.recorder import RING_SECONDS, Feed
from edge_summarizer.config.schema import Config
from edge_summarizer.daemon.picture_reader import PictureReader
from edge_summarizer.daemon.reader import Reader
from edge_summarizer.video.address import Address
from edge_summarizer.video.frame import Orientation
from edge_summarizer.video.packets import PacketRing

log = logging.getLogger(__name__)


def new_readers(config: Config) -> tuple[Reader, PictureReader | None]:
    """A stream that clips may come from gets a longer ring."""
    reader = Reader(config.camera, PacketRing(RING_SECONDS) if config.clips else None)
    second = Address.of_picture_stream(config.camera)
    if config.clips and config.clips.stream == "picture" and not _wants_large_clips(config):
        why = "picture.hide is exact only there" if second else "there is no camera.picture_url"
        log.warning("Clips come from the watched stream, since %s", why)
    ring = PacketRing(RING_SECONDS) if _wants_large_clips(config) else None
    return reader, PictureReader(second, config.camera, reader, ring) if second else None


def clip_feed(config: Config, reader: Reader, picture_reader: PictureReader | None) -> Feed:
    """The watched stream stands in until the picture stream has shown the same view, and while it is down."""
    assert reader.ring
    pictures = picture_reader.pictures if picture_reader and _wants_large_clips(config) else None
    if pictures and pictures.is_usable and pictures.search.fit:
        orientation = Orientation(reader.orientation.clockwise_degrees)
        return Feed(pictures.ring, orientation, pictures.search.offset_seconds or 0)
    return Feed(reader.ring, reader.orientation)


def _wants_large_clips(config: Config) -> bool:
    is_asked = config.clips and config.clips.stream == "picture"
    return bool(is_asked and config.camera.picture_url and not config.picture.hide)
