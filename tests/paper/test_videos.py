import av
import h5py
import numpy as np
import pytest
from PIL import Image

from edge_summarizer.errors import UserError
from edge_summarizer.models.loading import load_encoder
from edge_summarizer.models.recipe import InputShape
from edge_summarizer.tools.paper import features, shots, skim
from edge_summarizer.tools.paper.dataset import read_backbone, read_videos
from edge_summarizer.tools.paper.model import PaperModel
from edge_summarizer.tools.paper.settings import Settings


@pytest.fixture
def encoder(model_config, monkeypatch):
    """The real ResNet-18 on pictures that are cheaper than the paper's."""
    encoder = load_encoder(model_config, InputShape(2, 128))
    monkeypatch.setattr(features, "load_encoder", lambda model, shape: encoder)
    return encoder


def write_clip(path, greys):
    """One frame per grey level, of an odd size."""
    path.parent.mkdir(exist_ok=True)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 30, {"qp": "0"}, width=33, height=25, pix_fmt="yuv444p")
        for grey in greys:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(np.full((25, 33, 3), grey, np.uint8))))
        container.mux(stream.encode())
    return path


def noisy_shots(*lengths):
    rng = np.random.default_rng(0)
    views = np.repeat(rng.standard_normal((len(lengths), 32)), lengths, axis=0)
    return np.float32(views + 0.3 * rng.standard_normal(views.shape))


@pytest.mark.parametrize("lengths", [(1,), (60,), (17, 30, 8, 25)])
def test_segmentation_finds_the_shots_and_no_more(lengths):
    count = sum(lengths)
    found = shots.find_shots(noisy_shots(*lengths), 15 * np.arange(count), 15 * count - 4)
    ends = 15 * np.cumsum(lengths)
    assert found[:, 0].tolist() == [0, *ends[:-1]]
    assert found[:, 1].tolist() == [*(ends[:-1] - 1), ends[-1] - 5]


def test_a_long_video_is_segmented_block_by_block(monkeypatch):
    monkeypatch.setattr(shots, "BLOCK_SAMPLES", 50)
    assert shots.find_shots(noisy_shots(20, 55, 25), np.arange(100), 100)[:, 0].tolist() == [0, 20, 50, 75]


def test_features_resume_without_embedding_a_finished_video_again(paper, encoder, tmp_path, monkeypatch):
    write_clip(tmp_path / "clips" / "take 10.mp4", [90] * 20)
    write_clip(tmp_path / "clips" / "take 9.MP4", [0] * 150 + [255] * 160)
    embedded = []

    def embed_or_fail_once(path, *rest, embed=features.embed_frames):
        embedded.append(path.stem)
        if len(embedded) == 2:
            raise MemoryError
        return embed(path, *rest)

    monkeypatch.setattr(features, "embed_frames", embed_or_fail_once)
    command = ("features", tmp_path / "clips", "--out", tmp_path / "out.h5")
    with pytest.raises(MemoryError):
        paper(*command)
    paper(*command)

    assert embedded == ["take 9", "take 10", "take 10"]
    assert {path.name for path in tmp_path.iterdir()} == {"clips", "out.h5"}
    video = read_videos(tmp_path / "out.h5", ["features"])["video_1"]
    assert (video.name, video.n_frames, video.features.shape) == ("take 9", 310, (21, 512))
    assert video.shots.tolist() == [[0, 149], [150, 309]]
    assert read_backbone(tmp_path / "out.h5") == encoder.identity
    with pytest.raises(UserError, match="exists already"):
        paper(*command)


def test_labels_are_kept_and_whole_or_presampled_videos_give_their_picks(paper, encoder, data, tmp_path):
    picks, greys = [0, 7, 300, 599], np.arange(600) % 256
    with h5py.File(data, "a") as file:
        del file["video_10"]
        for group in file.values():
            del group["picks"]
            group["picks"] = picks
    command = ("features", tmp_path / "clips", "--labels", data, "--out", tmp_path / "out.h5")
    write_clip(tmp_path / "clips" / "clip_1.mp4", greys)
    with pytest.raises(UserError, match=r"video_2 has no video file.*Clip 2\.mp4"):
        paper(*command)
    write_clip(tmp_path / "clips" / "video_2.mp4", greys[:100])
    with pytest.raises(UserError, match="has 100 frames, but video_2 has n_frames 600"):
        paper(*command)
    write_clip(tmp_path / "clips" / "video_2.mp4", greys[picks])
    paper(*command)

    whole, presampled = read_videos(tmp_path / "out.h5", ["features", "user_summary"]).values()
    np.testing.assert_allclose(whole.features, presampled.features, atol=1e-5)
    assert len(np.unique(whole.features, axis=0)) == 4
    assert (whole.picks.tolist(), len(whole.shots), whole.user_summary.sum()) == (picks, 20, 180)


@pytest.mark.parametrize("n_frames", [20, 95, 1000, 9000])
def test_a_skim_of_one_long_shot_is_near_15_percent_and_has_the_best_moment(n_frames):
    count = -(-n_frames // 15)
    scores = np.exp(-np.abs(np.arange(count, dtype=np.float32) - count // 2) / 5)
    chosen = skim.choose_frames(noisy_shots(count), scores, n_frames)
    assert len(chosen) == n_frames
    assert 0.1 < chosen.mean() <= 0.15
    assert chosen[count // 2 * 15]


def test_the_skim_holds_the_frames_that_the_model_scored_highest(paper, encoder, tmp_path, monkeypatch):
    video = write_clip(tmp_path / "in.mp4", range(0, 200))
    PaperModel(Settings(units=4), encoder.width, encoder.identity).save(tmp_path / "model.safetensors")
    monkeypatch.setattr(
        PaperModel, "scores", lambda model, rows: np.float32(np.isin(range(len(rows)), [2, 9]))
    )
    paper("skim", tmp_path / "model.safetensors", video, "--out", tmp_path / "skim.mp4")

    with av.open(tmp_path / "skim.mp4") as container:
        greys = [frame.to_ndarray(format="rgb24").mean() for frame in container.decode(video=0)]
        assert container.duration / av.time_base == pytest.approx(1, abs=0.05)
    np.testing.assert_allclose(greys, [*range(30, 45), *range(135, 150)], atol=4)
    assert Image.open(tmp_path / "skim.png").width > 500


@pytest.mark.parametrize(
    ("backbone", "out", "complaint"),
    [
        (None, "skim.mp4", "not trained on features from `paper features`"),
        ("resnet18-0123456789ab", "skim.mp4", "was trained on features of resnet18-0123456789ab"),
        (None, "in.mp4", "would overwrite"),
    ],
)
def test_a_skim_that_would_be_wrong_is_refused(paper, encoder, tmp_path, backbone, out, complaint):
    video = write_clip(tmp_path / "in.mp4", [0])
    PaperModel(Settings(units=4), encoder.width, backbone).save(tmp_path / "model.safetensors")
    with pytest.raises(UserError, match=complaint):
        paper("skim", tmp_path / "model.safetensors", video, "--out", tmp_path / out)


def test_a_file_that_is_no_model_is_named(data):
    with pytest.raises(UserError, match=r"data\.h5 is not a model"):
        PaperModel.load(data)
