"""Fixtures that give tests prepared networks."""

import pytest

from edge_summarizer.config.schema import ModelConfig
from edge_summarizer.errors import UserError
from edge_summarizer.models.cache import cache_root
from edge_summarizer.models.loading import load_detector, load_encoder


@pytest.fixture(scope="session")
def model_config():
    """The real ResNet-18 and DETR, prepared in the user's cache, whose lock keeps xdist workers apart."""
    model = ModelConfig(backbone="resnet18", device="cpu", cache_dir=cache_root(None))
    try:
        load_encoder(model)
        load_detector(model)
    except UserError as error:
        if not str(error).startswith("Cannot download"):
            raise
        pytest.skip(f"needs ResNet-18 and DETR from the Hugging Face hub: {error}")
    return model
