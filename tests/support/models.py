"""Fixtures that give tests a prepared backbone."""

import pytest

from edge_summarizer.backbone.cache import cache_root
from edge_summarizer.backbone.loading import load_encoder
from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.errors import UserError


@pytest.fixture(scope="session")
def model_config():
    """The real ResNet-18, prepared in the user's cache, whose lock lets only one xdist worker do that."""
    model = ModelConfig(backbone="resnet18", device="cpu", cache_dir=cache_root(None))
    try:
        load_encoder(model)
    except UserError as error:
        if not str(error).startswith("Cannot download"):
            raise
        pytest.skip(f"needs ResNet-18 from the Hugging Face hub: {error}")
    return model
