"""Kernel ridge regression in which no row is scored by a model that has seen its group."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import linalg, sparse

from labelsift.audit.landmarks import LANDMARKS, MANY_CLASSES, blind_landmarks, landmarks_by_class
from labelsift.audit.records import Labels
from labelsift.audit.sphere import Sphere, blocks

SHARPNESS = 2.0  # k = exp(SHARPNESS (cos - 1))
FOLDS = 10
ROWS_TO_TUNE = 2000
JITTER = 1e-3  # landmarks may coincide
MOST_KEPT_BYTES = 2**28  # a larger kernel map is computed anew in each pass


def split_into_folds(labels: Labels, seed: int) -> list[np.ndarray]:
    """Whole groups, dealt out class by class so that each fold has its share of each."""
    _, first, group_of, sizes = np.unique(
        labels.groups, return_index=True, return_inverse=True, return_counts=True
    )
    lot = np.random.default_rng(seed).random(len(first))
    order = np.lexsort((lot, -sizes, labels.best[first]))
    fold_of = np.argsort(order) % FOLDS
    return [rows for f in range(FOLDS) if len(rows := np.flatnonzero(fold_of[group_of] == f))]


class Ridge:
    """On `rows` of the sphere, which `labels` and all targets follow."""

    def __init__(
        self,
        sphere: Sphere,
        rows: np.ndarray,
        labels: Labels,
        seed: int,
        landmarks: np.ndarray | None = None,
    ) -> None:
        self.sphere, self._rows, self._labels, self._seed = sphere, rows, labels, seed
        self.landmarks = blind_landmarks(sphere, rows, seed) if landmarks is None else landmarks
        self.folds = split_into_folds(labels, seed)
        self._kept: dict[int, np.ndarray] = {}
        self._keeps = 4 * len(rows) * len(self.landmarks) <= MOST_KEPT_BYTES
        self._norm = self.kernel(self.landmarks).astype(float)
        self._norm[np.diag_indices_from(self._norm)] += JITTER
        self._grams = [self._gram(fold) for fold in self.folds]
        self._whole = sum(self._grams[1:], self._grams[0].copy())
        self._factors: list[np.ndarray] = []

    def for_last_fit(self, classes: np.ndarray) -> "Ridge":
        """Among many classes, a ridge whose landmarks know `classes`. It must score no own row."""
        if len(classes) <= LANDMARKS or len(np.unique(classes)) not in MANY_CLASSES:
            return self
        self._kept.clear()
        landmarks = landmarks_by_class(self.sphere, self._rows, classes, self._seed)
        return Ridge(self.sphere, self._rows, self._labels, self._seed, landmarks)

    def kernel(self, vectors: np.ndarray) -> np.ndarray:
        products = vectors @ (SHARPNESS * self.landmarks.T)
        products -= SHARPNESS
        return np.exp(products, out=products)

    def fix_penalty(self, penalty: float) -> None:
        """Factor once for many fits. Each factor takes the memory of its fold's products."""
        while self._grams:
            self._factors.append(self._factor(self._whole - self._grams.pop(0), penalty))

    def moments(self, targets: sparse.csr_array) -> list[np.ndarray]:
        """All that a fit needs to know of its targets, fold by fold."""
        moments = []
        for fold in self.folds:
            total = np.zeros((targets.shape[1], len(self.landmarks)), np.float32)
            for rows, mapped in self._mapped(fold):
                total += targets[rows].T.tocsr() @ mapped
            moments.append(total)
        return moments

    def held_out(
        self, moments: Sequence[np.ndarray], penalty: float | None = None
    ) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Yield rows and their scores. Leave out `penalty` once it has been fixed."""
        total = _sum(moments)
        for place, fold in enumerate(self.folds):
            if penalty is None:
                factor = self._factors[place]
            else:
                factor = self._factor(self._whole - self._grams[place], penalty)
            weights = _solve(factor, total - moments[place])
            for rows, mapped in self._mapped(fold):
                yield rows, mapped @ weights

    def squared_error(
        self, moments: Sequence[np.ndarray], classes: np.ndarray, penalty: float
    ) -> float:
        """Of held-out scores against one-hot `classes`: the mean over the first folds' rows."""
        total, seen = 0.0, 0
        for rows, scores in self.held_out(moments, penalty):
            scores[np.arange(len(rows)), classes[rows]] -= 1
            total, seen = total + np.square(scores).sum(), seen + len(rows)
            if seen >= ROWS_TO_TUNE:
                break
        return total / seen

    def weights(self, moments: Sequence[np.ndarray], penalty: float) -> np.ndarray:
        """Of the fit to all rows, shaped (landmarks, targets)."""
        return _solve(self._factor(self._whole.copy(), penalty), _sum(moments))

    def _mapped(self, fold: np.ndarray) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        for rows in blocks(fold):
            if (mapped := self._kept.get(rows[0])) is None:
                mapped = self.kernel(self.sphere[self._rows[rows]])
                if self._keeps:
                    self._kept[rows[0]] = mapped
            yield rows, mapped

    def _gram(self, fold: np.ndarray) -> np.ndarray:
        total = np.zeros_like(self._norm)
        for _, mapped in self._mapped(fold):
            exact = mapped.astype(float)  # float32 would lose the small eigenvalues
            total += exact.T @ exact
        return total

    def _factor(self, gram: np.ndarray, penalty: float) -> np.ndarray:
        gram += penalty * self._norm
        return linalg.cho_factor(gram.T, lower=True, overwrite_a=True, check_finite=False)[0]


def _sum(moments: Sequence[np.ndarray]) -> np.ndarray:
    return sum(moments, np.zeros(moments[0].shape))


def _solve(factor: np.ndarray, moments: np.ndarray) -> np.ndarray:
    return linalg.cho_solve((factor, True), moments.T, check_finite=False).astype(np.float32)
