"""The classes whose labels the audit has no means to check."""

import numpy as np
from scipy.stats import hypergeom, norm

from labelsift.audit.config import Config
from labelsift.audit.records import NO_LABEL, Labels


def too_small(labels: Labels, config: Config) -> np.ndarray:
    """Return the classes with too few images outside their largest group to vouch for it."""
    labelled = labels.given != NO_LABEL
    given, groups = labels.given[labelled], labels.groups[labelled]
    width = groups.max(initial=0) + 1
    pairs, sizes = np.unique(given * width + groups, return_counts=True)
    largest = np.zeros(labels.n_classes, int)
    np.maximum.at(largest, pairs // width, sizes)
    others = np.bincount(given, minlength=labels.n_classes) - largest
    return np.flatnonzero(others < config.neighbours)


def informative(labels: Labels, predicted: np.ndarray, config: Config) -> bool:
    """Test the set as a whole: do left-out predictions beat shuffled ones?"""
    sizes, hits, named = _counts(labels, predicted)
    shares = named / len(predicted)
    # Two images that vouch for each other make two hits, which doubles the binomial variance.
    excess, variance = (hits - sizes * shares).sum(), 2 * (sizes * shares * (1 - shares)).sum()
    return bool(excess > norm.isf(config.significance) * np.sqrt(variance))


def unrecognised(labels: Labels, predicted: np.ndarray, config: Config) -> np.ndarray:
    """Return the classes on which out-of-fold predictions do no better than shuffled ones."""
    sizes, hits, named = _counts(labels, predicted)
    return np.flatnonzero(
        hypergeom.sf(hits - 1, len(predicted), named, sizes) > config.significance
    )


def _counts(labels: Labels, predicted: np.ndarray) -> list[np.ndarray]:
    """Return how often each class is the label, is predicted rightly, and is predicted."""
    best = labels.best
    return [
        np.bincount(classes, minlength=labels.n_classes + 1)[:-1]
        for classes in (best, best[best == predicted], predicted)
    ]
