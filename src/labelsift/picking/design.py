"""Which unlabelled images teach the classifier most: a greedy optimal experimental design.

The audit's classifier is kernel ridge regression, which is the mean of a Gaussian process. The
variance of that process depends on which images have labels, and not on what the labels are. Each
pick is the image that lowers the variance most, summed over the unlabelled images. So picks stand
for many images, lie far from the labelled ones, and differ from each other.
"""

import numpy as np
from scipy import linalg

from labelsift.audit.config import DEFAULTS
from labelsift.audit.sphere import Sphere, sample

LABEL_VARIANCE = 0.1  # beside a prior variance of 1; it acts as the ridge penalty
# Each round works on samples, so that the time grows with the count and the memory does not grow.
CANDIDATES_PER_ROUND, LABELLED_PER_ROUND, PICKS_PER_ROUND = 3000, 2000, 300


def most_instructive(
    features: np.ndarray,
    labelled: np.ndarray,
    candidates: np.ndarray,
    doubt: np.ndarray,
    p_member: np.ndarray,
    count: int,
    seed: int,
) -> np.ndarray:
    """Return `count` of the `candidates`, best first. `doubt` and `p_member` cover all rows."""
    # Doubts are those of today's classifier. They count as far as it will outlast the new labels.
    lasting = len(labelled) / (len(labelled) + count)
    relative_doubt = doubt / max(doubt[candidates].mean(), 1e-9)
    importance = (1 - lasting) * p_member + lasting * relative_doubt + 1e-9
    sphere, random, chosen = Sphere.of(features), np.random.default_rng(seed), candidates[:0]
    while len(chosen) < count:
        # A sample in proportion to importance, in which the images that had to be lucky count more.
        left = np.setdiff1d(candidates, chosen)
        priority = importance[left] / (1 - random.random(len(left)))
        ranked = np.argsort(-priority)
        threshold = priority[ranked[CANDIDATES_PER_ROUND:]].max(initial=0)
        rows = np.sort(left[ranked[:CANDIDATES_PER_ROUND]])
        weights = np.maximum(importance[rows], threshold).astype(np.float32)
        known = np.r_[sample(labelled, LABELLED_PER_ROUND, seed), chosen[-LABELLED_PER_ROUND:]]
        covariance = _posterior_covariance(sphere[rows], sphere[known])
        picks = min(count - len(chosen), PICKS_PER_ROUND)
        chosen = np.r_[chosen, rows[_greedy(covariance, weights, p_member[rows], picks)]]
    return chosen


def _kernel(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.exp(np.float32(DEFAULTS.sharpness) * (first @ second.T - 1))


def _posterior_covariance(points: np.ndarray, labelled: np.ndarray) -> np.ndarray:
    covariance = _kernel(points, points)
    if len(labelled):
        noisy = _kernel(labelled, labelled) + LABEL_VARIANCE * np.eye(len(labelled), dtype="f4")
        factor = linalg.cholesky(noisy, lower=True)
        explained = linalg.solve_triangular(factor, _kernel(labelled, points), lower=True)
        covariance -= explained.T @ explained
    return covariance


def _greedy(
    covariance: np.ndarray, weights: np.ndarray, p_member: np.ndarray, count: int
) -> list[int]:
    """Pick the point that lowers the weighted variance most, then the next, and so on.

    A label on i takes c cᵀ from the covariance C, where c = C[i] / sqrt(C[i, i] + LABEL_VARIANCE).
    The rows c are kept in `updates`, which spares a pass over C. An outsider teaches nothing.
    """
    squares, variance = np.square(covariance) @ weights, covariance.diagonal() + LABEL_VARIANCE
    updates = np.zeros((count, len(weights)), np.float32)
    chosen: list[int] = []
    for step in range(count):
        gain = p_member * squares / variance
        gain[chosen] = -np.inf
        chosen.append(best := int(gain.argmax()))
        earlier = updates[:step]
        update = (covariance[best] - earlier[:, best] @ earlier) / np.sqrt(variance[best])
        weighted = weights * update
        product = covariance @ weighted - (earlier @ weighted) @ earlier
        squares += update * (update * (update @ weighted) - 2 * product)
        variance -= np.square(update)
        updates[step] = update
    return chosen
