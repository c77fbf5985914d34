"""DINOv2 as a list of layers, so that fine-tuning can start from the tokens of a middle one."""

import torch
from torch import Tensor, nn

from labelsift.models.dinov2 import LeanDinov2


class PatchDropout(nn.Module):
    """Liu et al. 2022: training sees a random share of the patches, which also saves its time."""

    def __init__(self, kept: float) -> None:
        super().__init__()
        self.kept = kept

    def forward(self, tokens: Tensor) -> Tensor:
        if not self.training or self.kept == 1:
            return tokens
        lots = torch.rand(tokens.shape[:2], device=tokens.device)
        lots[:, 0] = -1  # the class token stays, and stays first
        places = lots.argsort(1)[:, : 1 + max(1, int(self.kept * (tokens.shape[1] - 1)))]
        return tokens.take_along_dim(places[:, :, None], 1)


def tuned_layers(model: LeanDinov2, fixed_blocks: int, kept_patches: float) -> list[nn.Module]:
    """Return the model in two parts: up to the last of the `fixed_blocks`, and from there on."""
    lower, upper = model.blocks[:fixed_blocks], model.blocks[fixed_blocks:]
    # The last block yields the class token alone.
    top = nn.Sequential(PatchDropout(kept_patches), *upper, model.norm, nn.Flatten())
    return [nn.Sequential(model.tokens, *lower), top]
