"""A folder of real clips: SCENE/video.*, SCENE/events.json where labelled, and its own score.py."""

import json
import runpy
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

TRAINED_ON = {"intel_one_by_one", "intel_car_detection", "pets2009_s2l1"}

Picks = Mapping[str, Sequence[float]]


class Footage:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.labels = {
            file.parent.name: json.loads(file.read_text()) for file in sorted(folder.glob("*/events.json"))
        }
        self.score = runpy.run_path(str(folder / "score.py"))["score"]

    def video(self, scene: str) -> Path:
        return next((self.folder / scene).glob("video.*"))

    def scores(self, picks: Picks) -> dict[str, Any]:
        return {
            scene: self.score(list(picks.get(scene, [])), labels) for scene, labels in self.labels.items()
        }
