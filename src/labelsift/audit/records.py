"""What goes into an audit and what comes out."""

from dataclasses import dataclass

import numpy as np

NO_LABEL = -1
VERDICTS = ("clean", "mislabeled", "out_of_set")


@dataclass(frozen=True)
class Labels:
    """What is known of one attribute. Class number `n_classes` stands for "out of set"."""

    given: np.ndarray  # (n,) int64, NO_LABEL where unlabelled
    n_classes: int
    trusted: np.ndarray  # (n,) int64, the true class where it is known, else NO_LABEL
    groups: np.ndarray  # (n,) int64; rows of one group never vouch for each other

    @classmethod
    def plain(cls, given: np.ndarray, n_classes: int) -> "Labels":
        """Labels with nothing trusted and no two rows related."""
        return cls(given, n_classes, np.full(len(given), NO_LABEL), np.arange(len(given)))


@dataclass(frozen=True)
class Verdicts:
    probabilities: np.ndarray  # (n, 3) in the order of VERDICTS; the largest is the verdict
    suggested: np.ndarray  # (n,) a known class: the likeliest other one where mislabeled


@dataclass(frozen=True)
class Targets:
    """Each row's chances of its few likeliest true classes, `n_classes` among them."""

    classes: np.ndarray  # (n, k) int64, likeliest first
    weights: np.ndarray  # (n, k) float32, rows sum to 1
