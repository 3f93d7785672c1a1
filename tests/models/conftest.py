import shutil

import pytest

from edge_summarizer.models.build.drawn import drawn_crops
from edge_summarizer.models.loading import load_encoder
from edge_summarizer.models.recipe import CAMERA_SHAPE, recipe_for


@pytest.fixture(scope="session")
def crops():
    """From a scene that `prepare` neither calibrates nor judges on."""
    return drawn_crops(range(20, 21))


@pytest.fixture(scope="session")
def float_config(model_config):
    model = model_config.model_copy(update={"precision": "float"})
    load_encoder(model)
    return model


@pytest.fixture(scope="session")
def float_recipe(float_config):
    return recipe_for(float_config, CAMERA_SHAPE, "cpu-float")


@pytest.fixture(scope="session")
def reference(float_config, crops):
    return load_encoder(float_config)(crops)


@pytest.fixture
def private_config(float_config, float_recipe, tmp_path):
    """A cache of the test's own that holds the export, so that building needs neither torch nor the hub."""
    shutil.copytree(float_recipe.export_folder, tmp_path / "cache" / float_recipe.folder.name / "export")
    return float_config.model_copy(update={"cache_dir": tmp_path / "cache"})
