"""HDF5 files in the layout of `eccv16_dataset_*.h5`: one group per video."""

import re
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from numpy.typing import NDArray

from edge_summarizer.arrays import Flags, Floats
from edge_summarizer.errors import UserError

Indices = NDArray[np.int64]


@dataclass(frozen=True)
class Video:
    key: str
    name: str
    n_frames: int
    picks: Indices
    """The frames that were sampled. Features and scores have one row for each."""
    shots: Indices
    """First and last frame of each shot (`change_points`)."""
    features: Floats | None = None
    user_summary: Flags | None = None
    """(people, frames)"""
    user_scores: Floats | None = None
    """(people, picks)"""


def read_videos(path: Path, needs: Collection[str] = ()) -> dict[str, Video]:
    """Read and check every video. `needs` may name `features` and `user_summary`."""
    with open_file(path) as file:
        keys = sorted(file, key=natural_order)
        videos = {key: _read_video(_Group(path, key, file.get(key)), needs) for key in keys}
    if not videos:
        raise UserError(f"{path} holds no videos")
    widths = {key: video.features.shape[1] for key, video in videos.items() if video.features is not None}
    for key, width in widths.items():
        if width != widths[keys[0]]:
            raise UserError(f"{path}: {key}: features are {width} wide, but {widths[keys[0]]} in {keys[0]}")
    return videos


def read_backbone(path: Path) -> str | None:
    """The identity of the encoder that made the features, if `paper features` wrote this file."""
    with open_file(path) as file:
        return str(file.attrs["backbone"]) if "backbone" in file.attrs else None


def open_file(path: Path) -> h5py.File:
    try:
        return h5py.File(path)
    except FileNotFoundError:
        raise UserError(f"{path} does not exist") from None
    except OSError:
        raise UserError(f"{path} is not a readable HDF5 file, or it is cut short") from None


def natural_order(name: str) -> list[Any]:
    """A sort key that puts video_2 before video_10."""
    return [int(part) if index % 2 else part for index, part in enumerate(re.split(r"([0-9]+)", name))]


class _Group:
    """One video's arrays. Each complaint names the file, the video and the key."""

    def __init__(self, path: Path, key: str, group: Any) -> None:
        if not isinstance(group, h5py.Group):
            raise UserError(f"{path}: {key} is not a group; the file must hold one group per video")
        self.path, self.key, self.group = path, key, group

    def require(self, holds: Any, name: str, complaint: str) -> None:
        if not holds:
            raise UserError(f"{self.path}: {self.key}: {name} {complaint}")

    def numbers(self, name: str, *shape: int | str) -> NDArray[Any]:
        """An int in `shape` is a size that must match; a word stands for any size."""
        data = self.group.get(name)
        self.require(isinstance(data, h5py.Dataset), name, "is missing")
        self.require(data.dtype.kind in "biuf" and data.size, name, "must hold numbers")
        try:
            values = np.asarray(data)
        except OSError:
            raise UserError(f"{self.path}: {self.key}: {name} is damaged") from None
        if values.ndim > len(shape):  # MATLAB saves vectors and scalars as matrices
            values = values.squeeze()
        fits = values.ndim == len(shape) and all(
            isinstance(wanted, str) or wanted == size
            for wanted, size in zip(shape, values.shape, strict=True)
        )
        self.require(fits, name, f"has shape {data.shape}, not ({', '.join(map(str, shape))})")
        self.require(np.isfinite(values).all(), name, "holds values that are not finite")
        return values

    def frames(self, name: str, *shape: int | str) -> Indices:
        values = self.numbers(name, *shape)
        self.require(((values >= 0) & (values % 1 == 0)).all(), name, "must hold whole numbers from 0 up")
        return values.astype(np.int64)


def _read_video(source: _Group, needs: Collection[str]) -> Video:
    n_frames = int(source.frames("n_frames"))
    picks = source.frames("picks", "picks")
    rising = (np.diff(picks) > 0).all() and picks[-1] < n_frames
    source.require(rising, "picks", f"must rise and stay below n_frames ({n_frames})")
    features = user_summary = user_scores = None
    if "features" in needs:
        features = source.numbers("features", len(picks), "width").astype(np.float32)
    if "user_summary" in needs:
        chosen = source.numbers("user_summary", "people", n_frames)
        user_summary = chosen > 0
        if "user_scores" in source.group:
            # Some files keep people's scores for every frame, others only at the picks.
            at_picks = getattr(source.group["user_scores"], "shape", ())[-1:] == (len(picks),)
            scores = source.numbers("user_scores", "people", len(picks) if at_picks else n_frames)
            user_scores = (scores if at_picks else scores[:, picks]).astype(np.float32)
    shots = _read_shots(source, n_frames)
    return Video(source.key, _read_name(source), n_frames, picks, shots, features, user_summary, user_scores)


def _read_shots(source: _Group, n_frames: int) -> Indices:
    shots = source.frames("change_points", "shots", 2)
    first, last = shots.T
    in_order = (first <= last).all() and (first[1:] > last[:-1]).all() and last[-1] < n_frames
    complaint = f"must give each shot's first and last frame, in order and below n_frames ({n_frames})"
    source.require(in_order, "change_points", complaint)
    return shots


def _read_name(source: _Group) -> str:
    data = source.group.get("video_name")
    if data is None:
        return source.key
    is_text = isinstance(data, h5py.Dataset) and data.size == 1 and h5py.check_string_dtype(data.dtype)
    source.require(is_text, "video_name", "must be one piece of text")
    return str(np.ravel(data.asstr("utf-8", "replace")[()])[0])
