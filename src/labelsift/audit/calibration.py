"""Trusted labels that were drawn at random say how common each verdict is, and where."""

import numpy as np
import scipy  # its subpackages load on first use, so commands start sooner
from scipy.special import softmax

from labelsift.audit.config import DEVIATIONS, Config
from labelsift.audit.interval import USUAL_LOG_ODDS
from labelsift.audit.records import MISLABELED, NO_LABEL, OUT_OF_SET, one_hot
from labelsift.audit.sphere import Sphere, blocks, sample
from labelsift.audit.threads import one_blas_thread


class Calibration:
    """A multinomial regression of the true verdicts, with the audit's log-odds as its offset.

    Junk is looked for in what sets an image apart from its class, so it is shared among classes.
    All arrays follow `rows` of the sphere.
    """

    def __init__(
        self,
        sphere: Sphere,
        rows: np.ndarray,
        given: np.ndarray,
        prior: np.ndarray,
        deviation: np.ndarray,
        config: Config,
    ) -> None:
        self._sphere, self._rows, self._given = sphere, rows, given
        self._prior, self._config = prior, config
        floored = np.log(prior + config.correction_floor)
        self._log_odds = floored - floored[:, :1]
        shares = prior.sum(0) / max(len(rows), 1) + 4 * config.correction_floor
        shifts = np.ones_like(prior) / np.sqrt(config.audit_answers * shares)
        slopes = config.correction_slope * (self._log_odds - USUAL_LOG_ODDS)
        distance = (deviation.clip(*DEVIATIONS) - np.mean(DEVIATIONS)) / 2
        self._mislabeled_terms = np.c_[shifts[:, MISLABELED], slopes[:, MISLABELED]]
        # An outsider that the audit has missed often looks mislabeled to it.
        self._junk_terms = np.c_[shifts[:, OUT_OF_SET], slopes[:, MISLABELED:], distance]
        members = one_hot(given, given.max(initial=0) + 1)
        sums = np.zeros((members.shape[1], len(sphere.centre) + 1), np.float32)
        for block in blocks(np.arange(len(rows))):
            sums += members[block].T @ sphere[rows[block]]
        self._class_means = sums / members.sum(0).clip(1)[:, None]

    def probabilities(self, verdicts: np.ndarray) -> np.ndarray:
        """Return those of the verdicts, given the true `verdicts` of a sample, or NO_LABEL."""
        config = self._config
        known = sample(np.flatnonzero(verdicts != NO_LABEL), config.sample_size, 0)
        mislabeled, junk, direction = self._weights(known, verdicts[known])
        direction = config.correction_features * direction.astype(np.float32)
        alike = self._sphere.products(direction)[self._rows]
        alike -= (self._class_means @ direction)[self._given]
        shifts = np.c_[self._mislabeled_terms @ mislabeled, self._junk_terms @ junk + alike]
        factors = np.exp(np.pad(shifts, ((0, 0), (1, 0))).clip(-30, 30))
        # The floor counts only as far as it is raised, or it would add errors everywhere.
        corrected = self._prior * factors + config.correction_floor * (factors - 1).clip(0)
        return corrected / corrected.sum(1, keepdims=True)

    def _weights(self, rows: np.ndarray, verdicts: np.ndarray) -> list[np.ndarray]:
        """Return the most probable weights, under standard normal priors."""
        apart = self._sphere[self._rows[rows]] - self._class_means[self._given[rows]]
        mislabeled, slips = self._mislabeled_terms[rows], self._config.slips
        junk = np.c_[self._junk_terms[rows], self._config.correction_features * apart]
        of_answer = np.where(np.eye(3)[verdicts], 1 - slips, slips)  # given each true verdict
        first = mislabeled.shape[1]

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            shifts = np.c_[mislabeled @ weights[:first], junk @ weights[first:]]
            p = softmax(self._log_odds[rows] + np.pad(shifts, ((0, 0), (1, 0))), axis=1)
            likelihood = (p * of_answer).sum(1, keepdims=True)
            errors = p - p * of_answer / likelihood
            gradient = np.r_[errors[:, MISLABELED] @ mislabeled, errors[:, OUT_OF_SET] @ junk]
            return weights @ weights / 2 - np.log(likelihood).sum(), weights + gradient

        with one_blas_thread():
            start = np.zeros(first + junk.shape[1])
            best = scipy.optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-6).x
        return np.split(best, [first, first + self._junk_terms.shape[1]])
