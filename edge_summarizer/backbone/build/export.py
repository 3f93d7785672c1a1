"""From torch to a portable float ONNX graph, the only step that needs torch or the network."""

import logging
import tempfile
import warnings
from pathlib import Path

import torch

from edge_summarizer.backbone.build.graphs import load_graph, open_graph, save_graph
from edge_summarizer.backbone.build.trial import try_head
from edge_summarizer.backbone.build.weights import download_weights, load_network
from edge_summarizer.backbone.cache import GRAPH, Facts, checksum
from edge_summarizer.backbone.encoder import INPUT, OUTPUT, Encoder
from edge_summarizer.backbone.recipe import CAMERA_SHAPE, Recipe

log = logging.getLogger(__name__)


def export(recipe: Recipe, draft: Path) -> Facts:
    with tempfile.TemporaryDirectory(dir=draft) as downloads:
        weights = recipe.weights or download_weights(recipe.backbone, Path(downloads))
        network = load_network(recipe.backbone, weights)
        identity = f"{recipe.backbone}-{checksum(weights)[:12]}"
    log.info("Exporting %s to ONNX", recipe.backbone)
    # No node depends on the example's shape, so each build can set its own.
    example = torch.zeros(2, 64, 64, 3, dtype=torch.uint8)
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            network, (example,), input_names=[INPUT], output_names=[OUTPUT], opset_version=20, verbose=False
        )
    assert program is not None
    save_graph(program.model_proto, draft / GRAPH)
    session = open_graph(load_graph(draft, CAMERA_SHAPE))
    return {"identity": identity} | try_head(Encoder(session, {"identity": identity, "precision": "fp32"}))
