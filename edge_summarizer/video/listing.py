"""Finds the videos among files and folders, each once, and of one channel."""

import hashlib
import logging
import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from edge_summarizer.config.schema import CameraConfig
from edge_summarizer.errors import UserError
from edge_summarizer.video.address import Address
from edge_summarizer.video.failures import VideoError
from edge_summarizer.video.names import ParsedName, is_numbered, read_name
from edge_summarizer.video.source import VideoSource

log = logging.getLogger(__name__)

# FFmpeg would play pictures, text and playlists too.
NOT_VIDEO = re.compile(r"\.(jpe?g|png|bmp|gif|webp|tiff?|txt|nfo|log|xml|json|ini|idx|m3u8?)", re.IGNORECASE)
MOST_NAMED_STRAYS = 10
FINGERPRINT_BYTES = 2**16


class VideoFile(NamedTuple):
    """A file that opens as a video, and what it says of itself."""

    path: Path
    name: ParsedName
    fingerprint: str
    """The same for every copy. A pipe has none."""
    seconds: float
    tagged: datetime | None

    @property
    def stamp(self) -> str:
        """The time in its name, if there is one."""
        return next((time.isoformat() for time in self.name.readings.values()), "")


def is_one_file(paths: Sequence[Path]) -> bool:
    return len(paths) == 1 and not os.path.isdir(paths[0])  # noqa: PTH112  (Path raises)


def list_videos(paths: Sequence[Path], camera: CameraConfig, output: Path) -> list[VideoFile]:
    """In the order of their names. Of several, those that cannot be read are named and left out."""
    if is_one_file(paths):
        return [_examine(paths[0], camera)]
    videos: list[VideoFile] = []
    strays: dict[str, list[Path]] = defaultdict(list)
    for path in sorted(_walk(paths, output), key=_natural_order):
        if NOT_VIDEO.fullmatch(path.suffix) or (path.exists() and not path.is_file()):
            strays[path.suffix].append(path)
            continue
        try:
            videos.append(_examine(path, camera))
        except VideoError as error:
            log.warning("%s. Skipped", error)
    for alike in strays.values():
        more = f" and {len(alike) - MOST_NAMED_STRAYS} more" if len(alike) > MOST_NAMED_STRAYS else ""
        log.warning("Skipped, as not video: %s%s", ", ".join(map(str, alike[:MOST_NAMED_STRAYS])), more)
    if not videos:
        raise UserError(f"There is no video in {paths[0] if len(paths) == 1 else 'these files'}")
    return _without_copies(videos)


def one_channel(videos: list[VideoFile], camera: str | None) -> list[VideoFile]:
    """`camera` chooses among several channels, or else says that their names all mean one camera."""
    counts = Counter(video.name.channel for video in videos if video.name.channel)
    channels = {channel.casefold() for channel in counts}
    if len(channels) <= 1:
        _doubt_unlike_names(videos)
        return videos
    listed = ", ".join(f"{channel} ({count} file{'s' * (count > 1)})" for channel, count in counts.items())
    if camera:
        wanted = camera.casefold()
        as_word = re.compile(rf"(?<![^\W_]){re.escape(wanted)}(?![^\W_])")
        chosen = channels & {wanted} or set(filter(as_word.search, channels))
        if len(chosen) == 1:
            log.info("Reading only %s, of %s", camera, listed)
            return [video for video in videos if video.name.channel.casefold() in chosen]
        if not any(map(is_numbered, channels)):
            log.warning("Taking these for one camera, though they may be several channels: %s", listed)
            return videos
    raise UserError(
        f"These files are of several channels: {listed}. "
        "Give the files of one, or name it with --camera for summarize"
    )


def common_name(videos: Sequence[VideoFile], paths: Sequence[Path]) -> str:
    """What to call their camera: its channel, or else the folder that holds all that was given."""
    folders = [(path if path.is_dir() else path.parent).resolve() for path in paths]
    channels = (video.name.channel for video in videos if video.name.channel)
    return next(channels, Path(os.path.commonpath(folders)).name)


def _doubt_unlike_names(videos: Sequence[VideoFile]) -> None:
    """One camera's files and folders differ in their numbers, and seldom in their words."""
    examples = {}
    for video in videos:
        text = f"{video.path.absolute().parent.name} {video.name.channel or video.path.stem}"
        # A serial number or an id in hexadecimal is no word.
        examples[tuple(re.findall(r"(?![a-f]+(?![a-z]))[^\W\d_]{3,}", text.casefold()))] = video.path
    if len(examples) > 1:
        log.warning(
            "Taking %s and %s for one camera, though they may be several channels", *[*examples.values()][:2]
        )


def _walk(paths: Sequence[Path], output: Path) -> Iterator[Path]:
    def skip(error: OSError) -> None:
        log.warning("Cannot read %s: %s. Skipped", error.filename, error.strerror)

    output = output.resolve()
    for path in paths:
        if not path.is_dir():
            yield path
            continue
        for folder, inner, names in os.walk(path, onerror=skip):
            # Bins and a NAS's previews hold videos too.
            inner[:] = [
                name for name in inner if name[0] not in ".@#$" and Path(folder, name).resolve() != output
            ]
            yield from (Path(folder, name) for name in names)


def _natural_order(path: Path) -> list[str | int]:
    """part2 comes before part10."""
    pieces = re.split(r"(\d+)", str(path.parent / path.stem).casefold())
    return [int(piece) if place % 2 else piece for place, piece in enumerate(pieces)]


def _examine(path: Path, camera: CameraConfig) -> VideoFile:
    # A pipe cannot be read twice.
    if os.path.exists(path) and not path.is_file():  # noqa: PTH110  (Path raises)
        return VideoFile(path, read_name(path), "", 0.0, None)
    with VideoSource(Address.of_file(path), camera) as source:
        seconds = source.duration_seconds or source.count_seconds()
        return VideoFile(path, read_name(path), fingerprint(path), seconds, source.tagged_start)


def fingerprint(path: Path) -> str:
    size = path.stat().st_size
    digest = hashlib.sha256(str(size).encode())
    with path.open("rb") as file:
        for place in (0, size // 2, max(0, size - FINGERPRINT_BYTES)):
            file.seek(place)
            digest.update(file.read(FINGERPRINT_BYTES))
    return digest.hexdigest()[:32]


def _without_copies(videos: list[VideoFile]) -> list[VideoFile]:
    """The same bytes under two times are two recordings, as a recorder's picture for no signal can be."""
    kept: dict[tuple[str, str, str], VideoFile] = {}
    dated = {video.fingerprint: video for video in videos if video.stamp}
    for video in videos:
        model = video if video.stamp else dated.get(video.fingerprint, video)
        original = kept.setdefault((model.fingerprint, model.stamp, model.name.channel), model)
        if original is not video:
            log.info("Skipped %s, which is the same as %s", video.path, original.path)
    return list(kept.values())
