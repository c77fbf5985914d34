"""The local outlier factor, and pcLOF: equations 2 to 4 of Wang et al. 2018."""

import math
from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor

REFERENCE_LIMIT = 5000  # LOF is quadratic, so a larger class is scored against a sample
SMALLEST_CLASS = 8  # fewer points have no density to speak of
BLOCK = 128  # rows; a block of distances stays in the cache


@torch.no_grad()
def local_outlier_factor(points: Tensor, k: int, reference_limit: int = REFERENCE_LIMIT) -> Tensor:
    """Return each point's local outlier factor among the others (Wang et al., equations 2 and 3).

    Points that tie with the k-th neighbour are neighbours too, as in Breunig et al. 2000.

    Parameters
    ----------
    points : Tensor of shape (n, d)
        One point in each row.
    k : int
        The number of Euclidean neighbours, from 1 to n - 1.
    reference_limit : int, default 5000
        With more points, neighbours come from a fixed sample of this size; `k` shrinks to match.

    Returns
    -------
    Tensor of shape (n,)
        About 1 for an inlier, and higher for an outlier.

    Examples
    --------
    >>> points = torch.tensor([[0.0], [1.0], [2.0], [3.0], [20.0]])
    >>> int(nn.local_outlier_factor(points, k=2).argmax())
    4
    """
    count = len(points)
    if not 0 < k < count:
        raise ValueError(f"k must be between 1 and {count - 1} for {count} points, not {k}.")
    points = points.to(torch.promote_types(points.dtype, torch.float32))
    points = points - points.mean(0)  # distances come from products, which lose digits far from 0
    order = torch.arange(count)
    if count > reference_limit:
        order = torch.randperm(count, generator=torch.Generator().manual_seed(0))
        k = max(1, k * reference_limit // count)
    reference, others = points[order[:reference_limit]], points[order[reference_limit:]]

    inner = list(_distances(reference, reference, k, skip_self=True))
    k_distances = torch.cat([k_distance for _, k_distance in inner])

    def density(distances: Tensor, k_distance: Tensor) -> Tensor:
        reach = torch.maximum(distances, k_distances)
        return 1 / (_mean_over_neighbours(reach, distances, k_distance) + 1e-10)

    densities = torch.cat([density(*block) for block in inner])
    around = torch.cat([_mean_over_neighbours(densities, *block) for block in inner])
    factors = [around / densities]
    for block in _distances(others, reference, k, skip_self=False):
        factors.append(_mean_over_neighbours(densities, *block) / density(*block))
    return torch.cat(factors)[order.argsort()]


def _distances(
    queries: Tensor, reference: Tensor, k: int, skip_self: bool
) -> Iterator[tuple[Tensor, Tensor]]:
    """Yield, for each block of queries, all distances and each query's k-th smallest."""
    lengths = reference.square().sum(1)
    for start in range(0, len(queries), BLOCK):
        block = queries[start : start + BLOCK]
        squares = torch.addmm(lengths, block, reference.T, alpha=-2)
        distances = squares.add_(block.square().sum(1, keepdim=True)).clamp_min_(0).sqrt_()
        if skip_self:
            distances.diagonal(start).fill_(torch.finfo(distances.dtype).max)
        if distances.is_cpu:  # NumPy selects several times as fast
            ranked = np.partition(distances.numpy(), k - 1)
            yield distances, torch.from_numpy(ranked[:, k - 1].copy())
        else:
            yield distances, distances.kthvalue(k).values


def _mean_over_neighbours(values: Tensor, distances: Tensor, k_distance: Tensor) -> Tensor:
    near = torch.le(distances, k_distance[:, None], out=torch.empty_like(distances))
    counts = near.sum(1)
    return near.mul_(values).sum(1) / counts


def gaussian_scaling(scores: Tensor, share: float | None = None) -> Tensor:
    """Turn scores into probabilities, after Kriegel et al. 2011.

    With `share`, the curve is moved and narrowed so that this share of the scores lies above 0.5.
    """
    centre, spread = scores.mean(), scores.std(correction=0)
    if share is not None:
        ranked = scores.sort().values
        kept = max(1, len(scores) - round(share * len(scores)))
        if kept == len(scores):
            return torch.zeros_like(scores)
        spread = ranked[:kept].std(correction=0)
        centre = ranked[kept - 1 : kept + 1].mean() - 0.6745 * spread  # erf is 0.5 there
    if spread <= 1e-6 * centre.abs():
        return torch.zeros_like(scores)
    return torch.erf((scores - centre) / (spread * math.sqrt(2))).clamp_min(0)


class PcLOF(torch.nn.Module):
    """Probabilistic cumulative LOF (Wang et al., equation 4).

    Each call adds every sample's LOF within its class to a running sum, which is part of the state
    dict. Samples with a negative label, and classes of fewer than eight, score 0.

    Parameters
    ----------
    n_samples : int
        The size of the training set.
    neighbours : float, default 0.5
        The k of LOF, as a share of the class.

    Examples
    --------
    >>> features = torch.tensor([*range(9), 50.0])[:, None]
    >>> noisy = nn.PcLOF(10)(features, torch.zeros(10, dtype=torch.int64)) > 0.5
    >>> noisy.nonzero().tolist()
    [[9]]
    """

    total: Tensor

    def __init__(self, n_samples: int, neighbours: float = 0.5) -> None:
        super().__init__()
        self.neighbours = neighbours
        self.register_buffer("total", torch.zeros(n_samples))

    @torch.no_grad()
    def forward(self, features: Tensor, labels: Tensor, shares: Tensor | None = None) -> Tensor:
        """Return each sample's probability of being noisy.

        Parameters
        ----------
        features : Tensor of shape (n_samples, d)
            The features of the whole training set, always in the same order.
        labels : Tensor of shape (n_samples,)
            The given class numbers.
        shares : Tensor of shape (n_classes,), optional
            The share of each class that is to score above 0.5. By default, the paper's threshold.
        """
        probabilities = torch.zeros_like(self.total)
        classes, counts = labels.unique(return_counts=True)
        members = labels.argsort(stable=True).split(counts.tolist())
        for label, rows in zip(classes.tolist(), members, strict=True):
            if label < 0 or len(rows) < SMALLEST_CLASS:
                continue
            k = min(max(1, int(self.neighbours * len(rows))), len(rows) - 1)
            self.total[rows] += local_outlier_factor(features[rows], k)
            share = None if shares is None else float(shares[label])
            probabilities[rows] = gaussian_scaling(self.total[rows], share)
        return probabilities
