"""Crossings of a line, counted from our subjects and from the labelled tracks.

    python -m benchmarks.lines FOOTAGE SCRATCH

SCRATCH is that of benchmarks.selection. Each scene gets one line: across or down the middle of its tracks,
whichever more of them cross.
"""

import argparse
import pickle
from collections import Counter, defaultdict
from functools import reduce
from pathlib import Path

import numpy as np

from benchmarks.footage import HELD_OUT, Footage
from edge_summarizer.samples import Box
from edge_summarizer.track.places import Places, Route


def crossings(paths, line):
    routes = (reduce(Places(lines={"line": line}).follow, boxes, Route()) for boxes in paths)
    return Counter(each.direction for route in routes for each in route.crossed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("footage", type=Path)
    parser.add_argument("scratch", type=Path)
    arguments = parser.parse_args()
    totals = Counter()
    print("| Scene | Tracks: in, out | Ours: in, out |\n|---|---|---|")
    for scene, tracks in Footage(arguments.footage).tracks.items():
        if not (labelled := [each for each in tracks if each.kind != "ignore"]):
            continue
        truth = [[Box(*box) for box in each.boxes] for each in labelled]
        x, y = np.median(
            [((box.left + box.right) / 2, box.bottom) for boxes in truth for box in boxes], axis=0
        )
        line = max([(0, y), (1, y)], [(x, 0), (x, 1)], key=lambda each: crossings(truth, each).total())
        first, last = min(each.times[0] for each in labelled), max(each.times[-1] for each in labelled)
        paths, kinds = defaultdict(list), {each.kind for each in labelled}
        for seen in pickle.loads((arguments.scratch / "ours" / scene).read_bytes()).seen:
            for sighting in getattr(seen, "sightings", ()) if first <= seen.sample.media_time <= last else ():
                if sighting.subject.kind in kinds | {"other"}:
                    paths[sighting.subject.id].append(sighting.subject.box)
        right, found = crossings(truth, line), crossings(paths.values(), line)
        name = scene + " (held out)" * (scene in HELD_OUT)
        print(f"| {name} | {right['in']}, {right['out']} | {found['in']}, {found['out']} |")
        totals.update(
            right=right.total(), found=found.total(), wrong=((right - found) + (found - right)).total()
        )
    print(f"\n{totals['found']} against {totals['right']}. The rows differ by {totals['wrong']} in all.")


if __name__ == "__main__":
    main()
