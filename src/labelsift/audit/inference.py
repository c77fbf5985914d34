"""Expectation-maximisation over each row's hidden true class."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse
from scipy.special import expit, logit

from labelsift.audit.calibration import DOUBT_SLOPE, Calibration, Evidence
from labelsift.audit.noise_model import NoiseModel, label_shares, look_alike_errors
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.scores import Scores
from labelsift.audit.sphere import sample

FIRST_KEEP = 0.65
MOST_ROWS_TO_CALIBRATE = 20_000
# With two or three classes a random label is often right, so outsiders need more proof.
OUTSIDER_COST = 0.3
# The chance that an image of usual difficulty was labelled by a guess.
LEAST_GUESSING, GUESSING_PER_LOOK_ALIKE, MOST_GUESSING = 0.012, 8.0, 0.1
CLASSIFIER_ERRORS = 0.002  # so many look-alike errors show even on clean labels
LEAST_FLIPPED = 0.02


@dataclass(frozen=True)
class Belief:
    """What is believed of each row once its label is taken into account."""

    scores: Scores
    calibration: Calibration
    keep: float
    inside: np.ndarray  # (n, k) for the candidates
    outside: np.ndarray  # (n,); with `inside` it sums to 1
    by_matrix: np.ndarray  # the part of `inside` whose label came through the noise matrix
    loss: float

    def targets(self, power: float = 1) -> sparse.csr_array:
        inside, outside = self.inside**power, self.outside**power
        total = inside.sum(1) + outside
        return self.scores.targets(inside / total[:, None], outside / total)

    def clean(self, labels: Labels) -> np.ndarray:
        return (self.inside * (self.scores.classes == labels.given[:, None])).sum(1)


class Inference:
    """The rows of `settled` classes keep their labels, and say nothing of the calibration."""

    def __init__(self, labels: Labels, settled: np.ndarray, seed: int) -> None:
        self.labels, unjudged = labels, np.isin(labels.given, settled)
        self._fixed = np.where(unjudged, labels.best, labels.trusted)
        self._informative = sample(np.flatnonzero(~unjudged), MOST_ROWS_TO_CALIBRATE, seed)
        self._labelled = labels.given != NO_LABEL
        self._at_random = np.where(self._labelled, label_shares(labels)[labels.given], 1)

    def step(
        self, scores: Scores, last: Belief | None, guessed: np.ndarray | None = None
    ) -> Belief:
        """One round. `guessed` is each row's chance of going through a random noise unit."""
        labels = self.labels
        if last is None:
            noise = NoiseModel.even(scores, labels, FIRST_KEEP, label_shares(labels))
            calibration = Calibration.untrained(labels.n_classes)
        else:
            noise = NoiseModel.counted(scores, labels, last.scores, last.by_matrix)
            calibration = last.calibration
        guessed = np.zeros_like(scores.top) if guessed is None else guessed
        free = self._fixed == NO_LABEL
        can_be_inside = (self._fixed != labels.n_classes)[:, None]
        rates = np.where(self._labelled[:, None], noise.rates, 1)
        by_matrix = can_be_inside * rates * (1 - guessed)[:, None]
        by_guess = can_be_inside * (guessed * self._at_random)[:, None]
        by_outsider = (free | ~can_be_inside[:, 0]) * self._at_random

        # Trusted classes stay out of this: one that defies the looks would flatten all chances.
        rows, cost = self._informative, 1 - OUTSIDER_COST / max(1, labels.n_classes - 1) ** 2
        evidence = Evidence(by_matrix[rows] + by_guess[rows], by_outsider[rows] * cost)
        calibration = calibration.refitted(scores.subset(rows), evidence)
        inside, outside = calibration.chances(scores)
        possible = free[:, None] | (scores.classes == self._fixed[:, None])
        inside = possible * (inside + 1e-20) * (1 - outside + 1e-7)[:, None]
        by_matrix, by_guess = by_matrix * inside, by_guess * inside
        # A guess at a hard image is what an outsider looks like, where the set has outsiders.
        strange = free * outside / (outside + max(1 - noise.keep, LEAST_FLIPPED))
        inside = by_matrix + by_guess * (1 - strange)[:, None]
        outside = outside * by_outsider + strange * by_guess.sum(1)
        total = inside.sum(1) + outside
        return Belief(
            scores,
            calibration,
            noise.keep,
            inside / total[:, None],
            outside / total,
            by_matrix / total[:, None],
            float(-np.log(total).mean()),
        )

    def guessed(self, last: Belief) -> np.ndarray:
        """Each label's chance of being a guess: higher on hard images, and in careless sets."""
        inside, _ = last.calibration.chances(last.scores)
        errors = look_alike_errors(last.scores, self.labels, inside, last.inside)
        errors = max(0, errors - CLASSIFIER_ERRORS)
        usual = min(LEAST_GUESSING + GUESSING_PER_LOOK_ALIKE * errors, MOST_GUESSING)
        # Hard beside the others of its label, or a small class would be doubted as a whole.
        top, label = last.scores.top, self.labels.given + 1
        typical = np.bincount(label, top) / np.bincount(label).clip(1)
        doubt = DOUBT_SLOPE * (np.minimum(typical[label], top.mean()) - top)
        return (expit(logit(usual) + doubt) * self._labelled).astype(np.float32)
