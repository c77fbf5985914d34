"""Whether the labels vary more from one image to its neighbours than a classifier's errors do."""

from typing import NamedTuple

import numpy as np

from labelsift.audit.config import Config
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.scores import Scores
from labelsift.audit.sphere import Sphere, sample


class Disagreement(NamedTuple):
    """How often an out-of-fold prediction differs from the label, and from a neighbour's.

    With right labels the second is the larger on nearly every set, since a classifier errs where
    its classes meet. Labels that differ more often than that have errors of their own.
    """

    with_label: float = 0.0
    with_neighbours: float = 1.0

    @classmethod
    def of(
        cls, sphere: Sphere, rows: np.ndarray, labels: Labels, scores: Scores, config: Config
    ) -> "Disagreement":
        labelled = labels.independent() & (labels.given != NO_LABEL)
        chosen = sample(np.flatnonzero(labelled & labels.representative()), config.sample_size, 0)
        if len(chosen) <= config.neighbours:
            return cls()
        given, groups = labels.given[chosen], labels.groups[chosen]
        predicted = _matching_the_label_shares(scores, chosen, given)
        vectors = sphere[rows[chosen]]
        similarity = np.where(groups[:, None] == groups, -np.inf, vectors @ vectors.T)
        nearest = np.argpartition(similarity, -config.neighbours)[:, -config.neighbours :]
        differing = predicted[nearest] != predicted[:, None]
        return cls(float((predicted != given).mean()), float(differing.mean()))


def _matching_the_label_shares(scores: Scores, rows: np.ndarray, given: np.ndarray) -> np.ndarray:
    """Predict each class as often as it is the label, by shifting its scores.

    A classifier that is blind to a rare class would otherwise agree with itself everywhere.
    """
    classes, values, size = scores.classes[rows], scores.values[rows], scores.n_classes + 1
    wanted, shift = np.bincount(given, minlength=size) + 1, np.zeros(size)
    for step in np.geomspace(0.2, 0.02, 30) * np.abs(values.max(1)).mean():
        predicted = classes[np.arange(len(rows)), (values + shift[classes]).argmax(1)]
        shift += step * np.log(wanted / (np.bincount(predicted, minlength=size) + 1)).clip(-1, 1)
    return predicted
