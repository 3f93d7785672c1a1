"""Trains one model per fold and scores its test videos. The output folder lets a second start carry on."""

import hashlib
import json
from pathlib import Path

from tqdm import tqdm

from edge_summarizer.arrays import Floats
from edge_summarizer.errors import UserError
from edge_summarizer.files import FolderInUse, locked
from edge_summarizer.tools.paper.json_files import Fold
from edge_summarizer.tools.paper.model import PaperModel
from edge_summarizer.tools.paper.settings import Settings
from edge_summarizer.tools.paper.training import Training

FORMAT_VERSION = 1


def run_experiment(
    settings: Settings, features: dict[str, Floats], backbone: str | None, folds: list[Fold], out: Path
) -> list[dict[str, Floats]]:
    """Each fold's scores for its test videos, from the model of its last epoch."""
    out.mkdir(parents=True, exist_ok=True)
    try:
        with locked(out):
            _claim(out, settings, features, folds)
            results = []
            for number, fold in enumerate(folds, 1):
                path = out / f"fold-{number}.safetensors"
                if not path.exists():
                    training = Training(settings, [features[key] for key in fold.train], backbone)
                    _train(training, path, f"fold {number} of {len(folds)}")
                model = PaperModel.load(path)
                results.append({key: model.scores(features[key]) for key in fold.test})
                scores = {key: values.tolist() for key, values in results[-1].items()}
                path.with_suffix(".scores.json").write_text(json.dumps(scores))
            return results
    except FolderInUse:
        raise UserError(f"Another `paper train` is writing to {out}") from None


def _claim(out: Path, settings: Settings, features: dict[str, Floats], folds: list[Fold]) -> None:
    """Refuse to carry on from the checkpoints of a different experiment."""
    digest = hashlib.sha256()
    for values in features.values():
        digest.update(values.tobytes())
    wanted = {
        "version": FORMAT_VERSION,
        "settings": settings.model_dump(),
        "features": digest.hexdigest(),
        "folds": [fold._asdict() for fold in folds],
    }
    text, path = json.dumps(wanted, indent=1), out / "experiment.json"
    if any(out.glob("fold-*")) and not (path.exists() and path.read_text() == text):
        raise UserError(f"{out} holds a run with other settings, features or splits. Choose another --out")
    path.write_text(text)


def _train(training: Training, path: Path, title: str) -> None:
    checkpoint = path.with_suffix(".checkpoint")
    if checkpoint.exists():
        training.restore(checkpoint)
    with tqdm(
        desc=title, total=training.settings.epochs, initial=len(training.mean_rewards), unit="epoch"
    ) as bar:
        for reward in training.epochs():
            training.save(checkpoint)
            bar.set_postfix(reward=f"{reward:.4f}", refresh=False)
            bar.update()
    path.with_suffix(".rewards.json").write_text(json.dumps(training.mean_rewards))
    training.model.save(path)
    checkpoint.unlink(missing_ok=True)
