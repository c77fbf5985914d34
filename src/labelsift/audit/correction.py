"""Equation 10: a few trusted labels correct the other verdicts, with no new fit."""

import numpy as np
from scipy import optimize
from scipy.special import log_softmax

from labelsift.audit.config import DEFAULTS, Config
from labelsift.audit.cores import DEVIATIONS
from labelsift.audit.interval import USUAL_LOG_ODDS, Interval, narrowed
from labelsift.audit.records import CLEAN, MISLABELED, NO_LABEL, OUT_OF_SET
from labelsift.audit.ridge import one_hot
from labelsift.audit.sphere import Sphere, blocks, sample
from labelsift.audit.threads import one_blas_thread


class TrustedLabelLearner:
    """A multinomial regression of the true verdicts, with the audit's log-odds as its offset.

    Junk is looked for in what sets an image apart from its class, so it is shared among classes.
    All arrays but `features` follow its `rows`.
    """

    def __init__(
        self,
        features: np.ndarray,
        rows: np.ndarray,
        given: np.ndarray,
        prior: np.ndarray,
        deviation: np.ndarray,
        config: Config = DEFAULTS,
    ) -> None:
        self._sphere, self._rows, self._given = Sphere.of(features), rows, given
        self._prior, self._config = prior, config
        floored = np.log(prior + config.correction_floor)
        self._log_odds = floored - floored[:, :1]
        ones = np.ones(len(rows))
        slopes = config.correction_slope * (self._log_odds - USUAL_LOG_ODDS)
        distance = (deviation.clip(*DEVIATIONS) - np.mean(DEVIATIONS)) / 2
        self._mislabeled_terms = np.c_[ones, slopes[:, MISLABELED]]
        # The labels have fitted the rate of mislabeled images, but say little about junk.
        self._junk_terms = np.c_[2 * ones, slopes[:, OUT_OF_SET], distance]
        members = one_hot(given, given.max(initial=0) + 1)
        sums = np.zeros((members.shape[1], features.shape[1] + 1), np.float32)
        for block in blocks(np.arange(len(rows))):
            sums += members[block].T @ self._sphere[rows[block]]
        self._class_means = sums / members.sum(0).clip(1)[:, None]
        self._fitted_to: np.ndarray | None = None

    def corrected(self, verdicts: np.ndarray) -> np.ndarray:
        """Return the probabilities of the verdicts, given the true `verdicts`, or NO_LABEL."""
        known, floor = verdicts != NO_LABEL, self._config.correction_floor
        if not known.any():
            return self._prior.copy()
        mislabeled, junk, direction, by_class = self._weights(verdicts)
        direction = self._config.correction_features * direction.astype(np.float32)
        alike = self._sphere.products(direction)[self._rows]
        alike -= (self._class_means @ direction)[self._given]
        shifts = np.c_[self._mislabeled_terms @ mislabeled, self._junk_terms @ junk + alike]
        factors = np.exp(np.pad(shifts + by_class[self._given], ((0, 0), (1, 0))).clip(-30, 30))
        # The floor counts only as far as it is raised, or it would add errors everywhere.
        corrected = self._prior * factors + floor * (factors - 1).clip(0)
        corrected[known] = np.eye(3)[verdicts[known]]
        return corrected / corrected.sum(1, keepdims=True)

    def narrowed(self, interval: Interval, verdicts: np.ndarray) -> Interval:
        """Return the noise `interval` of these rows, given their true `verdicts`, or NO_LABEL."""
        if (verdicts == NO_LABEL).all():
            return interval
        by_class = self._weights(verdicts)[-1][self._given]
        odds = np.exp(self._log_odds[:, 1:])
        offsets = np.log((odds * np.exp(by_class)).sum(1) / odds.sum(1))
        known_wrong = np.where(verdicts == NO_LABEL, np.nan, verdicts != CLEAN)
        p_wrong, estimate = (1 - p[:, CLEAN] for p in (self._prior, self.corrected(verdicts)))
        lowest, highest = narrowed(interval, p_wrong, known_wrong, offsets, self._config)
        # The verdicts also learn from the features, so their estimate may lie outside.
        return min(lowest, float(estimate.mean())), max(highest, float(estimate.mean()))

    def _weights(self, verdicts: np.ndarray) -> list[np.ndarray]:
        if self._fitted_to is None or not np.array_equal(verdicts, self._fitted_to):
            known = sample(np.flatnonzero(verdicts != NO_LABEL), 2 * self._config.sample_size, 0)
            self._fitted, self._fitted_to = self._fit(known, verdicts[known]), verdicts.copy()
        return self._fitted

    def _fit(self, rows: np.ndarray, verdicts: np.ndarray) -> list[np.ndarray]:
        """Return the most probable weights. The shared ones have standard normal priors.

        Each label also has shifts of its own, under a Cauchy prior. They stay small, unless one
        class is far off: trusted labels chosen in bulk from it then say little about the others.
        """
        apart = self._sphere[self._rows[rows]] - self._class_means[self._given[rows]]
        mislabeled, truth = self._mislabeled_terms[rows], np.eye(3)[verdicts]
        junk = np.c_[self._junk_terms[rows], self._config.correction_features * apart]
        labels, label_of = np.unique(self._given[rows], return_inverse=True)
        members = one_hot(label_of, len(labels) - 1)
        ends = np.cumsum([mislabeled.shape[1], junk.shape[1]])
        scale = self._config.correction_slope

        def loss(weights: np.ndarray) -> tuple[float, np.ndarray]:
            of_mislabeled, of_junk, by_class = np.split(weights, ends)
            shifts = np.c_[mislabeled @ of_mislabeled, junk @ of_junk]
            shifts += by_class.reshape(-1, 2)[label_of]
            log_p = log_softmax(self._log_odds[rows] + np.pad(shifts, ((0, 0), (1, 0))), axis=1)
            errors, shared = np.exp(log_p) - truth, weights[: ends[-1]]
            penalty = shared @ shared / 2 + np.log1p(np.square(by_class / scale)).sum()
            gradient = np.r_[
                shared + np.r_[errors[:, MISLABELED] @ mislabeled, errors[:, OUT_OF_SET] @ junk],
                2 * by_class / (scale**2 + by_class**2) + (members.T @ errors[:, 1:]).ravel(),
            ]
            return penalty - (truth * log_p).sum(), gradient

        # The prior is not convex. One start credits the whole set, the other each class.
        surprise = np.log(
            (members.T @ truth + 1) / (members.T @ np.exp(log_softmax(self._log_odds[rows], 1)) + 1)
        )
        by_class = (surprise[:, 1:] - surprise[:, :1]).ravel()
        starts = [np.r_[np.zeros(ends[-1]), share * by_class] for share in (0, 1)]
        with one_blas_thread():
            fits = [
                optimize.minimize(loss, start, jac=True, method="L-BFGS-B", tol=1e-6)
                for start in starts
            ]
        best = min(fits, key=lambda fit: fit.fun).x
        *shared, by_label = np.split(best, [ends[0], ends[0] + self._junk_terms.shape[1], ends[1]])
        by_class = np.zeros((len(self._class_means), 2))
        by_class[labels] = by_label.reshape(-1, 2)
        return [*shared, by_class]
