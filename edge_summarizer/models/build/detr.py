"""DETR (Carion and others, 2020) in torch, shaped for export as a detector. This imports torch."""

from pathlib import Path

import safetensors.torch
import torch
import torchvision
from torch import Tensor, nn

from edge_summarizer.models.build.weights import Stages

WIDTH, HEADS, LAYERS, HIDDEN, QUERIES, CLASSES = 256, 8, 6, 2048, 100, 92
RESNET_PREFIX = "model.backbone.conv_encoder.model."
# COCO's ids for person, vehicle and animal. A bicycle is left out, since its rider is the subject.
COCO_IDS = ([1], [3, 4, 6, 7, 8, 9], [*range(16, 26)])


class Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q_proj, self.k_proj, self.v_proj, self.out_proj = (nn.Linear(WIDTH, WIDTH) for _ in range(4))

    def forward(self, queries: Tensor, keys: Tensor, values: Tensor) -> Tensor:
        q, k, v = (
            each.reshape(-1, HEADS, WIDTH // HEADS).transpose(0, 1)
            for each in (self.q_proj(queries), self.k_proj(keys), self.v_proj(values))
        )
        weights = (q * (WIDTH // HEADS) ** -0.5 @ k.transpose(1, 2)).softmax(-1)
        mixed: Tensor = self.out_proj((weights @ v).transpose(0, 1).contiguous().view(-1, WIDTH))
        return mixed


class TransformerLayer(nn.Module):
    """A decoder's layer also attends to the encoder's tokens. The names are those of the hub's file."""

    def __init__(self, is_decoder: bool) -> None:
        super().__init__()
        self.self_attn, self.self_attn_layer_norm = Attention(), nn.LayerNorm(WIDTH)
        if is_decoder:
            self.encoder_attn, self.encoder_attn_layer_norm = Attention(), nn.LayerNorm(WIDTH)
        self.fc1, self.fc2 = nn.Linear(WIDTH, HIDDEN), nn.Linear(HIDDEN, WIDTH)
        self.final_layer_norm = nn.LayerNorm(WIDTH)

    def forward(self, tokens: Tensor, places: Tensor, *encoded: Tensor) -> Tensor:
        placed = tokens + places
        tokens = self.self_attn_layer_norm(tokens + self.self_attn(placed, placed, tokens))
        if encoded:
            tokens = self.encoder_attn_layer_norm(tokens + self.encoder_attn(tokens + places, *encoded))
        result: Tensor = self.final_layer_norm(tokens + self.fc2(self.fc1(tokens).relu()))
        return result


class Detr(nn.Module):
    """RGB bytes (1, height, width, 3) to the boxes and scores that `detector.OnnxDetector` reads.

    No step asks for the picture's size, so one graph serves every size, and a GPU can run all of it.
    """

    def __init__(self, resnet: nn.Module) -> None:
        super().__init__()
        self.stages = Stages(resnet)
        self.input_projection = nn.Linear(2048, WIDTH)
        self.query_position_embeddings = nn.Embedding(QUERIES, WIDTH)
        self.encoder, self.decoder = (
            nn.ModuleList(TransformerLayer(is_decoder) for _ in range(LAYERS)) for is_decoder in (False, True)
        )
        self.layernorm = nn.LayerNorm(WIDTH)
        self.class_labels_classifier = nn.Linear(WIDTH, CLASSES)
        self.bbox_predictor = nn.ModuleList(nn.Linear(WIDTH, width) for width in (WIDTH, WIDTH, 4))

    def forward(self, pictures: Tensor) -> tuple[Tensor, Tensor]:
        maps = self.stages(pictures).permute(0, 2, 3, 1)
        tokens, places = self.input_projection(maps.reshape(-1, 2048)), sine_places(maps)
        for layer in self.encoder:
            tokens = layer(tokens, places)
        queries, keys = torch.zeros(QUERIES, WIDTH), tokens + places
        for layer in self.decoder:
            queries = layer(queries, self.query_position_embeddings.weight, keys, tokens)
        queries = self.layernorm(queries)
        first, second, last = self.bbox_predictor
        centred = last(second(first(queries).relu()).relu()).sigmoid()
        centres, halves = centred[:, :2], centred[:, 2:] / 2
        kinds = torch.tensor([[float(id_ in ids) for ids in COCO_IDS] for id_ in range(CLASSES)])
        scores = self.class_labels_classifier(queries).softmax(-1) @ kinds
        return torch.cat([centres - halves, centres + halves], -1)[None], scores[None]


def sine_places(maps: Tensor) -> Tensor:
    """(1, rows, columns, channels) to each cell's position encoding (cells, WIDTH)."""
    ones, index = maps[..., :1] * 0 + 1, torch.arange(WIDTH // 2)
    turns = 2 * torch.pi / 10000 ** (4 * (index // 2) / WIDTH)
    # Every second one is a cosine.
    waves = [
        (ones.cumsum(axis) / ones.sum(axis, keepdim=True) * turns + index % 2 * torch.pi / 2).sin()
        for axis in (1, 2)
    ]
    return torch.cat(waves, -1).reshape(-1, WIDTH)


def load_detr(path: Path) -> Detr:
    of_resnet, others = {}, {}
    for name, tensor in safetensors.torch.load_file(path).items():
        if name.startswith(RESNET_PREFIX):
            of_resnet[name.removeprefix(RESNET_PREFIX)] = tensor
        else:
            name = name.removeprefix("model.").replace(".layers.", ".")
            others[name.replace("decoder.layernorm", "layernorm")] = tensor
    others["input_projection.weight"] = others["input_projection.weight"].flatten(1)
    resnet = torchvision.models.resnet50()
    resnet.load_state_dict(resnet.fc.state_dict(prefix="fc.") | of_resnet)
    network = Detr(resnet)
    network.load_state_dict(network.stages.state_dict(prefix="stages.") | others)
    return network.eval()
