from pathlib import Path
from typing import Any, Literal

import click

from edge_summarizer.cli.options import chosen_model, model_options

users_option = click.option(
    "--users",
    required=True,
    type=click.Choice(["max", "mean"]),
    help="F against the closest person (SumMe) or averaged over people (TVSum).",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the table.")


@click.group()
def paper() -> None:
    """Run the method of Afzal and Tahir (2021) as published, and score it."""


@paper.command()
@click.argument("videos", nargs=-1, required=True, type=Path)
@click.option("--out", required=True, metavar="FILE", type=Path, help="The HDF5 file to write.")
@click.option(
    "--labels", metavar="FILE", type=Path, help="An HDF5 file whose picks, shots and labels to keep."
)
@model_options("backbone", "weights", "device", "threads", "cache-dir")
def features(videos: tuple[Path, ...], out: Path, labels: Path | None, **options: Any) -> None:
    """Turn video files, or folders of them, into features. Run it again to resume."""
    from edge_summarizer.tools.paper.features import write_features

    write_features(list(videos), out, labels, chosen_model(None, options))


@paper.command()
@click.argument("config", type=Path)
@click.argument("data", type=Path)
@click.option("--out", required=True, metavar="DIR", type=Path, help="Folder for models and scores.")
@click.option("--splits", metavar="FILE", type=Path, help="JSON folds. Without it, leave one out.")
@click.option("--bfloat16", is_flag=True, help="Mixed precision, for a CPU that has such instructions.")
@users_option
@json_option
def train(
    config: Path,
    data: Path,
    out: Path,
    splits: Path | None,
    bfloat16: bool,
    users: Literal["max", "mean"],
    as_json: bool,
) -> None:
    """Train as CONFIG says on DATA's features, and score the last epoch. Run it again to resume."""
    from edge_summarizer.tools.paper import dataset, json_files, report, scoring
    from edge_summarizer.tools.paper.settings import read_settings

    settings = read_settings(config).model_copy(update={"bfloat16": True} if bfloat16 else {})
    videos = dataset.read_videos(data, needs=("features", "user_summary"))
    folds = json_files.read_splits(splits, videos) if splits else json_files.leave_one_out(videos)
    from edge_summarizer.tools.paper.experiment import run_experiment

    features = {key: video.features for key, video in videos.items() if video.features is not None}
    scores = run_experiment(settings, features, dataset.read_backbone(data), folds, out)
    results = [{key: scoring.evaluate(videos[key], fold[key], users) for key in fold} for fold in scores]
    (out / "results.json").write_text(report.as_json(results))
    click.echo(report.as_json(results) if as_json else report.as_table(results, videos))


@paper.command()
@click.argument("labels", type=Path)
@click.argument("scores", type=Path)
@users_option
@json_option
def score(labels: Path, scores: Path, users: Literal["max", "mean"], as_json: bool) -> None:
    """Score anybody's predictions: {"video_1": [one score per pick], ...}."""
    from edge_summarizer.tools.paper import dataset, json_files, report, scoring

    videos = dataset.read_videos(labels, needs=("user_summary",))
    predicted = json_files.read_scores(scores, videos)
    if len(predicted) < len(videos):
        click.echo(f"{scores} covers {len(predicted)} of the {len(videos)} videos", err=True)
    results = [{key: scoring.evaluate(videos[key], values, users) for key, values in predicted.items()}]
    click.echo(report.as_json(results) if as_json else report.as_table(results, videos))


@paper.command()
@click.argument("model", type=Path)
@click.argument("video", type=Path)
@click.option("--out", required=True, metavar="FILE", type=Path, help="The MP4. The plot goes beside it.")
@model_options("weights", "device", "threads", "cache-dir")
def skim(model: Path, video: Path, out: Path, **options: Any) -> None:
    """Cut VIDEO down to 15% with a MODEL from `paper train`, and plot its scores."""
    from edge_summarizer.tools.paper.skim import make_skim

    kept, whole = make_skim(model, video, out, chosen_model(None, options))
    click.echo(f"{out} holds {kept:.1f} s of {whole:.1f} s. The scores are in {out.with_suffix('.png')}")
