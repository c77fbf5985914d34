"""Held-out scores, cut to each row's few likeliest classes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from labelsift.audit.records import NO_LABEL, Labels

CANDIDATES = 16
NEGLIGIBLE = 0.005  # a smaller share of a target is not worth its arithmetic


def width_for(n_classes: int) -> int:
    return min(n_classes, CANDIDATES + 1)


@dataclass(frozen=True)
class Scores:
    """Class number `n_classes` stands for all the classes that are not among the candidates."""

    n_classes: int
    classes: np.ndarray  # (n, k); a row's given and trusted classes are always among them
    values: np.ndarray  # (n, k)
    outsider: np.ndarray  # (n,)
    top: np.ndarray  # (n,) the highest of the values

    @classmethod
    def collect(cls, parts: Iterable[tuple[np.ndarray, np.ndarray]], labels: Labels) -> "Scores":
        """`parts` are rows, and their scores for each class and then for outsiders."""
        count, n_classes = len(labels.given), labels.n_classes
        shape = count, width_for(n_classes)
        classes, values = np.empty(shape, np.int32), np.empty(shape, np.float32)
        outsider = np.empty(count, np.float32)
        for rows, scores in parts:
            outsider[rows] = scores[:, -1]
            if n_classes == shape[1]:
                classes[rows], values[rows] = np.arange(n_classes), scores[:, :-1]
            else:
                classes[rows], values[rows] = _shortlist(scores[:, :-1], labels.subset(rows))
        return cls(n_classes, classes, values, outsider, values.max(1))

    @property
    def unlisted(self) -> int:
        return max(1, self.n_classes - self.classes.shape[1] + 1)

    def subset(self, rows: np.ndarray) -> "Scores":
        arrays = self.classes, self.values, self.outsider, self.top
        return Scores(self.n_classes, *(array[rows] for array in arrays))

    def class_with_most(self, chances: np.ndarray) -> np.ndarray:
        """For each row, the listed class with the highest of `chances`."""
        place = np.where(self.classes < self.n_classes, chances, -np.inf).argmax(1)
        return self.classes[np.arange(len(place)), place].astype(np.int64)

    def targets(self, inside: np.ndarray, outside: np.ndarray) -> sparse.csr_array:
        """A table for the next fit, from the chances of the candidates and of being an outsider."""
        count, width = self.classes.shape
        shares = np.c_[inside * (self.classes < self.n_classes), outside].astype(np.float32)
        shares[shares < NEGLIGIBLE] = 0
        classes = np.c_[self.classes, np.full(count, self.n_classes, np.int32)]
        starts = np.arange(count + 1) * (width + 1)
        table = sparse.csr_array(
            (shares.ravel(), classes.ravel(), starts), (count, self.n_classes + 1)
        )
        table.eliminate_zeros()
        return table


def one_hot(classes: np.ndarray, n_classes: int) -> sparse.csr_array:
    ones, starts = np.ones(len(classes), np.float32), np.arange(len(classes) + 1)
    return sparse.csr_array((ones, classes, starts), (len(classes), n_classes + 1))


def _shortlist(scores: np.ndarray, labels: Labels) -> tuple[np.ndarray, np.ndarray]:
    n_classes, ranked = labels.n_classes, scores.copy()
    for known in (labels.given, labels.trusted):
        rows = np.flatnonzero((known != NO_LABEL) & (known < n_classes))
        ranked[rows, known[rows]] = np.inf
    classes = torch.from_numpy(ranked).topk(CANDIDATES, sorted=False).indices.numpy()
    values = np.take_along_axis(scores, classes, 1)
    rest = (scores.sum(1) - values.sum(1)) / (n_classes - CANDIDATES)
    return np.c_[classes, np.full(len(classes), n_classes)], np.c_[values, rest]
