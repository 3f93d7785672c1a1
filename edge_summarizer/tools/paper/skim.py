"""A trained model's 15% of any video, as a silent MP4 and a plot."""

from pathlib import Path
from typing import cast

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from matplotlib.figure import Figure
from tqdm import tqdm

from edge_summarizer.arrays import Flags, Floats, knapsack
from edge_summarizer.config.schema import Backbone, ModelConfig
from edge_summarizer.errors import UserError
from edge_summarizer.tools.paper.dataset import Indices
from edge_summarizer.tools.paper.features import FRAMES_PER_PICK, embed_frames, load_paper_encoder
from edge_summarizer.tools.paper.frames import FrameReader
from edge_summarizer.tools.paper.model import PaperModel
from edge_summarizer.tools.paper.scoring import SUMMARY_PERCENT
from edge_summarizer.tools.paper.shots import find_shots

# A fixed camera's video may be one long shot, which would never fit. None may take more of the skim.
LARGEST_SHOT_SHARE = 1 / 3


def make_skim(model_path: Path, video: Path, out: Path, backbone: ModelConfig) -> tuple[float, float]:
    """Write `out` and, beside it, the plot. Returns the seconds of the skim and of the video."""
    if out.suffix.lower() != ".mp4":
        raise UserError(f"{out} must end in .mp4")
    if out.exists() and out.samefile(video):
        raise UserError(f"The skim would overwrite {video}. Choose another --out")
    model = PaperModel.load(model_path)
    if model.backbone is None:
        raise UserError(
            f"{model_path} was not trained on features from `paper features`, so it reads no video"
        )
    with FrameReader(video) as file:
        rate = float(file.rate)
    name = cast(Backbone, model.backbone.partition("-")[0])
    encoder = load_paper_encoder(backbone.model_copy(update={"backbone": name}))
    if encoder.identity != model.backbone:
        raise UserError(
            f"{model_path} was trained on features of {model.backbone}, not {encoder.identity}. "
            "Give the same --weights as to `paper features`"
        )
    out.parent.mkdir(parents=True, exist_ok=True)
    features, n_frames = embed_frames(video, encoder)
    scores = model.scores(features)
    chosen = choose_frames(features, scores, n_frames)
    if not chosen.any():
        raise UserError(f"{video} has {n_frames} frames, too few for a skim of {SUMMARY_PERCENT}%")
    _write_frames(video, chosen, out)
    _plot(scores, chosen, rate, out.with_suffix(".png"))
    return int(chosen.sum()) / rate, n_frames / rate


def choose_frames(features: Floats, scores: Floats, n_frames: int) -> Flags:
    """The protocol's knapsack, but counted in picks, which keeps its table small for hours of video."""
    budget = n_frames * SUMMARY_PERCENT // 100
    steps = np.arange(len(scores))
    if budget < FRAMES_PER_PICK:  # not even one pick fits
        start = min(int(scores.argmax()) * FRAMES_PER_PICK, n_frames - budget)
        return np.isin(np.arange(n_frames), np.arange(start, start + budget))
    capacity = budget // FRAMES_PER_PICK
    longest = max(1, int(capacity * LARGEST_SHOT_SHARE))
    shots: list[Indices] = []
    for first, last in find_shots(features, steps, len(steps)):
        shots += np.array_split(steps[first : last + 1], 1 + (last - first) // longest)
    lengths = np.array([len(shot) for shot in shots])
    taken = knapsack(np.array([scores[shot].mean() for shot in shots]), lengths, capacity)
    return np.repeat(taken, lengths * FRAMES_PER_PICK)[:n_frames]


def _write_frames(video: Path, chosen: Flags, out: Path) -> None:
    with (
        FrameReader(video) as file,
        av.open(f"file:{out}", "w", "mp4", {"movflags": "+faststart"}) as container,
    ):
        stream = container.add_stream("libx264", file.rate, {"crf": "20", "preset": "veryfast"})
        codec = stream.codec_context
        codec.colorspace = 6  # BT.601, to which RGB is converted below
        written = 0
        for keep, frame in zip(tqdm(chosen, "writing", disable=None), file.frames(), strict=False):
            if not keep:
                continue
            if not written:  # H.264 with halved colour planes needs even sides
                codec.width, codec.height = frame.width + frame.width % 2, frame.height + frame.height % 2
            picture = av.VideoFrame.from_ndarray(frame.rgb(codec.width, codec.height), "rgb24").reformat(
                format="yuv420p", dst_colorspace=Colorspace.ITU601, dst_color_range=ColorRange.MPEG
            )
            picture.pts, written = written, written + 1
            container.mux(stream.encode(picture))
        container.mux(stream.encode())


def _plot(scores: Floats, chosen: Flags, rate: float, out: Path) -> None:
    figure = Figure(figsize=(12, 3.5), layout="constrained")
    axes = figure.subplots()
    axes.plot(np.arange(len(scores)) * FRAMES_PER_PICK / rate, scores, linewidth=1, label="score")
    edges = np.flatnonzero(np.diff(np.r_[0, chosen, 0])).reshape(-1, 2) / rate
    for index, (start, end) in enumerate(edges):
        axes.axvspan(start, end, color="tab:orange", alpha=0.3, lw=0, label=None if index else "in the skim")
    axes.set(xlabel="seconds", ylabel="probability of a pick", xlim=(0, len(chosen) / rate))
    figure.legend(loc="outside upper right", ncols=2)
    figure.savefig(out)
