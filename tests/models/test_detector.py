"""DETR as it is prepared, and a user's own ONNX file."""

import pytest
from onnx import TensorProto

from edge_summarizer.detect.named import detect
from edge_summarizer.errors import ConfigError
from edge_summarizer.models.build.drawn import drawn_pictures
from edge_summarizer.models.build.fidelity import compare_detections
from edge_summarizer.models.build.graphs import load_graph, make_half, open_graph
from edge_summarizer.models.detector import OnnxDetector
from edge_summarizer.models.loading import load_detector, load_models
from edge_summarizer.models.recipe import detector_recipe
from edge_summarizer.samples import WHOLE, Box
from edge_summarizer.tools.scene import Scene, SceneSample, Script, ScriptedVisit
from tests.support.detectors import own_file


@pytest.mark.parametrize("size", [(640, 360), (360, 360)])
@pytest.mark.parametrize(("drawn", "kind"), [("person", "person"), ("van", "vehicle")])
def test_detr_names_and_frames_a_drawn_subject_at_any_size(model_config, drawn, kind, size):
    visit = ScriptedVisit(drawn, 0)
    scene, time = Scene(Script(20, [visit]), seed=7), visit.crossing_seconds / 2
    for window in (WHOLE, Box(0.15, 0.3, 0.85, 1)):
        best = detect(load_detector(model_config), SceneSample(scene, time, *size), window)[0]
        assert best.kind == kind and best.box.iou(scene.events[0].box(time)) > 0.6


def test_the_graphs_for_a_cpu_and_a_gpu_find_what_the_export_does(model_config):
    """ONNX Runtime computes the GPU's graph in fp32 here, so only its weights are rounded."""
    pictures, model = (
        drawn_pictures(range(20, 21)),
        load_graph(detector_recipe(model_config, "cuda").export_folder, None),
    )
    metadata = {"identity": "", "precision": ""}
    reference = [*map(OnnxDetector(open_graph(model), metadata), pictures)]
    make_half(model)
    assert sum(tensor.data_type == TensorProto.FLOAT16 for tensor in model.graph.initializer) > 100
    for detector in (load_detector(model_config), OnnxDetector(open_graph(model), metadata)):
        assert compare_detections([*map(detector, pictures)], reference).is_faithful


def test_a_file_of_ones_own_takes_the_place_of_detr_at_the_size_that_it_asks_for(model_config, tmp_path):
    detector = load_models(
        model_config.model_copy(update={"detector": own_file(tmp_path / "own.onnx")})
    ).detector
    [found] = detect(detector, SceneSample(Scene(Script(1)), 0, 640, 360), Box(0.5, 0, 1, 0.5))
    assert found.kind == "animal" and found.box == pytest.approx((0.55, 0.1, 0.65, 0.45))


@pytest.mark.parametrize(
    ("fault", "cause"),
    [
        ({"scores": [[0.1] * 80]}, r"scores of \(1, 1, 80\)"),
        ({"boxes": [[10, 20, 30, 60]]}, "no fractions"),
        ({"scores": [[-3, 5, 0]]}, "no probabilities"),
        ({"name": "images"}, "images"),
        (None, "own.onnx"),
    ],
)
def test_a_file_that_breaks_the_contract_is_refused_in_one_line(model_config, tmp_path, fault, cause):
    path = own_file(tmp_path / "own.onnx", **fault) if fault else tmp_path / "own.onnx"
    with pytest.raises(ConfigError, match=f"^model.detector: .*{cause}[^\n]*$"):
        load_models(model_config.model_copy(update={"detector": path}))
