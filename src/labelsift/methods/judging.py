"""The verdicts on one attribute, which come from an audit whatever the method.

A method's detector gives scores and not probabilities, so only `bench` reads its verdicts.
"""

from dataclasses import replace

import numpy as np

from labelsift.audit import Audit, audit
from labelsift.audit.names import Junk, Names
from labelsift.config.modes import MODES
from labelsift.methods.interface import Problem, Trained


def judge(
    problem: Problem, trained: Trained, attribute: int, names: Names | Junk | None = None
) -> Audit:
    """Return the audit of the early features, with a classifier that reads the final ones."""
    labels, settings = problem.labels[attribute], problem.settings

    def audit_of(features: np.ndarray) -> Audit:
        return audit(features, labels, settings.balance, settings.seed, names=names)

    result = audit_of(trained.early_features)
    if trained.features is not trained.early_features:
        result = replace(result, head=audit_of(trained.features).head)
    if MODES[settings.mode].pretrained or settings.method == "auto":  # it withholds doubted labels
        return result
    # The network may have learned any number of wrong labels, even halfway through training.
    return replace(
        result,
        noise_interval=(result.noise_interval[0], 1.0),
        prior_interval=(result.prior_interval[0], 1.0),
    )
