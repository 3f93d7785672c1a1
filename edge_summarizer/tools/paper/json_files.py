"""The two JSON files that users bring: splits, and scores."""

import json
from collections.abc import Collection
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from edge_summarizer.errors import UserError
from edge_summarizer.tools.paper.dataset import Video
from edge_summarizer.tools.paper.scoring import Scores


class Fold(NamedTuple):
    train: list[str]
    test: list[str]


def leave_one_out(keys: Collection[str]) -> list[Fold]:
    if len(keys) < 2:
        raise UserError("Leave-one-out needs at least two videos")
    return [Fold([other for other in keys if other != key], [key]) for key in keys]


def read_splits(path: Path, keys: Collection[str]) -> list[Fold]:
    document = _read(path)
    if not (isinstance(document, list) and document and all(isinstance(fold, dict) for fold in document)):
        raise UserError(f'{path} must hold a list of {{"train_keys": [...], "test_keys": [...]}}')
    for number, fold in enumerate(document, 1):
        for side in ("train_keys", "test_keys"):
            if not (isinstance(fold.get(side), list) and fold[side]):
                raise UserError(f"{path}: fold {number}: {side} must list at least one video")
            if unknown := [key for key in fold[side] if not isinstance(key, str) or key not in keys]:
                raise UserError(
                    f"{path}: fold {number}: {side} names {unknown[0]}, which the data file lacks"
                )
        if both := [key for key in fold["test_keys"] if key in fold["train_keys"]]:
            raise UserError(f"{path}: fold {number}: {both[0]} is in both train_keys and test_keys")
    return [Fold(fold["train_keys"], fold["test_keys"]) for fold in document]


def read_scores(path: Path, videos: dict[str, Video]) -> dict[str, Scores]:
    document = _read(path)
    if not (isinstance(document, dict) and document):
        raise UserError(f'{path} must hold {{"video_1": [one score per pick], ...}}')
    for key, scores in document.items():
        if key not in videos:
            raise UserError(f"{path}: {key} is not a video of the labels file")
        if not (isinstance(scores, list) and all(isinstance(score, float | bool) for score in scores)):
            raise UserError(f"{path}: {key}: the scores must be a flat list of numbers")
        if len(scores) != len(videos[key].picks):
            raise UserError(f"{path}: {key} has {len(scores)} scores for {len(videos[key].picks)} picks")
        if not np.isfinite(scores).all():
            raise UserError(f"{path}: {key} has scores that are not finite")
    return {key: np.array(document[key], float) for key in videos if key in document}


def _read(path: Path) -> Any:
    def without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        found: dict[str, Any] = {}
        for key, value in pairs:
            if found.setdefault(key, value) is not value:
                raise UserError(f"{path}: {key} is given twice")
        return found

    try:
        return json.loads(path.read_bytes(), parse_int=float, object_pairs_hook=without_repeats)
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is not valid JSON: {error}") from None
