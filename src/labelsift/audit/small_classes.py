"""Classes that held-out scores cannot judge. Their labels are kept."""

import numpy as np

from labelsift.audit.records import NO_LABEL, Labels

FEWEST_WITNESSES = 5
SMALL = 30
LEAST_RECOGNISED = 0.25


def without_witnesses(labels: Labels) -> np.ndarray:
    """The classes with too few images outside their largest group to vouch for it."""
    labelled = labels.given != NO_LABEL
    given, groups = labels.given[labelled], labels.groups[labelled]
    width = groups.max(initial=0) + 1
    pairs, sizes = np.unique(given * width + groups, return_counts=True)
    largest = np.zeros(labels.n_classes, int)
    np.maximum.at(largest, pairs // width, sizes)
    return np.flatnonzero(
        np.bincount(given, minlength=labels.n_classes) - largest < FEWEST_WITNESSES
    )


def unrecognised(labels: Labels, predicted: np.ndarray) -> np.ndarray:
    """The small classes that the classifier has not learned, and so would flag wholesale."""
    sizes = np.bincount(labels.given[labels.given != NO_LABEL], minlength=labels.n_classes)
    hits = np.bincount(predicted[predicted == labels.given], minlength=labels.n_classes)
    return np.flatnonzero((sizes < SMALL) & (hits < LEAST_RECOGNISED * sizes))
