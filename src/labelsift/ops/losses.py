"""The losses of Wang et al. 2018."""

import torch
from torch import Tensor
from torch.nn import functional


def reweighted_softmax_loss(logits: Tensor, labels: Tensor, weights: Tensor) -> Tensor:
    """Return the weighted cross-entropy, divided by the batch size (Wang et al., equation 8).

    Parameters
    ----------
    logits : Tensor of shape (batch, n_classes)
        The network's outputs before the softmax.
    labels : Tensor of shape (batch,)
        The given class numbers. A negative one adds no loss.
    weights : Tensor of shape (batch,)
        In the paper, 1 for a clean sample and 1 - pcLOF for a noisy one.

    Examples
    --------
    >>> nn.reweighted_softmax_loss(torch.zeros(2, 2), torch.tensor([0, 1]), torch.tensor([1, 0]))
    tensor(0.3466)
    """
    losses = functional.cross_entropy(logits, labels.clamp_min(0), reduction="none")
    return (losses * weights * (labels >= 0)).mean()


def contrastive_loss(
    embeddings: Tensor,
    labels: Tensor,
    noisy: Tensor,
    *,
    margin: float = 1.4,
    squared_hinge: bool = False,
    hardest: float | Tensor = 1.0,
    pull_weight: float = 0.1,
) -> Tensor:
    """Return the contrastive loss over the pairs of a batch (Wang et al., equation 7).

    Two clean samples are similar if they share a label, and else dissimilar. A noisy sample is
    dissimilar to every clean one, and forms no pair with another noisy one.

    Parameters
    ----------
    embeddings : Tensor of shape (batch, d)
        One embedding of unit length for each sample.
    labels : Tensor of shape (batch,)
        The given class numbers. A sample with a negative one is not clean.
    noisy : Tensor of bool, of shape (batch,)
        The samples that the detector has flagged.
    margin : float, default 1.4
        Dissimilar pairs are pushed apart up to this distance.
    squared_hinge : bool, default False
        Square the shortfall from the margin, as Hadsell et al. 2006 do.
    hardest : float or Tensor, default 1
        The share of each kind of pair that counts: those with the highest loss.
    pull_weight : float, default 0.1
        The weight of the mean over similar pairs, relative to that over dissimilar ones.

    Examples
    --------
    >>> embeddings, clean = torch.tensor([[1.0, 0.0], [0.0, 1.0]]), torch.tensor([False, False])
    >>> nn.contrastive_loss(embeddings, torch.tensor([0, 0]), clean, pull_weight=1)
    tensor(1.)
    """
    clean = ~noisy & (labels >= 0)
    same = labels[:, None] == labels
    both_clean = (clean[:, None] & clean).triu(1)
    similar = both_clean & same
    dissimilar = (both_clean & ~same) | (clean[:, None] & noisy)

    lengths = embeddings.square().sum(1)
    squared = lengths[:, None] + lengths - 2 * embeddings @ embeddings.T
    # The root has no finite gradient at 0.
    shortfall = (margin - squared.clamp_min(1e-8).sqrt()).relu()
    push = shortfall.square() if squared_hinge else shortfall
    pull = _mean_of_largest(squared, similar, hardest)
    return (pull_weight * pull + _mean_of_largest(push, dissimilar, hardest)) / 2


def _mean_of_largest(losses: Tensor, pairs: Tensor, share: float | Tensor) -> Tensor:
    """Return the mean of the largest `share` of the `losses` that the mask `pairs` marks."""
    count = (share * pairs.sum()).ceil()
    if losses.is_cpu:
        largest = losses[pairs].topk(int(count), sorted=False).values
    else:  # a tensor whose length depends on the data would make the step wait for the GPU
        ranked = losses.masked_fill(~pairs, -torch.inf).flatten().sort(descending=True).values
        largest = ranked.where(torch.arange(len(ranked), device=ranked.device) < count, 0)
    return largest.sum() / count.clamp_min(1)
