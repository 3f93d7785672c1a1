"""Hard clips, each with a known right answer about who is there, and in which zone.

python -m benchmarks.faults FAULTS/subjects
"""

import argparse
from pathlib import Path

from benchmarks.watched import watch
from edge_summarizer.config.loading import load_settings
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.models.loading import load_models
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.track.places import Places
from edge_summarizer.video.files import read_samples

# The subjects that each must give, in the order of their ids: a kind, or None for any, and then the zones.
# The opening view is the only `scene` keyframe that any of them may give.
PERSON, VEHICLE, ANY = ("person",), ("vehicle",), (None,)
RIGHT = {
    "behind_van": [ANY] * 2,
    "car_jumps_zones": [(None, "gate0", "gate1", "gate2", "gate3")],
    "driver_gets_out": [VEHICLE, ("person", "door")],
    "fills_the_view": [PERSON],
    "flickering_clock": [],
    "headlights_in_zone": [VEHICLE],
    "lamp_on_parked_car": [],
    "leaf_shadows_on_parked_car": [],
    "long_shadows": [PERSON] * 2,
    "real_shadows": [ANY] * 5,
    "reflection_in_pool": [PERSON] * 2,
    "second_white_car": [ANY] * 2,
    "walker_past_parked_car": [PERSON],
}


def fits(found, right):
    return len(found) == len(right) and all(
        kind in (None, its[0]) and tuple(zones) == its[1:]
        for its, (kind, *zones) in zip(found, right, strict=True)
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("clips", type=Path)
    clips, models, passed = parser.parse_args().clips, load_models(ModelConfig(backbone="resnet50")), 0
    for name, right in RIGHT.items():
        config = clips / f"{name}.yaml"
        zones = load_settings(config if config.exists() else None).select.zones
        picks = watch(read_samples(clips / f"{name}.mp4"), models, places=Places(zones)).picks(
            factory_policy()
        )
        subjects = {each.id: (each.kind, *each.zones) for pick in picks for each in pick.subjects}
        found = [subjects[number] for number in sorted(subjects)]
        # In that clip others really walk by on the far pavement, so only a vehicle is wrong.
        expected = right * len(found) if name == "walker_past_parked_car" and found else right
        is_right = fits(found, expected) and sum(not pick.subjects for pick in picks) == 1
        passed += is_right
        print(f"{name:28}{'right' if is_right else 'WRONG':7}{found}", flush=True)
    print(f"{passed} of {len(RIGHT)} are right")


if __name__ == "__main__":
    main()
