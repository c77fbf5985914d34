"""How true classes turn into given labels."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from labelsift.audit.calibration import FEW_CLASSES
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.scores import Scores

# Each class's counts are joined by evenly spread labels: two for each class, within these bounds.
# With fewer, the classifier's own confusions are learned as noise.
PRIOR_LABELS = (100, 400)
# Among many classes most counts are chance, so the strength that predicts the labels best is taken.
STRONGER_PRIORS = (1, 8, 64)
PRIOR_WRONG_LABELS = 5  # for each class, before any is counted


def label_shares(labels: Labels) -> np.ndarray:
    counts = np.bincount(labels.given[labels.given != NO_LABEL], minlength=labels.n_classes) + 1e-3
    return (counts / counts.sum()).astype(np.float32)


@dataclass(frozen=True)
class NoiseModel:
    """A matrix of P(label | true class), held only where the candidates look it up."""

    keep: float  # the share of labels that are right, outsiders aside
    rates: np.ndarray  # (n, k): P(the row's label | each of its candidates)

    @classmethod
    def even(cls, scores: Scores, labels: Labels, keep: float, shares: np.ndarray) -> "NoiseModel":
        """Whatever the true class, wrong labels fall on the others by their `shares`."""
        others = 1 - np.append(shares, np.float32(0))[scores.classes]
        wrong = (1 - keep) * shares[labels.given, None] / np.maximum(others, 1e-6)
        return cls(keep, np.where(scores.classes == labels.given[:, None], np.float32(keep), wrong))

    @classmethod
    def counted(
        cls, scores: Scores, labels: Labels, earlier: Scores, chances: np.ndarray
    ) -> "NoiseModel":
        """From the `chances` of the `earlier` candidates. No row counts towards its own rates."""
        n_classes, given = labels.n_classes, labels.given[:, None]
        chances = chances * (given != NO_LABEL)
        keep = float((chances[earlier.classes == given].sum() + 1) / (chances.sum() + 2))
        wrong = (chances * (earlier.classes != given)).sum(1)
        shares = np.bincount(labels.given + 1, wrong, n_classes + 1)[1:]
        shares += PRIOR_WRONG_LABELS * n_classes * label_shares(labels)
        shares = (shares / shares.sum()).astype(np.float32)
        pairs = np.stack([earlier.classes, scores.classes]).astype(np.int64) * (n_classes + 1)
        pairs = pd.factorize((pairs + given + 1).ravel())[0].reshape(pairs.shape)
        counts = np.bincount(pairs[0].ravel(), chances.ravel(), pairs.max() + 1)[pairs[1]]
        sizes = np.bincount(earlier.classes.ravel(), chances.ravel(), n_classes + 1)[scores.classes]
        own = np.zeros_like(chances)
        for place in range(chances.shape[1]):
            own += chances[:, place, None] * (scores.classes == earlier.classes[:, place, None])
        prior, listed = cls.even(scores, labels, keep, shares).rates, scores.classes < n_classes
        weight = np.clip(2 * n_classes, *PRIOR_LABELS)
        counts, sizes = (counts - own).clip(0), sizes - own
        weights = weight * np.array(STRONGER_PRIORS if n_classes > FEW_CLASSES else [1])
        tried = ((counts + weight * prior) / (sizes + weight) for weight in weights)
        rates = max(tried, key=lambda rates: (own * listed * np.log(rates + 1e-12)).sum())
        return cls(keep, np.where(listed, rates, prior).astype(np.float32))


def look_alike_errors(
    scores: Scores, labels: Labels, inside: np.ndarray, belief: np.ndarray
) -> float:
    """The share of labels that wrongly name the image's runner-up class, beyond chance.

    Random flips give none. People give many, and they make them on the hard images.
    """
    rows = np.arange(len(inside))
    first, second = np.argsort(-inside, 1)[:, :2].T
    best, runner_up = scores.classes[rows, first], scores.classes[rows, second]
    shares = np.append(label_shares(labels), 0)
    by_chance = shares[runner_up] / np.maximum(1 - shares[best], 1e-6)
    wrong = belief[rows, first] * (best != labels.given) * (labels.given != NO_LABEL)
    return max(0.0, float((wrong * ((runner_up == labels.given) - by_chance)).mean()))
