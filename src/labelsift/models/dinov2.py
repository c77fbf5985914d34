"""DINOv2 with less arithmetic than transformers spends.

Query, key and value are one product, layer scales are folded into the weights, positions are
resized once, and the last block computes the class token only.
"""

from itertools import product
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import safe_open
from safetensors.torch import load_file
from torch import Tensor, nn

from labelsift.models import hub
from labelsift.models.backbones import BackboneSpec
from labelsift.models.hardware import has_matrix_unit
from labelsift.models.packed import PackedLinear

# DINOv2 was trained with positions resized by a factor this much too large. transformers leaves
# the offset out, which samples other positions than the model knows.
POSITION_OFFSET = 0.1
SMALL_CROP_PATCHES = 7
MAX_TOKENS_WRITTEN_OUT = 512  # beyond it, a table of all tokens by all tokens is too large
# A block's layers, and those of transformers that each is made from.
BLOCK_SOURCES = {
    "norm1": ["norm1"],
    "qkv": [f"attention.attention.{part}" for part in ("query", "key", "value")],
    "out": ["attention.output.dense"],
    "norm2": ["norm2"],
    "up": ["mlp.fc1"],
    "down": ["mlp.fc2"],
}
LAYER_SCALES = {"out": "layer_scale1", "down": "layer_scale2"}

Weights = dict[str, Tensor]


def is_dinov2(spec: BackboneSpec) -> bool:
    config = spec.config
    return (
        config.get("model_type") == "dinov2"
        and config.get("hidden_act") == "gelu"
        and config.get("qkv_bias", True)
        and not config.get("use_swiglu_ffn")
        and spec.preprocessing.size >= config["patch_size"]
    )


def small_view_size(spec: BackboneSpec) -> int | None:
    """Return a cheap size that the backbone sees well at, or None if it has none.

    DINOv2 was trained on small crops of this size too, and does worse at some larger ones.
    """
    if not is_dinov2(spec):
        return None
    size = SMALL_CROP_PATCHES * spec.config["patch_size"]
    return size if 2 * size <= spec.preprocessing.size else None


def has_lean_layout(spec: BackboneSpec) -> bool:
    if not is_dinov2(spec) or (file := spec.file("model.safetensors")) is None:
        return False
    with hub.explaining_load_errors(spec.name), safe_open(file, "pt") as stored:
        names = {name.removeprefix("dinov2.") for name in stored.keys()}  # noqa: SIM118 (no dict)
    return "encoder.layer.0.attention.attention.query.weight" in names


def lean_dinov2(spec: BackboneSpec) -> "LeanDinov2 | None":
    """Load the fast DINOv2, or return None if the checkpoint has another layout."""
    if not has_lean_layout(spec):
        return None
    with torch.device("meta"):
        model = LeanDinov2(spec)
    with hub.explaining_load_errors(spec.name):
        stored = load_file(str(spec.file("model.safetensors")))
        weights = {name.removeprefix("dinov2."): w.float() for name, w in stored.items()}
        model.load_state_dict(_converted(weights, spec), assign=True)
    return model


