"""Out-of-fold class scores, cut to each row's few likeliest classes."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import torch
from scipy import sparse

from labelsift.audit.config import DEFAULTS
from labelsift.audit.records import NO_LABEL, Labels

NEGLIGIBLE = 0.005  # a smaller share of a target is not worth its arithmetic


def width_for(n_classes: int, candidates: int = DEFAULTS.candidates) -> int:
    return min(n_classes, candidates + 1)


@dataclass(frozen=True)
class Scores:
    """Class number `n_classes` stands for all the classes that are not among the candidates."""

    n_classes: int
    classes: np.ndarray  # (n, k); a row's given and trusted classes are always among them
    values: np.ndarray  # (n, k)
    outsider: np.ndarray  # (n,)

    @classmethod
    def collect(
        cls, parts: Iterable[tuple[np.ndarray, np.ndarray]], labels: Labels, candidates: int
    ) -> "Scores":
        """Join `parts`, which are rows with their scores for each class and then for outsiders."""
        count, n_classes = len(labels.given), labels.n_classes
        shape = count, width_for(n_classes, candidates)
        classes, values = np.empty(shape, np.int32), np.empty(shape, np.float32)
        outsider = np.empty(count, np.float32)
        for rows, scores in parts:
            outsider[rows] = scores[:, -1]
            if n_classes == shape[1]:
                classes[rows], values[rows] = np.arange(n_classes), scores[:, :-1]
            else:
                shortlist = _shortlist(scores[:, :-1], labels.subset(rows), candidates)
                classes[rows], values[rows] = shortlist
        return cls(n_classes, classes, values, outsider)

    @property
    def top(self) -> np.ndarray:
        return self.values.max(1)

    @property
    def unlisted(self) -> int:
        """How many classes the last place stands for, where there is a shortlist."""
        return max(1, self.n_classes - self.classes.shape[1] + 1)

    def subset(self, rows: np.ndarray | slice) -> "Scores":
        return Scores(self.n_classes, self.classes[rows], self.values[rows], self.outsider[rows])

    def class_with_most(self, weights: np.ndarray) -> np.ndarray:
        """Return each row's listed class with the highest of `weights`."""
        place = np.where(self.classes < self.n_classes, weights, -np.inf).argmax(1)
        return self.classes[np.arange(len(place)), place]

    def targets(self, posterior: np.ndarray) -> sparse.csr_array:
        """Turn a posterior over the candidates, then outsiders, into targets for the next fit."""
        count, width = self.classes.shape
        shares = np.where(posterior < NEGLIGIBLE, np.float32(0), posterior)
        shares[:, :-1] *= self.classes < self.n_classes
        classes = np.c_[self.classes, np.full(count, self.n_classes)]
        starts = np.arange(count + 1) * (width + 1)
        table = sparse.csr_array(
            (shares.ravel(), classes.ravel(), starts), (count, self.n_classes + 1)
        )
        table.eliminate_zeros()
        return table


def _shortlist(
    scores: np.ndarray, labels: Labels, candidates: int
) -> tuple[np.ndarray, np.ndarray]:
    n_classes, ranked = labels.n_classes, scores.copy()
    if labels.votes:  # up to half of the places go to the classes with most votes
        counts = labels.votes.counts(*scores.shape).toarray()
        most = torch.from_numpy(counts).topk(candidates // 2).indices.numpy()
        voted = np.arange(len(scores))[:, None], most
        ranked[voted] = np.where(counts[voted] > 0, np.finfo(ranked.dtype).max, ranked[voted])
    for known in (labels.given, labels.trusted):
        rows = np.flatnonzero((known != NO_LABEL) & (known < n_classes))
        ranked[rows, known[rows]] = np.inf
    classes = torch.from_numpy(ranked).topk(candidates, sorted=False).indices.numpy()
    values = np.take_along_axis(scores, classes, 1)
    rest = (scores.sum(1) - values.sum(1)) / (n_classes - candidates)
    return np.c_[classes, np.full(len(classes), n_classes)], np.c_[values, rest]
