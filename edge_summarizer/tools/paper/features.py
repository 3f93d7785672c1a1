"""From video files to an HDF5 file of features, in the field's usual layout."""

import hashlib
import io
import re
import shutil
from collections.abc import Container
from pathlib import Path

import h5py
import numpy as np
from tqdm import tqdm

from edge_summarizer.arrays import Floats
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.errors import UserError
from edge_summarizer.files import PUBLIC_MODE, write_whole
from edge_summarizer.models.encoder import Encoder
from edge_summarizer.models.loading import load_encoder
from edge_summarizer.models.recipe import InputShape
from edge_summarizer.tools.paper.dataset import Video, natural_order, open_file, read_videos
from edge_summarizer.tools.paper.frames import FrameReader
from edge_summarizer.tools.paper.shots import find_shots

FORMAT_VERSION = 1
FRAMES_PER_PICK = 15
PAPER_SHAPE = InputShape(batch=4, side=224)
EVERY_PICK = range(0, 2**62, FRAMES_PER_PICK)
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mkv", ".mov", ".webm", ".avi", ".mpg", ".mpeg", ".ts", ".flv", ".wmv")
# Decoders disagree about the last few frames of a file.
FRAME_COUNT_TOLERANCE = 0.01


def load_paper_encoder(model: ModelConfig) -> Encoder:
    return load_encoder(model.model_copy(update={"precision": "float"}), PAPER_SHAPE)


def embed_frames(path: Path, encoder: Encoder, wanted: Container[int] = EVERY_PICK) -> tuple[Floats, int]:
    """The features of the `wanted` frames, and how many frames the file has."""
    batch, side = encoder.shape
    features, waiting, count = [], [], 0
    with FrameReader(path) as video:
        for frame in tqdm(video.frames(), path.name, video.expected_frames, leave=False, disable=None):
            if count in wanted:
                waiting.append(frame.rgb(side, side))
            if len(waiting) == batch:
                features.append(encoder(np.stack(waiting)))
                waiting.clear()
            count += 1
    if waiting:
        features.append(encoder(np.stack(waiting)))
    if not features:
        raise UserError(f"{path} holds no frame that can be decoded")
    return np.concatenate(features), count


def write_features(sources: list[Path], out: Path, labels: Path | None, model: ModelConfig) -> None:
    if out.exists():
        raise UserError(f"{out} exists already. Remove it, or choose another --out")
    files = _list_files(sources)
    known = read_videos(labels) if labels else {}
    paths = _match(known, files) if labels else {f"video_{i}": path for i, path in enumerate(files, 1)}
    wanted = {key: _wanted_frames(path, known.get(key)) for key, path in paths.items()}
    encoder = load_paper_encoder(model)
    # An HDF5 file does not survive being killed, so finished videos wait in files of their own.
    parts = out.with_name(f"{out.name}.partial")
    parts.mkdir(parents=True, exist_ok=True)
    with h5py.File(parts / "draft.h5", "w") as file:
        file.attrs.update(version=FORMAT_VERSION, backbone=encoder.identity)
        for key, path in tqdm(paths.items(), unit="video"):
            features, n_frames = _embed_once(path, encoder, wanted[key], parts)
            if labels:
                _write_labelled(file, labels, known[key], features)
            else:
                _write_unlabelled(file.create_group(key), path, features, n_frames)
    (parts / "draft.h5").rename(out)
    shutil.rmtree(parts)


def _list_files(sources: list[Path]) -> list[Path]:
    files = []
    for source in sources:
        if not source.is_dir():
            files.append(source)
            continue
        found = [p for p in source.iterdir() if p.suffix.lower() in VIDEO_SUFFIXES and p.name[0] != "."]
        if not found:
            raise UserError(f"{source} holds no video files")
        files += sorted(found, key=lambda path: natural_order(path.name))
    return files


def _match(videos: dict[str, Video], files: list[Path]) -> dict[str, Path]:
    def plain(name: str) -> str:
        return re.sub(r"[\W_]", "", name).casefold()

    paths = {}
    for key, video in videos.items():
        matches = [path for path in files if plain(path.stem) in (plain(key), plain(video.name))]
        if not matches:
            raise UserError(f"{key} has no video file. Give one named {video.name}.mp4, or {key}.mp4")
        if len(matches) > 1:
            raise UserError(f"{key} could be {matches[0]} or {matches[1]}. Give only one of them")
        paths[key] = matches[0]
    return paths


def _wanted_frames(path: Path, video: Video | None) -> range | tuple[int, ...]:
    with FrameReader(path) as file:
        if video is None:
            return EVERY_PICK
        count = file.count_frames()
    if count == len(video.picks):  # the file holds the picked frames alone
        return range(count)
    if abs(count - video.n_frames) > max(FRAMES_PER_PICK, FRAME_COUNT_TOLERANCE * video.n_frames):
        raise UserError(f"{path} has {count} frames, but {video.key} has n_frames {video.n_frames}")
    return tuple(video.picks.tolist())


def _embed_once(path: Path, encoder: Encoder, wanted: Container[int], parts: Path) -> tuple[Floats, int]:
    status = path.stat()
    depends_on = (path.resolve(), status.st_size, status.st_mtime_ns, encoder.identity, wanted)
    part = parts / f"{hashlib.sha256(repr(depends_on).encode()).hexdigest()[:16]}.npz"
    if not part.exists():
        features, n_frames = embed_frames(path, encoder, wanted)
        packed = io.BytesIO()
        np.savez(packed, features=features, n_frames=n_frames)
        write_whole(part, packed.getvalue(), PUBLIC_MODE)
    with np.load(part) as saved:
        return saved["features"], int(saved["n_frames"])


def _write_labelled(file: h5py.File, labels: Path, video: Video, features: Floats) -> None:
    missing = len(video.picks) - len(features)
    if missing > 1 + FRAME_COUNT_TOLERANCE * len(video.picks):
        raise UserError(f"{video.key}: the last {missing} picks cannot be decoded. Get its video again")
    with open_file(labels) as source:
        source.copy(video.key, file)
    file[video.key].pop("features", None)
    file[video.key]["features"] = np.pad(features, ((0, missing), (0, 0)), mode="edge")


def _write_unlabelled(group: h5py.Group, path: Path, features: Floats, n_frames: int) -> None:
    picks = np.arange(0, n_frames, FRAMES_PER_PICK)
    shots = find_shots(features, picks, n_frames)
    group.update(features=features, picks=picks, n_frames=n_frames, n_steps=len(picks), video_name=path.stem)
    group.update(change_points=shots, n_frame_per_seg=shots[:, 1] - shots[:, 0] + 1)
