import shutil

import numpy as np
import pytest
from onnx.reference import ReferenceEvaluator

from edge_summarizer.models.build import int8
from edge_summarizer.models.build.embedding import add_pooling
from edge_summarizer.models.build.fidelity import compare_detections, compare_features
from edge_summarizer.models.build.graphs import load_graph, make_half, open_graph
from edge_summarizer.models.cache import TENSORS, checksum
from edge_summarizer.models.loading import load_encoder
from edge_summarizer.models.recipe import CAMERA_SHAPE, InputShape
from edge_summarizer.tools.paper.features import PAPER_SHAPE


def pooled(recipe, shape):
    model = load_graph(recipe.export_folder, shape)
    add_pooling(model, shape)
    return model


def test_detections_are_faithful_only_if_none_is_moved_lost_or_invented():
    boxes, scores = np.array([[0.1, 0.1, 0.3, 0.6], [0.6, 0.5, 0.9, 0.7]]), np.eye(2, 3)
    reference = [(boxes, scores)]
    assert compare_detections([(boxes[::-1], scores[::-1])], reference) == pytest.approx((1, 0))
    lost = [(boxes, scores * [[1], [0.3]])]
    for found, expected in ([(boxes + 0.03, scores)], reference), (lost, reference), (reference, lost):
        assert not compare_detections(found, expected).is_faithful


def test_fidelity_sees_harm_to_differences_that_whole_features_hide():
    rng = np.random.default_rng(0)
    reference = 1 + 0.1 * rng.standard_normal((20, 512))
    noisy = reference + 0.05 * rng.standard_normal((20, 512))
    assert compare_features(3 * reference, reference) == pytest.approx((1, 0, 0), abs=1e-9)
    assert np.corrcoef(np.r_[noisy[0], -noisy[0]], np.r_[reference[0], -reference[0]])[0, 1] > 0.99
    assert not compare_features(noisy, reference).is_faithful


def test_auto_stays_close_to_float_on_unseen_crops(model_config, crops, reference):
    encoder = load_encoder(model_config)
    assert encoder.metadata["int8"].startswith("accepted" if encoder.precision == "int8" else "refused")
    assert compare_features(encoder(crops), reference).direction > 0.97


@pytest.mark.parametrize(
    ("largest_weight", "least_speedup", "precision"),
    [(63, 0, "int8"), (3, 0, "fp32"), (63, 1000, "fp32")],
    ids=["faithful", "unfaithful", "not faster"],
)
def test_int8_replaces_float_only_if_it_measures_well(
    float_recipe, crops, tmp_path, monkeypatch, largest_weight, least_speedup, precision
):
    trial = int8.ENCODER_TRIAL._replace(draw=lambda seeds: crops, float_stages=(2,))
    monkeypatch.setattr(int8, "_largest_weight", lambda: largest_weight)
    monkeypatch.setattr(int8, "LEAST_SPEEDUP", least_speedup)
    folder = shutil.copytree(float_recipe.build_folder, tmp_path / "build")
    metadata = int8.try_int8(pooled(float_recipe, CAMERA_SHAPE), folder, trial)
    assert metadata["precision"] == precision
    is_untouched = checksum(folder / TENSORS) == checksum(float_recipe.build_folder / TENSORS)
    assert is_untouched == (precision == "fp32")


def test_the_gpu_graph_is_close_to_fp32_when_every_step_is_rounded_to_fp16(float_recipe, crops):
    """ONNX Runtime's CPU provider would compute in fp32, so ONNX's reference implementation runs it."""
    pair = {"pictures": np.ascontiguousarray(crops[:2, ::4, ::4])}
    model = pooled(float_recipe, InputShape(2, pair["pictures"].shape[1]))
    expected = open_graph(model).run(None, pair)[0]
    make_half(model)
    steps = ReferenceEvaluator(model).run(None, pair, intermediate=True)
    assert {steps[node.output[0]].dtype.name for node in model.graph.node if node.op_type == "Conv"} == {
        "float16"
    }
    assert steps["features"].dtype == np.float32
    assert np.linalg.norm(steps["features"] - expected) < 0.02 * np.linalg.norm(expected[0] - expected[1])


def test_a_camera_gets_four_stripes_of_the_third_stage_and_the_paper_the_last_stage(float_recipe):
    graphs = (open_graph(pooled(float_recipe, shape)) for shape in (CAMERA_SHAPE, PAPER_SHAPE))
    assert [graph.get_outputs()[0].shape for graph in graphs] == [[1, 4 * 256], [4, 512]]
