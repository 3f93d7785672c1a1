"""From torch to a portable float ONNX graph, the only step that needs torch or the network."""

import logging
import tempfile
import warnings
from pathlib import Path

import torch

from edge_summarizer.models.build.detr import load_detr
from edge_summarizer.models.build.graphs import save_graph
from edge_summarizer.models.build.weights import download_weights, load_network
from edge_summarizer.models.cache import GRAPH, Metadata, checksum
from edge_summarizer.models.detector import OUTPUTS
from edge_summarizer.models.recipe import Recipe
from edge_summarizer.models.sessions import INPUT

log = logging.getLogger(__name__)


def export(recipe: Recipe, draft: Path) -> Metadata:
    is_detector = recipe.network == "detr"
    with tempfile.TemporaryDirectory(dir=draft) as downloads:
        weights = recipe.weights or download_weights(recipe.network, Path(downloads))
        network = load_detr(weights) if is_detector else load_network(recipe.network, weights)
        identity = f"{recipe.network}-{checksum(weights)[:12]}"
    log.info("Exporting %s to ONNX", recipe.network)
    # No node depends on the example's size, so each build can set its own.
    example = torch.zeros(1, 64, 96, 3, dtype=torch.uint8)
    outputs = OUTPUTS if is_detector else ["maps"]
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network, (example,), input_names=[INPUT], output_names=outputs, opset_version=20, verbose=False
        )
    assert program is not None
    save_graph(program.model_proto, draft / GRAPH)
    return {"identity": identity}
