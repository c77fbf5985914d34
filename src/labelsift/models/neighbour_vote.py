"""A k-nearest-neighbour classifier over the training images, as the head of a network."""

import torch
from torch import Tensor, nn


class NeighbourVote(nn.Module):
    """Its logits are the logarithms of each class's share of the votes."""

    features: Tensor
    labels: Tensor

    def __init__(self, n_rows: int, feature_size: int, n_classes: int, k: int) -> None:
        super().__init__()
        self.shape = {
            "n_rows": n_rows,
            "feature_size": feature_size,
            "n_classes": n_classes,
            "k": k,
        }
        self.register_buffer("features", torch.zeros(n_rows, feature_size))
        self.register_buffer("labels", torch.zeros(n_rows, dtype=torch.int64))

    def forward(self, features: Tensor) -> Tensor:
        # The squared distance, less the part that is the same for all neighbours.
        distances = self.features.square().sum(1) - 2 * features @ self.features.T
        voters = self.labels[distances.topk(self.shape["k"], largest=False).indices]
        classes = torch.arange(self.shape["n_classes"], device=voters.device)
        return ((voters[:, :, None] == classes).float().mean(1) + 1e-7).log()
