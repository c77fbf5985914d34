"""Classes that held-out scores cannot judge. Their labels are kept."""

import numpy as np

from labelsift.audit.records import NO_LABEL, Labels

FEWEST_WITNESSES = 5
SMALL = 30
LEAST_RECOGNISED = 0.25
DEVIATIONS = 3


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
    return np.flatnonzero((sizes < SMALL) & (_hits(labels, predicted) < LEAST_RECOGNISED * sizes))


def invisible(labels: Labels, at_first: np.ndarray, at_last: np.ndarray) -> np.ndarray:
    """The classes of any size that faint features do not show, by the predictions of two rounds.

    Only those of the first round are free of all echo of a row's own label.
    """
    if _no_better_than_chance(labels, at_first):
        return np.arange(labels.n_classes)
    sizes = np.bincount(labels.given[labels.given != NO_LABEL], minlength=labels.n_classes)
    return np.flatnonzero(_hits(labels, at_last) < LEAST_RECOGNISED * sizes.clip(max=SMALL))


def _hits(labels: Labels, predicted: np.ndarray) -> np.ndarray:
    return np.bincount(predicted[predicted == labels.given], minlength=labels.n_classes)


def _no_better_than_chance(labels: Labels, predicted: np.ndarray) -> bool:
    """Whether shuffled predictions could agree with the labels as often."""
    count = len(predicted)
    known, guessed = (
        np.bincount(classes, minlength=labels.n_classes + 1) / count
        for classes in (labels.best, predicted)
    )
    chance = known @ guessed
    variance = chance + chance**2 - (known * guessed) @ (known + guessed)  # as for Cohen's kappa
    excess = (predicted == labels.best).mean() - chance
    return bool(excess <= DEVIATIONS * np.sqrt(max(float(variance), 0) / count))
