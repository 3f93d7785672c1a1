"""A folder of real clips: SCENE/video.*, SCENE/events.json where labelled, and its own score.py."""

import json
import runpy
from collections import Counter
from pathlib import Path

KINDS = ("person", "vehicle", "animal")


class Footage:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.labels = {
            file.parent.name: json.loads(file.read_text()) for file in sorted(folder.glob("*/events.json"))
        }
        self._scorer = runpy.run_path(str(folder / "score.py"))

    def video(self, scene: str) -> Path:
        return next((self.folder / scene).glob("video.*"))

    def pooled(self, headers):
        """Over the scenes that `headers` has a list for."""
        times = {scene: [each["media_time"] for each in its] for scene, its in headers.items()}
        return self._scorer["pooled"](
            [self._scorer["score"](times[scene], self.labels[scene]) for scene in times]
        )

    def kinds(self, headers):
        """For each kind the events found under its name, and the share of all names that are wrong."""
        counts = sum(
            (self._scorer["score_kinds"](its, self.labels[scene]) for scene, its in headers.items()),
            Counter(),
        )
        wrong, named = (sum(counts[kind, what] for kind in KINDS) for what in ("wrong", "named"))
        return {kind: counts[kind, "found"] for kind in KINDS}, wrong / max(named, 1)
