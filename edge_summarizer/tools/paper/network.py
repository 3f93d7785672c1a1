"""The recurrent scorer that the paper's experiments train."""

from typing import Literal

from torch import Tensor, nn

Cell = Literal["gru", "lstm"]


class RecurrentScorer(nn.Module):
    """A bidirectional recurrent network with one logit per step."""

    def __init__(self, inputs: int, units: int = 256, layers: int = 2, cell: Cell = "gru") -> None:
        super().__init__()
        recurrent = nn.GRU if cell == "gru" else nn.LSTM
        self.recurrent = recurrent(inputs, units, layers, batch_first=True, bidirectional=True)
        self.head = nn.Linear(2 * units, 1)

    def forward(self, inputs: Tensor) -> Tensor:
        """(sequences, steps, inputs) to logits (sequences, steps)."""
        logits: Tensor = self.head(self.recurrent(inputs)[0]).squeeze(-1)
        return logits
