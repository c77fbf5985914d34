"""A linear layer for inference on a CPU, with its weights laid out once as oneDNN wants them.

`nn.Linear` reorders them in every call. These are the operators that torch.compile emits
for frozen weights; calling them here spares its minutes of compiling and its need of a compiler.
"""

from typing import Literal

import torch
from torch import Tensor, nn

ACTIVATIONS = {None: ("none", ""), "exact": ("gelu", "none"), "tanh": ("gelu", "tanh")}


class PackedLinear(nn.Module):
    """With `gelu`, that activation follows in the same step."""

    def __init__(self, layer: nn.Linear, gelu: Literal["exact", "tanh"] | None = None) -> None:
        super().__init__()
        self._weight = torch.ops.mkldnn._reorder_linear_weight(layer.weight.detach(), None)
        self._bias = layer.bias.detach()
        self._activation = ACTIVATIONS[gelu]

    def forward(self, rows: Tensor) -> Tensor:
        name, variant = self._activation
        return torch.ops.mkldnn._linear_pointwise(rows, self._weight, self._bias, name, [], variant)


def pack_linear_layers(module: nn.Module) -> None:
    """Pack every plain linear layer within `module`. PyTorch's attention reads its own weights."""
    # SigLIP's MLP. As a step of its own, its activation takes a third of the tower's time.
    if type(getattr(module, "activation_fn", None)).__name__ == "GELUTanh":
        assert isinstance(module.fc1, nn.Linear)
        module.fc1, module.activation_fn = PackedLinear(module.fc1, "tanh"), nn.Identity()
    for name, child in module.named_children():
        if type(child) is nn.Linear and child.bias is not None:
            module.add_module(name, PackedLinear(child))
        else:
            pack_linear_layers(child)


def can_pack() -> bool:
    """Try the operators, which are private: a later PyTorch may drop or change them."""
    layer = nn.utils.skip_init(nn.Linear, 16, 16, dtype=torch.bfloat16)
    try:
        PackedLinear(layer, "exact")(torch.zeros(1, 16, dtype=torch.bfloat16))
    except (AttributeError, RuntimeError, TypeError):
        return False
    return True
