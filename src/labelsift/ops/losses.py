"""The losses of Wang et al. 2018."""

import math

import torch
from torch import Tensor
from torch.nn import functional


def reweighted_softmax_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Equation 8: weighted cross-entropy over the size of the batch. Negative labels add 0."""
    losses = functional.cross_entropy(logits, labels.clamp_min(0), reduction="none")
    return (losses * weights * (labels >= 0)).mean()


def contrastive_loss(
    embeddings: Tensor,
    labels: Tensor,
    noisy: Tensor,
    *,
    margin: float = 1.4,
    squared_hinge: bool = False,
    hardest: float = 1.0,
    pull_weight: float = 0.1,
) -> Tensor:
    """Equation 7 over the pairs of a batch: the mean for dissimilar ones, plus `pull_weight`
    times that for similar ones.

    Two clean samples are similar if they share a label. A `noisy` sample is dissimilar to every
    clean one, and forms no pair with another noisy one. A sample with a negative label is not
    clean. Of each kind, only the `hardest` share of pairs counts. Pass embeddings of unit length.
    """
    clean = ~noisy & (labels >= 0)
    same = labels[:, None] == labels
    both_clean = (clean[:, None] & clean).triu(1)
    similar = both_clean & same
    dissimilar = (both_clean & ~same) | (clean[:, None] & noisy)

    lengths = embeddings.square().sum(1)
    squared = lengths[:, None] + lengths - 2 * embeddings @ embeddings.T
    # The root has no finite gradient at 0.
    shortfall = (margin - squared[dissimilar].clamp_min(1e-8).sqrt()).relu()
    push = shortfall.square() if squared_hinge else shortfall
    pull = _mean_of_largest(squared[similar], hardest)
    return (pull_weight * pull + _mean_of_largest(push, hardest)) / 2


def _mean_of_largest(losses: Tensor, share: float) -> Tensor:
    count = math.ceil(share * len(losses))
    return torch.topk(losses, count, sorted=False).values.sum() / max(count, 1)
