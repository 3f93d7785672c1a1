"""A scorer together with how it reads features, and its file."""

from pathlib import Path

import numpy as np
import safetensors.torch
import torch
from safetensors import SafetensorError, safe_open
from scipy.ndimage import gaussian_filter1d
from torch import Tensor

from edge_summarizer.arrays import Floats, unit_length
from edge_summarizer.errors import UserError
from edge_summarizer.files import PUBLIC_MODE, write_whole
from edge_summarizer.tools.paper.network import RecurrentScorer
from edge_summarizer.tools.paper.rewards import centre
from edge_summarizer.tools.paper.settings import Settings

FORMAT = "edge-summarizer paper model 1"
DISTANCE_OFFSETS = (-8, -4, -2, -1, 1, 2, 4, 8)
NEIGHBOUR_RANKS = (1, 2, 4, 8, 16, 32, 64)


class PaperModel:
    def __init__(self, settings: Settings, width: int, backbone: str | None) -> None:
        self.settings, self.width, self.backbone = settings, width, backbone
        self.device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
        inputs = width if settings.inputs == "features" else len(DISTANCE_OFFSETS) + len(NEIGHBOUR_RANKS)
        self.scorer = RecurrentScorer(inputs, settings.units, settings.layers, settings.cell).to(self.device)

    def inputs(self, features: Floats) -> Tensor:
        read = unit_length if self.settings.inputs == "features" else distances
        return torch.from_numpy(read(features)).to(self.device)

    def logits(self, inputs: Tensor) -> Tensor:
        """On the CPU, where the rewards are computed."""
        mixed = self.settings.bfloat16 and self.device.type == "cpu"
        with torch.autocast("cpu", torch.bfloat16, enabled=mixed):
            # Rounded here, since only then does torch check that this CPU can run its fused LSTM in bfloat16.
            states = self.scorer.recurrent(inputs.bfloat16() if mixed else inputs)[0]
        return torch.as_tensor(self.scorer.head(states.float())).squeeze(-1).cpu()

    @torch.no_grad()
    def scores(self, features: Floats) -> Floats:
        probabilities: Floats = self.logits(self.inputs(features)).sigmoid().numpy()
        if self.settings.smoothing_picks:
            probabilities = gaussian_filter1d(probabilities, self.settings.smoothing_picks)
        return probabilities

    def save(self, path: Path) -> None:
        notes = {"format": FORMAT, "settings": self.settings.model_dump_json(), "width": str(self.width)}
        # Cloned, since cuDNN keeps all of a network's weights in one block.
        tensors = {name: tensor.cpu().clone() for name, tensor in self.scorer.state_dict().items()}
        write_whole(
            path, safetensors.torch.save(tensors, notes | {"backbone": self.backbone or ""}), PUBLIC_MODE
        )

    @classmethod
    def load(cls, path: Path) -> "PaperModel":
        try:
            with safe_open(path, "pt") as file:
                notes = file.metadata() or {}
            if notes["format"] == FORMAT:
                settings = Settings.model_validate_json(notes["settings"])
                model = cls(settings, int(notes["width"]), notes["backbone"] or None)
                model.scorer.load_state_dict(safetensors.torch.load_file(path))
                return model
        except FileNotFoundError:
            raise UserError(f"{path} does not exist") from None
        except (SafetensorError, KeyError, ValueError, RuntimeError, OSError):
            pass
        raise UserError(f"{path} is not a model from `paper train`. Give one of its fold-N.safetensors files")


def distances(features: Floats) -> Floats:
    """How far each sample is from those around it in time, and from those most like it anywhere.

    Unlike the features' own axes, these mean the same in every video.
    """
    centred = centre(features)
    steps, last = np.arange(len(centred)), len(centred) - 1
    in_time = [(centred * centred[np.clip(steps + offset, 0, last)]).sum(1) for offset in DISTANCE_OFFSETS]
    # In blocks, so that a long video never needs its whole matrix of cosines.
    blocks = np.array_split(centred, 1 + len(centred) // 256)
    ranks = last - np.minimum(NEIGHBOUR_RANKS, last)
    in_likeness = np.concatenate([np.sort(block @ centred.T)[:, ranks] for block in blocks])
    return np.asarray(2 - 4 * np.column_stack([*in_time, in_likeness]), np.float32)
