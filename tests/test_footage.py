"""Real picks from a few short scenes. It only guards, and benchmarks/selection.py measures."""

import os
from pathlib import Path

import pytest

from benchmarks.footage import Footage
from benchmarks.watched import headers, watch
from edge_summarizer.models.loading import load_models
from edge_summarizer.shipped.checkpoints import factory_policy
from edge_summarizer.video.files import read_samples

FOLDER = Path(os.environ.get("FOOTAGE") or Path(__file__).parents[2] / "shared" / "footage")
SCENES = (
    "cdnet_pedestrians",
    "intel_car_detection",
    "overhead_entrance",
    "fox_ir_foraging",
    "rain_yard",
    "bmc_windy_bushes",
)


@pytest.mark.footage
@pytest.mark.skipif(not FOLDER.is_dir(), reason="needs the labelled clips in $FOOTAGE")
def test_real_scenes_give_their_subjects_by_name_and_no_junk(model_config):
    footage, models = Footage(FOLDER), load_models(model_config)
    picks = {
        scene: headers(watch(read_samples(footage.video(scene)), models).picks(factory_policy()))
        for scene in SCENES
    }
    score, (found, wrong) = footage.pooled(picks), footage.kinds(picks)
    assert (score.events, score.caught, score.empty) == (17, 17, 0) and score.repeats <= 1
    assert sum(found.values()) >= 15 and wrong <= 0.1
