"""A first layer that is measured on the data and not trained."""

import torch
from torch import Tensor, nn


class Standardise(nn.Module):
    """Subtracts the mean input. With `rescale`, the result has unit variance overall."""

    mean: Tensor
    scale: Tensor

    def __init__(self, shape: tuple[int, ...], rescale: bool) -> None:
        super().__init__()
        self.rescale = rescale
        self.register_buffer("mean", torch.zeros(shape))
        self.register_buffer("scale", torch.ones(()))

    def measure(self, sample: Tensor) -> None:
        sample = sample.float()
        self.mean.copy_(sample.mean(0))
        # One scale for all: a scale per column would blow up those that hardly vary.
        if self.rescale and (spread := (sample - sample.mean(0)).std()) > 0:
            self.scale.copy_(spread)

    def forward(self, x: Tensor) -> Tensor:
        return (x - self.mean) / self.scale