def _converted(weights: Weights, spec: BackboneSpec) -> Weights:
    """Return the weights of transformers in the layout of `LeanDinov2`."""
    positions = weights["embeddings.position_embeddings"]
    side = round((positions.shape[1] - 1) ** 0.5)
    grid = positions[:, 1:].unflatten(1, (side, side)).permute(0, 3, 1, 2)
    if (wanted := spec.preprocessing.size // spec.config["patch_size"]) != side:
        grid = F.interpolate(grid, None, (wanted + POSITION_OFFSET) / side, mode="bicubic")
    lean = {
        "tokens.positions": grid.flatten(2).transpose(1, 2).contiguous(),
        "tokens.first": weights["embeddings.cls_token"] + positions[:, :1],
    }
    for kind in ("weight", "bias"):
        lean[f"tokens.patches.{kind}"] = weights[f"embeddings.patch_embeddings.projection.{kind}"]
        lean[f"norm.{kind}"] = weights[f"layernorm.{kind}"]
        for depth, name in product(range(spec.config["num_hidden_layers"]), BLOCK_SOURCES):
            layer = f"encoder.layer.{depth}"
            joined = torch.cat([weights[f"{layer}.{part}.{kind}"] for part in BLOCK_SOURCES[name]])
            if name in LAYER_SCALES:
                scale = weights[f"{layer}.{LAYER_SCALES[name]}.lambda1"]
                joined = joined * (scale[:, None] if kind == "weight" else scale)
            lean[f"blocks.{depth}.{name}.{kind}"] = joined
    return lean


class Tokens(nn.Module):
    first: Tensor
    positions: Tensor

    def __init__(self, width: int, patch: int, image_size: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, width, patch, stride=patch)
        self.register_buffer("positions", torch.zeros(1, (image_size // patch) ** 2, width))
        self.register_buffer("first", torch.zeros(1, 1, width))

    def forward(self, images: Tensor) -> Tensor:
        patches = self.patches(images.to(self.positions.dtype))
        tokens = patches.flatten(2).transpose(1, 2) + self.positions
        return torch.cat([self.first.expand(tokens.shape[0], -1, -1), tokens], dim=1)


class Block(nn.Module):
    def __init__(self, config: dict[str, Any], last: bool) -> None:
        super().__init__()
        width, eps = config["hidden_size"], config["layer_norm_eps"]
        hidden = int(width * config.get("mlp_ratio", 4))
        self.heads, self.last = config["num_attention_heads"], last
        self.norm1, self.norm2 = nn.LayerNorm(width, eps), nn.LayerNorm(width, eps)
        self.qkv, self.out = nn.Linear(width, 3 * width), nn.Linear(width, width)
        self.up, self.down = nn.Linear(width, hidden), nn.Linear(hidden, width)
        self.activation: nn.Module = nn.GELU()
        # In bfloat16 on a CPU, explicit products are twice as fast as scaled_dot_product_attention,
        # unless that can use AMX.
        self.tokens_written_out = 0 if has_matrix_unit() else MAX_TOKENS_WRITTEN_OUT

    def pack(self) -> None:
        for name, layer in list(self.named_children()):
            if isinstance(layer, nn.Linear):
                self.add_module(name, PackedLinear(layer, "exact" if layer is self.up else None))
        self.activation = nn.Identity()

    def forward(self, tokens: Tensor) -> Tensor:
        split = self.qkv(self.norm1(tokens)).unflatten(2, (3 * self.heads, -1)).transpose(1, 2)
        query, key, value = split.split(self.heads, dim=1)
        if self.last:
            tokens, query = tokens[:, :1], query[:, :, :1]
        if torch.compiler.is_exporting():  # ONNX Runtime folds this form into two products
            mixed = (query @ key.transpose(2, 3) * key.shape[3] ** -0.5).softmax(-1) @ value
        elif key.is_cpu and key.dtype == torch.bfloat16 and key.shape[2] <= self.tokens_written_out:
            mixed = (query * key.shape[3] ** -0.5 @ key.transpose(2, 3)).softmax(-1) @ value
        else:
            mixed = F.scaled_dot_product_attention(query, key, value)
        tokens = tokens + self.out(mixed.transpose(1, 2).flatten(2))
        return tokens + self.down(self.activation(self.up(self.norm2(tokens))))


class LeanDinov2(nn.Module):
    def __init__(self, spec: BackboneSpec) -> None:
        """Start from random weights."""
        super().__init__()
        config, depth = spec.config, spec.config["num_hidden_layers"]
        self.tokens = Tokens(config["hidden_size"], config["patch_size"], spec.preprocessing.size)
        self.blocks = nn.Sequential(*(Block(config, last=i == depth - 1) for i in range(depth)))
        self.norm = nn.LayerNorm(config["hidden_size"], config["layer_norm_eps"])

    def pack(self) -> None:
        """Repack the weights for bfloat16 on a CPU, which ties the model to both."""
        for block in self.blocks:
            assert isinstance(block, Block)
            block.pack()

    def forward(self, images: Tensor) -> Tensor:
        return self.norm(self.blocks(self.tokens(images)))[:, 0]
