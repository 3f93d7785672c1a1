"""Results as a table for people and as JSON for programs."""

import json

import numpy as np

from edge_summarizer.tools.paper.dataset import Video
from edge_summarizer.tools.paper.scoring import Result, mean_result

Folds = list[dict[str, Result]]


def fold_means(folds: Folds) -> list[Result]:
    return [mean_result(list(fold.values())) for fold in folds]


def as_table(folds: Folds, videos: dict[str, Video]) -> str:
    rows = [
        (key if videos[key].name == key else f"{key} {videos[key].name}", result)
        for fold in folds
        for key, result in fold.items()
    ]
    means = fold_means(folds)
    rows.append(("mean", mean_result(means)))
    if len(folds) > 1:
        rows.append(("deviation across folds", deviation(means)))
    width = max(len(name) for name, _ in rows)
    ranked = mean_result(means).tau is not None
    lines = [f"{'video':<{width}}{'F':>9}" + (f"{'tau':>9}{'rho':>9}" if ranked else "")]
    for name, (f, tau, rho) in rows:
        lines.append(f"{name:<{width}}{f:9.3f}" + (f"{tau:9.4f}{rho:9.4f}" if ranked else ""))
    return "\n".join(lines)


def as_json(folds: Folds) -> str:
    means = fold_means(folds)
    each = [
        {"video": key, "fold": number} | result._asdict()
        for number, fold in enumerate(folds, 1)
        for key, result in fold.items()
    ]
    return json.dumps(mean_result(means)._asdict() | {"folds": [m._asdict() for m in means], "videos": each})


def deviation(results: list[Result]) -> Result:
    f, *correlations = zip(*results, strict=True)
    tau, rho = (None if None in column else float(np.std(column, ddof=1)) for column in correlations)
    return Result(float(np.std(f, ddof=1)), tau, rho)
