"""A second opinion on each label, from linear discriminant analysis with shrinkage.

People's errors are systematic, so the kernel classifier learns some of them. A linear one with a
shared covariance can hardly do so, and it ranks such errors better.
"""

import numpy as np
from scipy import linalg, optimize
from scipy.special import expit, log_softmax

from labelsift.audit.config import Config
from labelsift.audit.likeness import Likeness
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.ridge import one_hot
from labelsift.audit.sphere import Sphere, blocks_by_fold, sample
from labelsift.audit.threads import one_blas_thread


def linear_surprise(
    sphere: Sphere,
    rows: np.ndarray,
    labels: Labels,
    fold_of: np.ndarray,
    likeness: Likeness,
    config: Config,
) -> np.ndarray:
    """Return -log P(given label, or a class inseparable from it) for each row, out of fold."""
    best, classes = labels.best, np.arange(labels.n_classes)
    taught = np.flatnonzero(labels.independent() & (best < labels.n_classes))
    discriminant = _Discriminant(sphere, rows, labels, config)
    sums = discriminant.sums_by_fold(taught, fold_of)
    fits = [
        discriminant.fit(*(by_fold.sum(0) - by_fold[fold] for by_fold in sums))
        for fold in range(config.folds)
    ]
    weights, offsets, log_prior = fits[0]
    some = sample(taught[fold_of[taught] == 0], config.sample_size, 0)
    scale = _calibrated_scale(discriminant.vectors(some) @ weights + offsets, log_prior, best[some])
    surprise, labelled = np.zeros(len(rows), np.float32), np.flatnonzero(labels.given != NO_LABEL)
    for fold, block in blocks_by_fold(fold_of, labelled, config.folds):
        (weights, offsets, log_prior), given = fits[fold], labels.given[block]
        logits = scale * (discriminant.vectors(block) @ weights + offsets) + log_prior
        acceptable = likeness.overlaps(np.broadcast_to(classes, logits.shape), given)
        acceptable[np.arange(len(block)), given] = True
        log_p = log_softmax(logits, 1)
        surprise[block] = -np.logaddexp.reduce(log_p, 1, where=acceptable, initial=-np.inf)
    return surprise


class _Discriminant:
    def __init__(self, sphere: Sphere, rows: np.ndarray, labels: Labels, config: Config) -> None:
        self._sphere, self._rows, self._labels, self._folds = sphere, rows, labels, config.folds
        self._shrinkage, width = config.linear_shrinkage, len(sphere.centre) + 1
        self._projection = None
        if width > config.landmarks:  # the covariance grows with the square of the width
            shape = width, config.landmarks
            self._projection = np.random.default_rng(0).standard_normal(shape, np.float32)

    def vectors(self, places: np.ndarray) -> np.ndarray:
        vectors = self._sphere[self._rows[places]]
        return vectors if self._projection is None else vectors @ self._projection

    def sums_by_fold(self, places: np.ndarray, fold_of: np.ndarray) -> list[np.ndarray]:
        """Return each fold's class sizes, sums of each class's vectors, and second moment."""
        width, n_classes = self.vectors(places[:0]).shape[1], self._labels.n_classes
        shapes, best = [(n_classes,), (n_classes, width), (width, width)], self._labels.best
        sizes, class_sums, moments = (np.zeros((self._folds, *shape)) for shape in shapes)
        for fold, block in blocks_by_fold(fold_of, places, self._folds):
            vectors = self.vectors(block)
            sizes[fold] += np.bincount(best[block], minlength=n_classes)
            class_sums[fold] += (one_hot(best[block], n_classes).T @ vectors)[:-1]
            moments[fold] += vectors.T @ vectors
        return [sizes, class_sums, moments]

    def fit(
        self, sizes: np.ndarray, class_sums: np.ndarray, moment: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return the weights, the offsets and the log-prior of the classes."""
        means = class_sums / sizes.clip(1)[:, None]
        covariance = (moment - means.T @ class_sums) / max(sizes.sum(), 1)
        ridge = self._shrinkage * np.trace(covariance) / len(covariance) + 1e-6
        with one_blas_thread():
            weights = linalg.solve(covariance + ridge * np.eye(len(covariance)), means.T)
        offsets = -(means * weights.T).sum(1) / 2
        return weights.astype(np.float32), offsets.astype(np.float32), np.log(sizes + 1.0)


def _calibrated_scale(logits: np.ndarray, log_prior: np.ndarray, classes: np.ndarray) -> float:
    """Fit the inverse temperature, beside a share of random labels that would otherwise set it."""
    if not len(classes):
        return 1.0

    def loss(values: np.ndarray) -> float:
        log_p = log_softmax(np.exp(values[0]) * logits + log_prior, 1)
        fit, random = np.exp(log_p[np.arange(len(classes)), classes]), expit(values[1])
        return float(
            values @ values / 20 - np.log((1 - random) * fit + random / len(log_prior)).sum()
        )

    return float(np.exp(optimize.minimize(loss, [0, -3], bounds=[(-8, 8)] * 2, tol=1e-5).x[0]))
