"""The rows that the regression is fitted to. In a small set they are all the rows."""

import numpy as np

from labelsift.audit.config import Config
from labelsift.audit.records import NO_LABEL, Labels
from labelsift.audit.sphere import split_by


def stratified_sample(labels: Labels, seed: int, config: Config) -> tuple[np.ndarray, np.ndarray]:
    """Return rows in ascending order, and how many rows of the set each one stands for.

    Each class is drawn in proportion to its size, but a small one is taken whole. Its trusted rows
    are drawn apart from the others, so that a few of them are never lost.
    """
    strata, count = 2 * labels.best + (labels.trusted != NO_LABEL), len(labels.given)
    weights, random = np.zeros(count, np.float32), np.random.default_rng(seed)
    for members in split_by(strata, np.arange(count)):
        share = len(members) * config.regression_rows // count
        size = min(len(members), max(share, config.regression_rows_per_class))
        weights[random.choice(members, size, replace=False)] = len(members) / size
    rows = np.flatnonzero(weights)
    return rows, weights[rows]
