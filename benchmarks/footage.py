"""A folder of real clips: SCENE/video.*, with events.json or tracks.csv where labelled, and its scorers."""

import json
import runpy
from collections import Counter
from pathlib import Path

KINDS = ("person", "vehicle", "animal")
# No number in detect/ or track/, and no weight, was set on these cameras. Keep it that way.
HELD_OUT = (
    "arena_tarp",
    "bmc_windy_bushes",
    "caviar_corridor",
    "cdnet_pets2006",
    "cdnet_traffic",
    "fox_ir_foraging",
    "hall_ir_mopping",
    "hall_ir_switch",
    "mot16_09",
    "night_huts",
    "overhead_entrance",
    "pets2001_d3c1",
    "sbi_highway_near",
    "svcl_rain",
    "wallflower_wavingtrees",
    "yard_van_dogs",
)


class Footage:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.labels = {
            file.parent.name: json.loads(file.read_text()) for file in sorted(folder.glob("*/events.json"))
        }
        self._scorer = runpy.run_path(str(folder / "score.py"))
        self._box_scorer = runpy.run_path(str(folder / "score_subjects.py"))
        self.tracks = {
            file.parent.name: self._box_scorer["read_tracks"](file)
            for file in sorted(folder.glob("*/tracks.csv"))
        }
        self.scenes = sorted(self.labels.keys() | self.tracks.keys())
        self.subject_f = self._box_scorer["subject_f"]

    def video(self, scene: str) -> Path:
        return next((self.folder / scene).glob("video.*"))

    def peer(self, name: str):
        """The times that another program picked, as headers."""
        times = json.loads((self.folder / "peers" / f"{name}.json").read_text())
        return {scene: [{"media_time": time} for time in its] for scene, its in times.items()}

    def pooled(self, headers):
        """The events' score, over the scenes that `headers` has a list for. None if none has events."""
        scores = [
            self._scorer["score"]([each["media_time"] for each in its], self.labels[scene])
            for scene, its in headers.items()
            if scene in self.labels
        ]
        return self._scorer["pooled"](scores) if scores else None

    def subjects(self, headers):
        """The counts of the box-by-box score."""
        scenes = headers.keys() & self.tracks.keys()
        return sum(
            (self._box_scorer["score"](headers[each], self.tracks[each]) for each in scenes), Counter()
        )

    def kinds(self, headers):
        """For each kind the events found under its name, and the share of all names that are wrong."""
        scenes = headers.keys() & self.labels.keys()
        counts = sum(
            (self._scorer["score_kinds"](headers[each], self.labels[each]) for each in scenes), Counter()
        )
        wrong, named = (sum(counts[kind, what] for kind in KINDS) for what in ("wrong", "named"))
        return {kind: counts[kind, "found"] for kind in KINDS}, wrong / max(named, 1)
